"""The shell under which `submit` runs a command line, by itself and under the agent."""

import signal
import subprocess
import sys

import pytest

from framework_controller.submission import shell
from tests.support.agents import Agent
from tests.support.waiting import until

PYTHON = sys.executable
TRAINER = """
import signal, subprocess, sys
loader = subprocess.Popen(["sleep", "600"])
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
open("started", "w").close()
signal.sigwait([signal.SIGTERM])
print("saved" if loader.poll() is None else "the loader was stopped too")
loader.kill()
"""
LISTENER = """
import os, signal, sys, time
print(*[each for each in (2, 3) if signal.getsignal(each) is signal.SIG_IGN], "up", flush=True)
for number in map(int, sys.argv[1:]):
    signal.signal(number, lambda number, _: os.write(1, b"got %d\\n" % number))
open("started", "w").close()
while not os.path.exists("go"): time.sleep(0.02)
sys.exit(7)
"""
SIGNALS = [signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2, signal.SIGWINCH, 40]


@pytest.fixture(params=["alone", "under the agent"])
def start(request, tmp_path):
    """Starts a line, and returns its process once the trainer is up. Its output is in the file `stdout`."""

    def started(line):
        if request.param == "alone":
            with (tmp_path / "stdout").open("w") as output:
                process = subprocess.Popen(shell.command(line), cwd=tmp_path, stdout=output)
        else:
            agent = Agent(tmp_path, shell.command(line), holdsFailures=False)
            process = agent.process
            request.addfinalizer(agent.close)
        until((tmp_path / "started").exists)
        return process

    return started


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("TRAIN", 0),
        ("cd . && TRAIN; echo next", 143),
        ("TRAIN 2>&1 | tee log", 143),
        ("bash launch.sh", 143),
        ("(true; TRAIN) & wait", 143),
        (f"{PYTHON} launch.py", 143),
    ],
)
def test_sigterm_reaches_the_trainer_which_gets_time_to_save(start, line, code, tmp_path):
    train = f"{PYTHON} train.py"
    (tmp_path / "train.py").write_text(TRAINER)
    (tmp_path / "launch.sh").write_text(f"{train}\necho next\n")
    (tmp_path / "launch.py").write_text(f"import subprocess; subprocess.call({train.split()})")
    process = start(line.replace("TRAIN", train))
    process.terminate()
    assert (process.wait(), (tmp_path / "stdout").read_text()) == (code, "saved\n")


@pytest.mark.parametrize(
    ("line", "numbers"), [("LISTEN", [*SIGNALS, signal.SIGTERM]), ("A=1; cd . && LISTEN; exit $?", SIGNALS)]
)
def test_each_signal_reaches_the_trainer_once_and_none_is_ignored(start, line, numbers, tmp_path):
    (tmp_path / "listen.py").write_text(LISTENER)
    process = start(line.replace("LISTEN", f"{PYTHON} 'listen.py' {' '.join(f'{each:d}' for each in numbers)}"))
    expected = "up\n"
    for number in numbers:
        process.send_signal(number)
        expected += f"got {number:d}\n"
        until(lambda expected=expected: (tmp_path / "stdout").read_text() == expected, (tmp_path / "stdout").read_text)
    (tmp_path / "go").touch()
    assert (process.wait(), (tmp_path / "stdout").read_text()) == (7, expected)


def test_a_trap_of_the_line_itself_gets_the_signal(start, tmp_path):
    process = start("trap 'echo trapped; kill $!; exit 3' USR1; sleep 600 & touch started; wait")
    process.send_signal(signal.SIGUSR1)
    assert (process.wait(), (tmp_path / "stdout").read_text()) == (3, "trapped\n")


@pytest.mark.parametrize(
    ("line", "code", "output"),
    [
        ("true", 0, ""),
        ("exit 7", 7, ""),
        ("kill -9 $$", 137, ""),
        ("nosuch", 127, ""),
        ("A='x y' printenv A", 0, "x y\n"),
        ('expr "$(echo once >&2; echo 2)" + $# # a comment', 0, "once\n2\n"),
        ("basename 'a;b' \\\n b\n", 0, "a;\n"),
    ],
)
def test_a_line_does_what_it_would_in_a_plain_shell(line, code, output):
    done = subprocess.run(shell.command(line), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert (done.returncode, done.stdout if code == 0 else "") == (code, output)
