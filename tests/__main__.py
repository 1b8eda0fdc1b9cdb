"""`python -m tests [TIER] [ARGUMENTS OF PYTEST...]`, which is what `./dev test` runs.

As root, the run gets namespaces of its own for processes and mounts. A test then cannot signal a process outside the
run or mount anything on the machine, and nothing outlives the run. On Linux, it ends by saying what it has needed.
"""

import os
import signal
import subprocess
import sys
import time

from framework_controller.agent import processes
from tests.support.tiers import CORES, TIERS
from tests.support.usage import Meter

_CONFINED = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
_MOST_WORKERS = 8  # each has a cluster
_CLEANING_UP_SEC = 30


def pytest_command(arguments):
    folders = []
    if arguments and arguments[0] in (each.name for each in TIERS):
        name, *arguments = arguments
        tiers = [each for each in TIERS if name in (each.name, "slow" if each.name == "simulation" else None)]
        folders = [f"tests/{each.name}" for each in tiers]
    is_whole = not folders and all(each.startswith("-") for each in arguments)
    extra = 2 if is_whole else 1  # one since many tests mostly wait, and the gleaner of `tiers.py`
    workers = f"--numprocesses={min(CORES + extra, _MOST_WORKERS)}"
    return [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", workers, *folders, *arguments]


def run(command):
    """Returns its exit code once all that it started has ended. As process 1, this must collect orphans too."""
    processes.adopt_orphans()
    child = subprocess.Popen(command)
    signal.signal(signal.SIGINT, lambda *_: None)  # the terminal tells pytest itself
    signal.signal(signal.SIGTERM, lambda *_: os.kill(child.pid, signal.SIGINT) if child.returncode is None else None)
    while child.returncode is None:
        pid, status = os.wait()
        if pid == child.pid:
            child.returncode = os.waitstatus_to_exitcode(status)
    deadline = time.monotonic() + _CLEANING_UP_SEC  # a sandbox that has lost its test takes itself down
    while processes.reap()[1] and time.monotonic() < deadline:
        time.sleep(0.1)
    if left := processes.descendants():
        print(f"The tests left these running: {', '.join(each.name for each in left)}")
        for each in left:
            each.signal(signal.SIGKILL)
    return child.returncode or int(bool(left))


def main(arguments):
    command = pytest_command(arguments)
    if sys.platform != "linux":
        os.execv(command[0], command)
    if os.geteuid() == 0 and os.getpid() != 1 and subprocess.getstatusoutput(" ".join([*_CONFINED, "true"]))[0] == 0:
        os.execvp(_CONFINED[0], [*_CONFINED, sys.executable, "-m", "tests", *arguments])
    signal.signal(signal.SIGINT, signal.default_int_handler)  # pytest would inherit one that is ignored
    meter = Meter()
    code = run(command)
    print(meter.report())
    return code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
