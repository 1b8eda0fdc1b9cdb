"""The real agent asks real processes to save."""

import sys

import pytest

from framework_controller.agent.protocol import NO_RESULT

USR1 = {"saveSignal": "SIGUSR1", "saveTimeoutSec": 600}

# Its first argument is its name. It may start another like itself, as a trainer's data loader or as a further rank.
TRAINER = """
import os, signal, subprocess, sys, time
name, asked = sys.argv[1], []
number = getattr(signal, os.environ.get("SIGNAL", "SIGUSR1"))
signal.signal(number, lambda *_: asked.append(os.write(1, f"{name} is asked\\n".encode())))
if name == "first":
    subprocess.Popen([sys.executable, __file__, "second"], env={**os.environ, "LOCAL_RANK": "1"})
    subprocess.Popen([sys.executable, __file__, "loader"], env={**os.environ, "LOCAL_RANK": "0"})
os.write(1, f"{name} runs\\n".encode())
while not (asked and os.path.exists("go")):
    time.sleep(0.01)
print("saved step 1,200")
time.sleep(float(os.environ.get("LINGER", 0)))
"""
LAUNCHER = """
import signal, subprocess, sys
for each in signal.SIGUSR1, signal.SIGTERM:
    signal.signal(each, lambda *_: sys.exit("the launcher was signalled"))
subprocess.run([sys.executable, *sys.argv[1:]])
"""


@pytest.fixture(autouse=True)
def _scripts(tmp_path):
    (tmp_path / "train.py").write_text(TRAINER)
    (tmp_path / "torchrun").write_text(LAUNCHER)


@pytest.mark.parametrize("name", ["SIGUSR1", "SIGTERM"])
def test_each_rank_gets_the_signal_once_and_no_launcher_shell_or_loader_does(agent, tmp_path, name):
    running = agent(
        "sh", "-c", f"SIGNAL={name} python torchrun train.py first | cat", settings=USR1 | {"saveSignal": name}
    )
    for each in ("first", "second", "loader"):
        running.prints(f"{each} runs")
    running.order("Save")
    running.reports(save="Asked")
    running.order("Save")
    running.prints("first is asked"), running.prints("second is asked")
    (tmp_path / "go").touch()
    running.reports(save="Ended")
    assert (running.output().count(b"is asked"), b"launcher" in running.output("stderr")) == (2, False)


def test_a_trainer_that_exits_0_after_its_save_has_not_succeeded(agent, tmp_path):
    (tmp_path / "go").touch()
    running = agent(sys.executable, "train.py", "only", settings=USR1)
    running.prints("runs")
    running.order("Save")
    running.reports(phase="Stopped")
    running.process.terminate()
    assert (running.exit_code(), (tmp_path / "termination-log").read_text().endswith(NO_RESULT)) == (143, True)


@pytest.mark.parametrize(("pattern", "step"), [(r"saved step ([\d,]+)", 1200), ("saved", None)])
def test_a_line_of_the_pattern_ends_the_save(agent, tmp_path, monkeypatch, pattern, step):
    monkeypatch.setenv("LINGER", "999")
    (tmp_path / "go").touch()
    running = agent(sys.executable, "train.py", "only", settings=USR1 | {"checkpointPattern": pattern})
    running.prints("runs")
    running.order("Save")
    assert running.reports(save="Saved", phase="Running")["checkpoint"]["step"] == step


def test_a_trainer_with_no_handler_lives_on(agent, tmp_path):
    script = "import os, time\nprint('runs')\nwhile not os.path.exists('go'): time.sleep(0.01)\nprint('lives')"
    running = agent(sys.executable, "-c", script, settings=USR1)
    running.prints("runs")
    running.order("Save")
    running.reports(save="NoHandler")
    (tmp_path / "go").touch()
    assert running.prints("lives")


def test_in_an_evicted_pod_sigterm_waits_for_the_save_of_the_whole_job(agent, tmp_path, monkeypatch):
    monkeypatch.setenv("LINGER", "999")
    running = agent(sys.executable, "train.py", "only", settings=USR1 | {"checkpointPattern": "saved"})
    running.prints("runs")
    running.order("Run", settings=running.settings | {"hangTimeoutSec": 600})
    running.reports(isSilent=False)  # so it has had an answer. Before its first, it would go on alone
    running.process.terminate()
    running.order("Save")
    (tmp_path / "go").touch()
    running.reports(save="Saved", phase="Running")
    running.order("Stop")
    assert running.exit_code() == 143


@pytest.mark.parametrize(("finishes", "seconds"), [(True, 600), (False, 1)])
def test_with_no_controller_an_evicted_task_saves_alone_for_a_bounded_time(agent, tmp_path, finishes, seconds):
    running = agent(sys.executable, "train.py", "only", settings=USR1 | {"saveTimeoutSec": seconds}, savesUnasked=True)
    running.prints("runs")
    running.go_away()
    running.process.terminate()
    running.prints("is asked")
    if finishes:
        (tmp_path / "go").touch()
    assert (running.exit_code(), b"saved" in running.output()) == (143, finishes)
