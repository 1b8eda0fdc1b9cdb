"""What the agent keeps of a run: its figures, its whole output, and the state of a bar."""

import itertools
import os
import re

import pytest

from framework_controller.agent.figures import Figures
from framework_controller.agent.protocol import FIRST_LINE, PROVISIONAL
from framework_controller.agent.series import MOST_POINTS, thinned
from framework_controller.api import log_text, patterns
from tests.support.waiting import until

UNTIL_GO = "until [ -e go ]; do sleep 0.05; done"
BAR = "\rEpoch 0:  50%|█████     | 10/20 [00:01<00:01, 9.9it/s, v_num=0, val_loss={}]"


def read(*chunks, **metrics):
    figures = Figures(metrics)
    for chunk in (*chunks, ""):
        figures.sift(1, chunk.encode())
        figures.look(None)
    return figures.report(with_history=True)


@pytest.mark.parametrize(
    ("name", "line", "value"),
    [
        ("loss", "{'loss': 2.3026, 'grad_norm': 1.5, 'learning_rate': 5e-05, 'epoch': 1.0}", 2.3026),
        ("learning_rate", "{'loss': '2.303', 'grad_norm': 'nan', 'learning_rate': '5e-05'}", 5e-05),
        ("grad_norm", "{'loss': '2.303', 'grad_norm': 'nan', 'learning_rate': '5e-05'}", "nan"),
        ("eval_loss", "\r  \r{'eval_loss': '0.4111', 'eval_runtime': '0.1'}", 0.4111),
        ("loss", "{'eval_loss': 0.4, 'train_loss': 0.5, 'val/loss': 0.6}", None),
        ("val_loss", BAR.format("nan.0"), None),
        ("val_loss", BAR.format("0.410"), 0.41),
        ("val/acc", "Epoch 1/2 ━━━ 20/20 0:00:01 • 0:00:00 9.9it/s \x1b[3mval/acc: 0.910\x1b[0m", 0.91),
        ("test_loss", "│         test_loss         │    0.12345678901234567    │", 0.12345678901234567),
        ("loss", '{"loss": -1.5E+3}', -1500),
        ("loss", "loss=tensor(0.25, grad_fn=<NllLoss>)", 0.25),
        ("loss", "[rank0]: step 3, loss: -inf.", "-inf"),
        ("loss", "loss = NaN", "nan"),
        ("loss", "loss: 1e999", "inf"),
        ("loss", "loss: 1,234.5", None),
        ("loss", "loss: information is missing", None),
    ],
)
def test_the_name_alone_finds_the_usual_lines(name, line, value):
    assert read(line, **{name: ""}).get(name, {}).get("last") == value
    assert str(patterns.last_figure(name, None, [re.sub("\x1b.*?m", "", line)])) == str(value and float(value))


def test_a_number_that_arrives_in_pieces_is_read_whole_and_a_bar_that_is_drawn_again_adds_no_point():
    drawings = [BAR.format(each) for each in (0.5, 0.5, 0.5, 0.25, 0.25)]
    found = read("loss=1", "2.5\nloss=n", "an\nloss=3\n", *drawings, loss="", val_loss="")
    assert [each[2] for each in found["loss"]["points"]] == [12.5, None, 3]
    assert (found["loss"]["min"], found["loss"]["max"]) == (3, 12.5)
    assert [each[2] for each in found["val_loss"]["points"]] == [0.5, 0.25]


def test_a_pattern_of_ones_own_is_read_and_one_that_never_ends_harms_no_other():
    lines = "a" * 60 + "\nTop-1 accuracy is 71.5%\nloss=2\n"
    found = read(lines, slow="(a+)+b", top=r"accuracy is ([\d.]+)", either=r"none|is (\d+)", loss="")
    assert {name: each["last"] for name, each in found.items()} == {"top": 71.5, "either": 71, "loss": 2}


def test_a_long_history_keeps_its_ends_and_is_spread_evenly():
    times = [each for (each,) in thinned([(each,) for each in range(500)], 20)]
    assert (len(times), times[0], times[-1]) == (20, 0, 499)
    assert max(after - before for before, after in itertools.pairwise(times)) < 2 * 500 / 19
    assert len(read(*(f"loss={each}\n" for each in range(400)), loss="")["loss"]["points"]) <= MOST_POINTS


def test_a_rare_figure_is_found_in_a_flood_and_only_the_chief_reports_a_history(agent):
    flood = "yes loss=1 and some more words | head -c 9000000"
    running = agent("sh", "-c", f"{flood}; echo; echo eval=7; {flood}", metrics={"loss": "", "eval": ""})
    figures = running.reports(phase="Ending")["figures"]
    assert (figures["eval"]["last"], figures["loss"]["last"], len(figures["loss"]["points"])) == (7, 1, 1)


def log_on(folder):
    return {"place": "there", "folder": str(folder), "attempt": 2, "task": "a-0", "retry": 0}


def test_each_run_has_a_file_with_all_that_it_printed(agent, tmp_path):
    script = "seq 200000; echo run $FC_RESTART_COUNT; [ $FC_RESTART_COUNT = 1 ]"
    running = agent("sh", "-c", script, log=log_on(tmp_path / "new" / "job"))
    running.reports(phase="Failed")
    running.order("Run", 1)
    assert running.exit_code() == 0
    numbers = "".join(f"{each + 1}\n" for each in range(200_000))
    assert [(tmp_path / f"new/job/run-2.{run}/a-0.log").read_text() for run in (0, 1)] == [
        f"{numbers}run {run}\n" for run in (0, 1)
    ]
    assert running.output("stderr").startswith(f"{FIRST_LINE}there\n".encode())
    assert (tmp_path / "new").stat().st_mode & 0o7777 == 0o1777


def test_a_full_volume_is_told_of_once_and_fails_nothing(agent, tmp_path):
    (tmp_path / "run-2.0").mkdir()
    (tmp_path / "run-2.0/a-0.log").symlink_to("/dev/full")
    running = agent("sh", "-c", f"head -c 40000000 /dev/zero; {UNTIL_GO}", log=log_on(tmp_path))
    until(lambda: b"No space left" in running.output("stderr"))
    (tmp_path / "go").touch()
    assert (running.exit_code(), len(running.output()), running.output("stderr").count(b"No space")) == (0, 4e7, 1)


def test_a_volume_that_hangs_stalls_nothing_and_the_file_says_what_it_lacks(agent, tmp_path):
    (tmp_path / "run-2.0").mkdir()
    os.mkfifo(hanging := tmp_path / "run-2.0/.a-0.log.times")  # opening it waits for a reader
    running = agent("sh", "-c", f"head -c 40000000 /dev/zero; echo done >&2; {UNTIL_GO}", log=log_on(tmp_path))
    until(lambda: b"done" in running.output("stderr") and len(running.output()) == 4e7)
    with hanging.open("rb"):
        (tmp_path / "go").touch()
        assert running.exit_code() == 0
    written = (tmp_path / "run-2.0/a-0.log").read_bytes()
    missing = sum(map(int, re.findall(rb"\nframeworkagent: (\d+) bytes are missing here", written)))
    assert (missing > 0, written.count(b"\0") + missing + 5 * (b"done" in written)) == (True, 4e7 + 5)


@pytest.mark.parametrize("drawing", [r"\r%s", r"%s\r"])
def test_an_open_bar_is_handed_on_and_its_log_reads_as_if_it_had_not_been(agent, tmp_path, drawing):
    running = agent("sh", "-c", f"echo start; printf '{drawing}' 1/3 2/3; {UNTIL_GO}; printf '{drawing}' 3/3; echo")
    assert "2/3" in running.prints(f"{PROVISIONAL}\n")
    (tmp_path / "go").touch()
    assert (running.exit_code(), log_text.end_of(running.output())) == (0, b"start\n3/3\n")
