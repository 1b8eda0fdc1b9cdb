"""The real agent, with real processes."""

import base64
import gzip
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from framework_controller.agent.protocol import NO_RESULT
from tests.support.waiting import until

SAVER = """
import os, signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: (time.sleep(0.2), sys.exit(print("saved"))))
print("run", os.environ["FC_RESTART_COUNT"], os.environ.get("PEER"))
time.sleep(999)
"""


def is_alive(pid):
    return Path("/proc", pid.strip()).exists()


def test_binary_output_passes_unchanged_on_its_own_stream(agent, tmp_path):
    noise = random.Random(0).randbytes(3_000_000)
    (tmp_path / "noise").write_bytes(noise)
    running = agent("sh", "-c", "cat noise; head -c 999 noise >&2", settings={"progressPattern": r"(\d+)"})
    assert (running.exit_code(), running.output() == noise, running.output("stderr")) == (0, True, noise[:999])


def test_variables_whose_names_no_shell_takes_reach_the_command(agent, monkeypatch):
    given = {"api-key": 'it\'s "$(x)"\n', "a.b": "", "-u": os.fsdecode(b"caf\xe9"), "python": "3", "own": "me"}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    running = agent(sys.executable, "-c", f"import os; print(ascii({{k: os.environ.get(k) for k in {[*given]}}}))")
    assert (running.exit_code(), running.output().decode().strip()) == (0, ascii(given))


def test_a_line_of_a_gigabyte_passes_in_little_memory(agent):
    counter = subprocess.Popen(["wc", "-c"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    script = "head -c 1000000000 /dev/zero; exit 3"
    running = agent("sh", "-c", script, stdout=counter.stdin, settings={"progressPattern": "step"})
    assert len(running.reports(phase="Failed")["failure"]["message"]) == 2048
    peak_kb = int(Path(f"/proc/{running.process.pid}/status").read_text().partition("VmHWM:")[2].split()[0])
    running.order("Exit")
    assert (running.exit_code(), int(counter.communicate()[0]), peak_kb < 40_000) == (3, 10**9, True)


def test_with_a_full_pipe_it_raises_no_alarm_and_still_stops_and_restarts(agent):
    unread, pipe = os.pipe()
    running = agent(
        "sh",
        "-c",
        "touch ran-$FC_RESTART_COUNT; yes",
        stdout=pipe,
        settings={"hangTimeoutSec": 1, "firstStepTimeoutSec": 3},
    )
    assert running.reports(isStarting=False)["isSilent"] is False
    running.order("Stop")
    running.reports(phase="Stopped")
    running.order("Run", 1)
    until((running.directory / "ran-1").exists)
    os.close(unread)
    os.close(pipe)


@pytest.mark.parametrize("line", ['"$0" -c "$1"; echo too far', '"$0" -c "$1" 2>&1 | tee log', 'exec "$0" -c "$1"'])
def test_a_stop_lets_the_trainer_save_even_behind_a_shell_and_the_next_run_gets_fresh_peers(agent, line):
    running = agent("sh", "-c", line, sys.executable, SAVER)
    (barrier := running.directory / "barrier").mkdir()
    running.prints("run 0 None")
    running.order("Stop")
    running.reports(phase="Stopped")
    assert running.output() == b"run 0 None\nsaved\n"
    running.order(
        "Run", 1, variables={"PEER": "new"}, files={"a.sh": base64.b64encode(gzip.compress(b"fresh")).decode()}
    )
    running.prints("run 1 new")
    assert ((barrier / "a.sh").read_text(), os.access(barrier / "a.sh", os.X_OK)) == ("fresh", True)
    assert running.output("stderr") == b"frameworkagent: starting after restart 1\n"


@pytest.mark.parametrize(("end", "phase"), [("exit 1", "Failed"), ("trap '' TERM; sleep 999", "Stopped")])
def test_no_descendant_outlives_its_run(agent, end, phase):
    daemon = (
        "(setsid sh -c 'trap \"\" TERM; echo $$; while :; do sleep 1; done' &); until [ -e go ]; do sleep 0.02; done"
    )
    running = agent("sh", "-c", f"{daemon}; {end}", settings={"gracePeriodSec": 1})
    pid = running.prints("\n")
    (running.directory / "go").touch()
    if phase == "Stopped":
        running.order("Stop")
    running.reports(phase=phase)
    assert not is_alive(pid)


@pytest.mark.parametrize(
    ("before", "after", "kept"),
    [("ValueError", "", "ValueError"), ("", "OSError: Broken pipe", "Broken pipe"), ("", "KeyboardInterrupt", "")],
)
def test_a_stopped_run_tells_an_error_that_it_had_already_or_one_about_a_peer(agent, before, after, kept):
    script = 'say() { [ -z "$1" ] || printf "Traceback (most recent call last):\\n$1\\n"; }; '
    running = agent(
        "sh", "-c", script + 'trap \'say "$1"; exit\' TERM; say "$0"; echo up; sleep 999 & wait', before, after
    )
    running.prints("up")
    running.order("Stop")
    error = running.reports(phase="Stopped")["error"]
    assert (kept in error, bool(error)) == (True, bool(kept))


def test_a_stopped_run_is_not_begun_again_on_the_order_of_an_old_leader(agent):
    running = agent("sh", "-c", "echo $FC_RESTART_COUNT; sleep 999", restartCount=2)
    running.reports(phase="Waiting")
    running.order("Stop", 2)
    running.reports(phase="Stopped", restartCount=2)
    for count in (1, 2, 3):
        running.order("Run", count)
    assert running.prints("\n") == "3\n"


@pytest.mark.parametrize(
    ("script", "failure"),
    [
        ("echo last words; exit 7", {"exitCode": 7, "reason": "Error", "message": "last words\n"}),
        ("kill -9 $$", {"exitCode": 137, "reason": "Error", "message": ""}),
        ("echo noise; printf own >termination-log; exit 1", {"exitCode": 1, "reason": "Error", "message": "own"}),
    ],
)
def test_a_failure_is_reported_as_a_kubelet_would_and_the_pod_is_held(agent, script, failure):
    running = agent("sh", "-c", script)
    assert (running.reports(phase="Failed")["failure"], running.process.poll()) == (failure, None)
    running.order("Exit")
    assert running.exit_code() == failure["exitCode"]


@pytest.mark.parametrize(
    ("script", "code"),
    [("until [ -e go ]; do sleep 0.02; done; exit 7", 7), ("trap 'exit 0' TERM; echo up; sleep 999 & wait", 143)],
)
def test_without_the_controller_it_ends_with_a_failure_and_never_as_a_success(agent, script, code):
    running = agent("sh", "-c", script, patienceSec=0.2)
    running.reports(phase="Running")
    if code == 143:
        running.prints("up")
        running.order("Stop")
        running.reports(phase="Stopped")
    running.go_away()
    (running.directory / "go").touch()
    assert (running.exit_code(), b"going on without the controller" in running.output("stderr")) == (code, True)
    assert (running.directory / "termination-log").read_text().endswith(NO_RESULT) == (code == 143)


def test_a_new_pod_whose_controller_has_gone_runs_by_itself(agent):
    running = agent("sh", "-c", "echo $FC_RESTART_COUNT $FC_INTERNAL_AGENT", restartCount=2, patienceSec=0.2)
    running.go_away()
    assert (running.exit_code(), running.output()) == (0, b"2\n")


def test_signals_are_forwarded_and_sigterm_ends_the_pod_with_the_commands_own_code(agent):
    running = agent("sh", "-c", "trap 'echo usr1' USR1; trap 'exit 9' TERM; echo up; while :; do sleep 0.02; done")
    running.prints("up")
    running.process.send_signal(signal.SIGUSR1)
    running.prints("usr1")
    running.process.terminate()
    assert (running.reports(phase="Ending").get("failure"), running.exit_code()) == (None, 9)


@pytest.mark.parametrize(
    "command",
    [
        (sys.executable, "-c", "import time; print('step 7'); time.sleep(999)"),
        ("sh", "-c", "(echo step 7; sleep 999) | grep step"),
    ],
)
def test_output_that_would_wait_in_a_buffer_is_seen(agent, command):
    running = agent(*command, settings={"progressPattern": r"step (\d+)", "hangTimeoutSec": 1})
    assert running.reports(hasStepped=True, isSilent=True)["step"] == 7


def test_a_process_that_is_slow_to_write_its_stacks_is_waited_for(agent):
    script = """
import faulthandler, os, signal, threading, time
def dump(_, frame):
    time.sleep(1)
    os.write(2, b'Thread 0x1 (most recent call first):\\n  File "other.py", line 1 in idle\\n')
    time.sleep(1)
    faulthandler.dump_traceback(all_threads=False)
    os._exit(1)
signal.signal(signal.SIGABRT, dump)
def train(): print("+"); time.sleep(999)
train()
"""
    running = agent(sys.executable, "-uc", script)
    running.prints("+")
    running.order("Dump")
    (stack,) = running.reports(phase="Dumped")["stacks"]
    assert [frame.split()[0] for frame in stack["frames"]] == ["dump", "train", "<module>"]


def test_each_python_process_gives_the_stack_of_its_main_thread_and_no_core(agent):
    script = """
import os, resource, threading, time
resource.setrlimit(resource.RLIMIT_CORE, (resource.getrlimit(resource.RLIMIT_CORE)[1],) * 2)
def wait(): time.sleep(999)
def launch(): os.write(1, b"+"); time.sleep(999)
def train(): threading.Thread(target=wait).start(); os.write(1, b"+"); time.sleep(999)
train() if os.fork() == 0 or os.fork() == 0 else launch()
"""
    running = agent("sh", "-c", '"$0" -c "$1" 2>&1 | cat; echo too far', sys.executable, script)
    running.prints("+++")
    running.order("Dump")
    stacks = running.reports(phase="Dumped")["stacks"]
    assert [(each["frames"][0], each["processes"]) for each in stacks] == [
        ("launch (<string>:5)", 1),
        ("train (<string>:6)", 2),
    ]
    running.order("Exit")
    assert (running.exit_code(), b"too far" in running.output(), list(running.directory.glob("core*"))) == (
        134,
        False,
        [],
    )


@pytest.mark.parametrize(
    "end", ["subprocess.call(trainer)", "signal.signal(15, lambda *_: os._exit(1)); subprocess.call(trainer)"]
)
def test_a_trainer_may_save_behind_a_launcher_however_that_ends(agent, end):
    running = agent(
        sys.executable,
        "-c",
        f"import os, signal, subprocess, sys; trainer = sys.argv[1:]; {end}",
        sys.executable,
        "-c",
        SAVER,
    )
    running.prints("run 0")
    running.order("Stop")
    assert (running.reports(phase="Stopped")["killed"], running.output()) == ("", b"run 0 None\nsaved\n")


def test_a_process_that_outlasts_the_grace_period_is_named(agent):
    running = agent("sh", "-c", "trap '' TERM; echo up; exec sleep 999", settings={"gracePeriodSec": 0.2})
    running.prints("up")
    running.order("Stop")
    assert running.reports(phase="Stopped")["killed"] == "sleep"


def test_the_last_step_is_reported_even_by_a_run_that_is_over_at_once(agent):
    running = agent("sh", "-c", "seq -f 'step %g' 24", settings={"progressPattern": r"step (\d+)"})
    assert (running.reports(phase="Ending")["step"], running.exit_code()) == (24, 0)


def test_what_a_run_has_left_in_shared_memory_goes_and_what_was_there_before_it_stays(agent, tmp_path):
    (shm := tmp_path / "shm").mkdir()
    (shm / "data").touch()
    running = agent("sh", "-c", "echo has $(ls shm).; touch shm/batch; mkdir -p shm/a/b; exit 1", sharedMemory=str(shm))
    running.reports(phase="Failed")
    running.order("Run", 1)
    running.reports(phase="Failed", restartCount=1)
    assert running.output() == b"has data.\nhas data.\n"


def test_a_reference_is_filled_in_again_for_each_run_also_through_a_variable(agent):
    written = {
        "env": [["RUN", "run-$(FC_RESTART_COUNT)"]],
        "command": [[4, "$(RUN) $(PEER) $$(RUN) $(UNKNOWN)"], [5, "$(HOME)"]],
    }
    running = agent("sh", "-c", 'echo "$RUN/$1/$2"; exit 1', "sh", "first", "as it was", written=written)
    running.reports(phase="Failed")
    running.order("Run", 1, variables={"PEER": "new"})
    assert running.prints("run-1").endswith("run-1/run-1 new $(RUN) $(UNKNOWN)/as it was\n")
