"""What the agent notices in a run: its pace, a loss of nan, and the flight recorder's dumps."""

import os
import pickle

import pytest

from benchmarks.recovery import hangs
from framework_controller.agent.figures import Figures
from framework_controller.agent.pace import Pace
from framework_controller.agent.recorder import Recorder


@pytest.mark.parametrize(
    ("lines", "pattern", "after"),
    [
        ("step 61\nstep 61\nstep 62\n", r"step (\d+)", 60),
        ("step 150\nstep 200\n", r"step (\d+)", 100),
        ("  0%| | 0/300 [00:00<?]\r 20%|# | 61/300 [00:01<00:09]\r 23%|# | 69/300 [00:01<00:09]\n", None, 60),
        ("100%|#| 9/9 [00:01<00:00]\n 20%|# | 61/300 [00:01<00:09]\n", None, 60),
    ],
)
def test_a_run_tells_the_step_that_it_went_on_from(agent, lines, pattern, after):
    running = agent("sh", "-c", 'printf %s "$0"; exit 1', lines, settings={"progressPattern": pattern})
    assert running.reports(phase="Failed")["onset"]["afterStep"] == after


def paced(*stretches):
    pace, now, step = Pace(), 0, 0
    for count, seconds in stretches:
        for _ in range(count):
            pace.note_step(step := step + 1, now := now + seconds, 60)
    return pace.slowdown


def test_only_a_slowdown_that_lasts_is_one():
    assert paced((600, 1), (200, 2)) == paced((600, 1), (9000, 2)) == (2, 1)
    assert paced((600, 1), (1, 9000), (600, 1)) is paced((600, 1), (100, 2)) is paced((600, 1), (900, 1.4)) is None
    assert paced((600, 1), (200, 2), (200, 1)) is paced((30, 9), (900, 1)) is None


@pytest.mark.parametrize("seed", range(3))
def test_the_learnt_limit_outlasts_the_pauses_of_an_invented_run(seed):
    assert hangs.one_run(seed)["false alarms"] == 0


@pytest.mark.parametrize(
    ("text", "metrics", "name"),
    [
        ("loss=1\nloss=nan\n", {}, "loss"),
        ("loss=nan\nloss=1\n", {}, ""),
        ("val_loss: inf\n", {"val_loss": ""}, "val_loss"),
        ("accuracy=nan\n", {"accuracy": ""}, ""),
        ("{'loss': '0', 'grad_norm': 'nan'}\n", {}, "loss"),
        ("{'loss': '2.1', 'grad_norm': 'nan'}\n", {}, ""),
    ],
)
def test_a_loss_that_is_not_finite_is_noticed_unasked(text, metrics, name):
    figures = Figures(metrics)
    figures.sift(1, text.encode())
    figures.look(None)
    assert (figures.lost_loss(0), figures.lost_loss(600), [*figures.report(False)]) == (name, "", [*metrics])


def test_only_whole_dumps_of_this_run_and_of_plain_data_are_read(tmp_path):
    entry = {"process_group": ("0", "default_pg"), "collective_seq_id": 9, "profiling_name": "nccl:all_reduce"}
    whole = pickle.dumps({"entries": [entry | {"collective_seq_id": 8}, entry, entry | {"is_p2p": True}]})
    (tmp_path / "rank_0").write_bytes(whole)
    recorder = Recorder({"TORCH_FR_DUMP_TEMP_FILE": f"{tmp_path}/rank_"})
    for rank, content in enumerate((whole, whole[:-9], pickle.dumps({"entries": [entry], "call": os.getpid})), 1):
        (tmp_path / f"rank_{rank}").write_bytes(content)
    recorder.look()
    assert recorder.collectives == [{"rank": 1, "group": "0", "number": 9, "name": "nccl:all_reduce"}]
