from types import SimpleNamespace

import pytest

from framework_controller.agent.progress import LONGEST_LINE, Progress
from framework_controller.agent.tail import KEPT_BYTES, Tail
from framework_controller.api import patterns

STEP = r"step (\d+)"


class OnStderr(str):
    pass


def after(pattern, *chunks, ranks=1):
    """Returns the progress, and whether the last chunk ended the silence."""
    progress = Progress(SimpleNamespace(tail=(tail := Tail()), is_held_up=False), lambda: ranks)
    for chunk in chunks:
        progress.quiet_since = 0
        tail.add(2 if isinstance(chunk, OnStderr) else 1, chunk.encode() if isinstance(chunk, str) else chunk)
        progress.look(pattern)
    return progress, progress.quiet_since > 0


@pytest.mark.parametrize(
    ("pattern", "chunks", "step", "has_moved"),
    [
        (STEP, [b"step 1\nstep 2\nloss 9\n"], 2, True),
        (STEP, [b"step 1\n", b"a warning\n"], 1, False),
        (STEP, [b"ste", b"p 1", b"2\n"], 12, True),
        (STEP, [b"\xff\xfe step 3\r\n"], 3, True),
        (r"^(\d+)/\d+$", [b"\r1/9", b"\r\x1b[1m2/9\x1b[0m"], 2, True),
        (r"^(\d+)/\d+", [b"\r2/9 [00:01]", b"\r2/9 [00:02]"], 2, False),
        (r"^step (\d+)$", [OnStderr("\r2/9 [00:01]"), b"step 3\n"], 3, True),
        (STEP, [b"step", OnStderr("a warning\n"), b" 4", OnStderr("2 more\n"), b"\n"], 4, False),
        (STEP, [b"step 9\n", b"step 0\n"], 0, True),
        (STEP, [f"step {step}\nthe best was step 1\n" for step in (1, 2, 3)], 3, True),
        (STEP, ["train step 100\ntest step 10\n"] * 2, 10, True),  # each epoch counts from the start
        (r"(?i)STEP ([\d,]+)|iter (\d+)", [b"step 1,200\n"], 1200, True),
        (r"step (\d+)|iter (\d+)", [b"iter 5\n"], 5, True),
        (r"loss (\S+)", [b"loss nan\n", b"loss nan\n"], None, True),
        (STEP, [b"step " + b"9" * 30 + b"\n"], None, True),
        ("saved", [b"saved\n", b"saved\n"], None, True),
        ("saved", [b"saved", b"\nother\n"], None, False),
        (None, [b"."], None, True),
        (None, [b".", b""], None, False),
        (STEP, [b"step 1\n" + b"noise\n" * KEPT_BYTES], None, True),  # more than it could look at
    ],
)
def test_what_counts_as_progress(pattern, chunks, step, has_moved):
    progress, moved = after(pattern, *chunks)
    assert (progress.step, moved) == (step, has_moved)


@pytest.mark.parametrize("pattern", ["(a+)+$", "(a|aa)*b", ".*.*.*.*x", "a*a*b"])
def test_a_pattern_that_would_search_for_ever_is_given_up_and_raises_no_alarm(pattern):
    progress, moved = after(pattern, (b"a" * (LONGEST_LINE - 1) + b"!\n") * 30)
    assert (moved, progress.has_stepped) == (True, False)


def tqdm(done, total, label="", seconds=1):
    times = f"[00:{seconds:02}<00:09, 2.{seconds}it/s]"
    return f"\r{label}{': ' * bool(label)}{100 * done // total:3}%|██▍  | {done}/{total} {times}"


def nested(done, total):
    return f"\n{tqdm(done, total)}\x1b[A"


def rich(epoch, done, total, seconds=1):
    bar = f"Epoch {epoch}/9  \x1b[35m━━━\x1b[0m╺━━ {done}/{total} \x1b[2m0:00:{seconds:02} • -:--:--\x1b[0m"
    return f"\r\x1b[2K\x1b[1A\x1b[2K{bar} 2.{seconds}it/s loss: 0.3\n      accuracy: 0.8"


LOADING = [tqdm(done, 28, "Loading weights") for done in (0, 9, 18, 28)]
LIGHTNING, TRAINED = "GPU available: False, used: False\n", "\n{'train_runtime': '9.1'}\n"


@pytest.mark.parametrize(
    ("chunks", "ranks", "has_stepped"),
    [
        (["Loading data\n", "Building the model\n", "Compiling\n"], 1, False),
        (["step 9: loss 0.5\n", "step 10: loss 0.45\n", "step 11: loss 0.4\n"], 1, True),
        (["\r 1%|▏  | 1/99", "\r 2%|▎  | 2/99", "\r 3%|▍  | 3/99"], 1, True),
        ([f"rank {rank}: a warning\n" for rank in range(8)], 8, False),
        (["layer 1 is new\nlayer 2 is new\nlayer 3 is new\n"], 1, False),
        (["-----\n"] * 3, 1, False),
        ([*LOADING, "\n", tqdm(0, 24)], 1, False),
        ([*LOADING, "\n", tqdm(1, 24)], 1, True),
    ],
)
def test_without_a_pattern_the_start_up_is_over_at_a_trainers_bar_or_a_loop(chunks, ranks, has_stepped):
    assert after(None, *chunks, ranks=ranks)[0].has_stepped is has_stepped


@pytest.mark.parametrize(
    ("chunks", "step", "has_moved"),
    [
        (LOADING, None, True),
        ([*LOADING, tqdm(7, 24)], 7, True),
        ([f"[default0]:{tqdm(7, 24)[1:]}"], 7, True),
        ([tqdm(7, 24), nested(3, 5)], 7, True),
        ([tqdm(7, 24), "\n" + tqdm(1, 1, "Writing model shards")], 7, True),
        ([tqdm(24, 24), TRAINED, tqdm(5, 5)], 24, True),  # the last evaluation
        ([tqdm(5, 5), "\n", tqdm(3, 24)], 3, True),  # one before the training
        ([tqdm(900, 900), "\n", *["loss 0.5\n"] * 4], None, True),  # that bar counted files
        ([tqdm(7, 24), tqdm(7, 24, seconds=2)], 7, False),
        ([tqdm(1, 2) + tqdm(2, 2)] * 2, 2, True),
        ([LIGHTNING, rich(0, 9, 20)], 9, True),
        ([LIGHTNING, rich(2, 9, 20)], 49, True),
        ([LIGHTNING, rich(2, 20, 20), rich(3, 2, 4)], 62, True),  # max_steps shortens the last epoch
        ([LIGHTNING, rich(2, 9, "--")], None, True),
        ([LIGHTNING, tqdm(9, 20, "Epoch 2"), tqdm(3, 5, "Validation DataLoader 0")], 49, True),
        ([tqdm(9, 20, "Epoch 2")], None, True),  # it may count its epochs from 1
        ([LIGHTNING, rich(2, 9, 20), rich(2, 9, 20, seconds=2) + rich(2, 9, 20, seconds=3)], 49, False),
        ([LIGHTNING, rich(2, 9, 20), "\nsaving\n" + rich(2, 9, 20, seconds=2)], 49, True),
    ],
)
def test_without_a_pattern_the_step_is_read_from_a_trainers_bar(chunks, step, has_moved):
    progress, moved = after(None, *chunks)
    assert (progress.step, moved) == (step, has_moved)


def test_a_bar_that_has_ended_may_have_been_a_preparation_until_trainer_says_otherwise():
    doubts = [
        after(None, *chunks)[0].may_have_only_prepared for chunks in ([tqdm(4, 5)], [tqdm(5, 5)], [tqdm(5, 5), TRAINED])
    ]
    assert doubts == [False, True, False]


@pytest.mark.parametrize(
    ("pattern", "chunks", "step", "has_stepped"),
    [
        (r"(\d+)/\d+ \[", LOADING, None, False),
        (r"(\d+)/\d+ \[", [*LOADING, tqdm(0, 24)], 0, False),
        (r"(\d+)/\d+ \[", [*LOADING, tqdm(1, 24)], 1, True),
        (r"Loading weights.* (\d+)/", LOADING, 28, True),
    ],
)
def test_a_pattern_for_any_bar_takes_no_step_from_one_that_loads(pattern, chunks, step, has_stepped):
    progress, moved = after(pattern, *chunks)
    assert (progress.step, progress.has_stepped, moved) == (step, has_stepped, True)


@pytest.mark.parametrize("pattern", [STEP, r"(?i)^epoch (?P<n>\d+)/", r"\\p \[:a:\] \{,3}", r"(?i:a)(?:b){1,3}", "é"])
def test_a_pattern_that_both_read_alike(pattern):
    assert patterns.problem(pattern) is None


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("(", "is not RE2: missing )"),
        (r"(?<=a)b", "is not RE2"),
        (r"(a)\1", "is not RE2"),
        ("[[:digit:]]+", "has [:digit:]"),
        (r"\pN", r"has \p"),
        ("a{,3}", "has {,3}"),
        ("a(?i)b", "has (?i)"),
        ("(?U)a+", "has (?U)"),
        (r"(?<n>\d)", "has (?<"),
    ],
)
def test_any_other_is_named(pattern, cause):
    assert cause in patterns.problem(pattern)
