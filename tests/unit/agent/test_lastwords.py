import random

import pytest

from framework_controller.agent.lastwords import LONGEST_ERROR, find_error, headline, is_about_peer

PEER = "RuntimeError: [gloo/transport/tcp/pair.cc:553] Connection closed by peer [10.0.0.1]:29107."


def traceback(error, prefix="", depth=1):
    frames = ['  File "train.py", line 6, in load_batch', "    raise BrokenPipeError"] * depth
    return "".join(f"{prefix}{line}\n" for line in ("Traceback (most recent call last):", *frames, error))


def under_torchrun(log, root_cause="To enable traceback see"):
    return (
        f"step 1\n{log}E1226 10:07:12 840 torch/distributed/elastic/multiprocessing/api.py:1002] failed (exitcode: 1)\n"
        + traceback("torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ", depth=20)
        + "Failures:\n  traceback : Signal 15 (SIGTERM) received by PID 7\n"
        + f"Root Cause (first observed failure):\n[0]:\n  traceback : {root_cause}\n====\n"
    )


SEGFAULT = """Fatal Python error: Segmentation fault

Thread 0x01 (most recent call first):
  File "a.py", line 1 in other

Current thread 0x02 (most recent call first):
  File "a.py", line 2 in crash
"""
WATCHDOG = "terminate called after throwing\n  what():  Watchdog caught collective operation timeout\n"
LOADER = (
    traceback("ValueError: Caught ValueError in DataLoader worker process 0.")
    + "Original "
    + traceback("ValueError: real", depth=20)
)

TAKEN_PORT = "torch.distributed.DistNetworkError: The server socket has failed to listen. name: EADDRINUSE"
RESET = "ConnectionResetError: [Errno 104] Connection reset by peer"
LOADER_RESET = traceback("OSError: Caught OSError in DataLoader worker process 0.") + "Original " + traceback(RESET)
NCCL_TIMEOUT = "[E1230 09:00:00.1 ProcessGroupNCCL.cpp:1] rank 3 aborts - timeout watchdog detected operation timeout"
NCCL_REMOTE = (
    "[E1230 09:00:00.1 ProcessGroupNCCL.cpp:1] async error: remote process exited or there was a network error"
)
ABORTED = SEGFAULT.replace("Segmentation fault", "Aborted")
SIGABRT = "Signal 6 (SIGABRT) received by PID 8"
JAX_ABORT = "Terminating process because the JAX distributed service detected fatal errors."
JAX_END = (
    "E1230 09:21:34.426387    4240 coordination_service.cc:1520] Shutdown barrier in coordination service has failed:\n"
    + "0\n" * 40
    + f"F1230 09:21:34.427417    4257 client.h:80] {JAX_ABORT}\n"
    + "0\n" * 20
)


@pytest.mark.parametrize(
    ("log", "said", "is_victim"),
    [
        (traceback("ValueError: bad"), "ValueError: bad", False),
        (traceback("ValueError: bad").replace("\n", "\r\n"), "ValueError: bad", False),
        ("\r 10%|#" + traceback("\x1b[1;35mValueError\x1b[0m: bad"), "ValueError: bad", False),
        (traceback("KeyError: 1") + "During handling:\n" + traceback("Oops: last"), "Oops: last", False),
        (traceback("ValueError: survived") + "step\n" * 50, "", False),
        (traceback("ValueError: earlier") + "frameworkagent: starting after restart 1\nstep\n", "", False),
        ("plain words\n", "", False),
        (LOADER, "ValueError: real", False),
        (SEGFAULT, "Fatal Python error: Segmentation fault", False),
        (under_torchrun(traceback("ValueError: bad", "[rank1]: ")), "ValueError: bad", False),
        (under_torchrun(traceback("ImportError: early")), "ImportError: early", False),
        (under_torchrun(traceback(PEER, "[rank0]: ")), PEER, True),
        (
            under_torchrun(traceback(PEER, "[rank0]: ") + traceback("ValueError: bad", "[rank1]: ")),
            "ValueError: bad",
            False,
        ),
        (
            under_torchrun(traceback(PEER, "[rank0]: "), "Signal 9 (SIGKILL) received by PID 8"),
            "Signal 9 (SIGKILL) received by PID 8",
            False,
        ),
        (
            under_torchrun(WATCHDOG + SEGFAULT, "Signal 6 (SIGABRT) received by PID 8"),
            "Watchdog caught collective operation timeout",
            True,
        ),
        (under_torchrun(traceback("ValueError: bad"))[-900:], "", False),
        (traceback(TAKEN_PORT), TAKEN_PORT, False),
        (LOADER_RESET, RESET, False),
        (traceback(RESET).replace("train.py", "/lib/urllib3/response.py"), RESET, False),
        (traceback(RESET), RESET, True),
        (traceback("ValueError: bad") + "[W1230 09:00:00.1 TCPStore.cpp:1] Broken pipe\n", "ValueError: bad", False),
        (traceback("ValueError: bad", "[default0]:[rank12]: "), "ValueError: bad", False),
        (under_torchrun(traceback("ValueError: bad", "[trainer3]:")), "ValueError: bad", False),
        (traceback("ValueError: bad", "[1,0]<stderr>:"), "ValueError: bad", False),
        (under_torchrun("[default0]:" + WATCHDOG.replace("\n  ", "\n[default0]:  "), SIGABRT), WATCHDOG[43:-1], True),
        (f"step 9\n{NCCL_TIMEOUT}\n{ABORTED}", NCCL_TIMEOUT, True),
        (under_torchrun(f"[rank3]:{NCCL_TIMEOUT}\n{ABORTED}", SIGABRT), NCCL_TIMEOUT, True),
        (under_torchrun(f"[rank3]:{NCCL_REMOTE}\n", SIGABRT), NCCL_REMOTE, True),
        (traceback("RuntimeError: NCCL operation timed out"), "RuntimeError: NCCL operation timed out", True),
        (under_torchrun(traceback(PEER, "[rank0]: ") + ABORTED, SIGABRT), "Fatal Python error: Aborted", False),
        (traceback("ValueError: bad") + JAX_END + ABORTED, "ValueError: bad", False),
        (traceback("ValueError: bad") + JAX_END, "ValueError: bad", False),
        (traceback(PEER) + JAX_END + ABORTED, PEER, True),
        ("step 3\n" + JAX_END + ABORTED, JAX_ABORT, True),
    ],
)
def test_the_error_at_the_end_of_a_log(log, said, is_victim):
    error = find_error(log)
    assert (headline(error), is_about_peer(error)) == (said, is_victim)


def test_ranks_that_write_at_once_are_told_apart():
    lines = zip(
        *(traceback(error, f"[rank{rank}]: ").splitlines(True) for rank, error in enumerate((PEER, "ValueError: bad"))),
        strict=True,
    )
    assert find_error("".join(map("".join, lines))) == traceback("ValueError: bad").strip()


def test_a_fatal_error_keeps_the_thread_that_had_it():
    assert find_error(SEGFAULT).splitlines()[1:] == ['  File "a.py", line 2 in crash']


def test_any_log_gives_a_bounded_error():
    rng, lines = random.Random(0), (under_torchrun(LOADER + SEGFAULT + WATCHDOG) + "x" * 5000).splitlines()
    errors = [find_error("\n".join(rng.choices(lines, k=rng.randrange(200)))) for _ in range(500)]
    assert max(map(len, errors)) == LONGEST_ERROR
    assert all(headline(error) in error for error in errors)


@pytest.mark.parametrize(
    "words",
    [
        *("Connection closed by peer", "Connection reset by remote peer", "Socket Closed", "[Errno 32] Broken pipe"),
        *("Timed out waiting 1800000ms for recv operation", "ncclRemoteError", "NCCL communicator was aborted"),
        *("DistStoreError", "RendezvousClosedError", "UnavailableError", "the Coordination Service is gone"),
    ],
)
def test_words_about_a_peer_count_in_the_message_but_not_in_source_or_long_before(words):
    assert is_about_peer(f"loss 0.3\n{words}\n")
    assert not is_about_peer(f"    raise OSError({words!r})\nValueError: bad")
    assert not is_about_peer(words + "\nloss 0.3" * 12)
