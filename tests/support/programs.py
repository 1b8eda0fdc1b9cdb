"""The installed programs, run as a user would."""

import contextlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from tests.support.waiting import until

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent


def environment(**variables):
    """Without any setting of the developer's that could lead a program to another cluster."""
    kept = {key: value for key, value in os.environ.items() if not key.startswith(("KUBE", "FC_", "FRAMEWORK_SANDBOX"))}
    return kept | {"HOME": "/nonexistent", "XDG_CACHE_HOME": _user_cache()} | {k: str(v) for k, v in variables.items()}


def _user_cache():
    return os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")


def run(program, *arguments, cwd=ROOT, stdin=None, **variables):
    command = [BIN / program, *map(str, arguments)]
    return subprocess.run(
        command, cwd=cwd, env=environment(**variables), input=stdin, capture_output=True, text=True, timeout=900
    )


def processes_of(sandbox):
    """The processes that descend from its supervisor, containers included."""
    found, waiting = [], [sandbox.layout.lock.read_text()]
    while waiting:
        found.append(waiting.pop())
        for children in Path("/proc", found[-1], "task").glob("*/children"):
            waiting += read(children).decode().split()
    return [Path("/proc", pid) for pid in found]


def read(path):
    """A file of a process, which may have ended."""
    with contextlib.suppress(OSError):
        return path.read_bytes()
    return b""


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

    def __init__(self, directory, program, *arguments, prefix=(), **variables):
        directory.mkdir(exist_ok=True)
        self.directory = directory
        self._output = directory / f"{program}.log"
        with self._output.open("w") as output:
            self.process = subprocess.Popen(
                [*prefix, BIN / program, *map(str, arguments)],
                cwd=directory,
                env=environment(**variables),
                stdout=output,
                stderr=output,
                process_group=0,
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


def one_line(done):
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    return line
