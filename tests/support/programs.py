"""The installed programs, run as a user would."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from tests.support import hurried
from tests.support.waiting import until

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
NOWHERE = "/proc/nonexistent"  # which not even root can make


def leads_elsewhere(variable):
    return variable.startswith(("KUBE", "FC_", "FRAMEWORK_SANDBOX"))


def environment(**variables):
    """Without any setting of the developer's that could lead a program to another cluster."""
    kept = {key: value for key, value in os.environ.items() if not leads_elsewhere(key)}
    own = {"HOME": NOWHERE, "FRAMEWORK_SANDBOX_DIR": NOWHERE, "XDG_CACHE_HOME": _user_cache()}
    return kept | own | {k: str(v) for k, v in variables.items()}


def _user_cache():
    return os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")


def run(program, *arguments, cwd=ROOT, stdin=None, **variables):
    command = [BIN / program, *map(str, arguments)]
    return subprocess.run(
        command, cwd=cwd, env=environment(**variables), input=stdin, capture_output=True, text=True, timeout=900
    )


def processes_of(sandbox):
    """The processes that descend from its supervisor, containers included."""
    assert sandbox.is_up, "its supervisor's id may be another's by now"
    found, waiting = [], [sandbox.layout.lock.read_text()]
    while waiting:
        found.append(waiting.pop())
        for children in Path("/proc", found[-1], "task").glob("*/children"):
            waiting += read(children).decode().split()
    return [Path("/proc", pid) for pid in found]


def signal_inside(sandbox, matches, number):
    """Signals the one process of this sandbox that matches, and never one that has taken its id since."""
    (process,) = filter(matches, processes_of(sandbox))
    handle = os.pidfd_open(int(process.name))
    try:
        assert process in processes_of(sandbox)
        signal.pidfd_send_signal(handle, number)
    finally:
        os.close(handle)


def read(path):
    """A file of a process, which may have ended."""
    with contextlib.suppress(OSError):
        return path.read_bytes()
    return b""


def age_of(process):
    ticks = int(read(process / "stat").rpartition(b")")[2].split()[19])  # from the boot until its start
    return time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK")


class Socket(NamedTuple):
    local: str
    remote_port: int  # 0 if it listens


def sockets_of(pid):
    """Its TCP sockets."""
    opened = {os.path.realpath(each).rpartition("/")[2] for each in Path(f"/proc/{pid}/fd").iterdir()}
    rows = [line.split() for table in ("tcp", "tcp6") for line in read(Path("/proc/net", table)).decode().splitlines()]
    return [Socket(row[1], int(row[2][-4:], 16)) for row in rows if f"socket:[{row[9]}]" in opened]


class Background:
    """A program that runs on, with its output in a file."""

    def __init__(self, directory, program, *arguments, **variables):
        directory.mkdir(exist_ok=True)
        self.directory = directory
        self._output = directory / f"{program}.log"
        self._output.write_text("")
        self.process = self._start([BIN / program, *map(str, arguments)], **variables)

    def _start(self, command, **variables):
        with self._output.open("a") as output:
            return subprocess.Popen(
                command, cwd=self.directory, env=environment(**variables), stdout=output, stderr=output, process_group=0
            )

    @property
    def log(self):
        return self._output.read_text()

    def says(self, text):
        def said():
            ended = self.process.poll() is not None
            assert text in self.log or not ended, self.log
            return text in self.log

        until(said, lambda: self.log[-3000:])
        return self

    def snapshots(self, trigger):
        return [json.loads(each) for each in re.findall(f": {trigger}: ObjectSnapshot: (.*)\n", self.log)]

    def exit_code(self):
        return self.process.wait(timeout=600)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def signal_group(self, number):
        """As a terminal does."""
        assert self.process.poll() is None, self.log  # or the group's id may be another's by now
        os.killpg(self.process.pid, number)


class HurriedController(Background):
    def _start(self, command, network=None, **variables):
        return hurried.Controller(command[1:], self.directory, environment(**variables), self._output, network)


def one_line(done):
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    return line
