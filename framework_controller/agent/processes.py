"""The agent's descendants, as /proc shows them."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path
from signal import SIGCONT, SIGINT, SIGSTOP
from typing import NamedTuple

_SET_CHILD_SUBREAPER = 36
_EXITING, _FORKED_WITHOUT_EXEC = 0x4, 0x40  # among a process's flags
_FILTERS = ("tee", "cat", "grep", "sed", "awk")
_SHELLS = ("sh", "ash", "bash", "dash", "zsh")
_OOM_COUNTERS = ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control")  # v2 and v1


class Process(NamedTuple):
    pid: int
    parent: int
    name: str

    @property
    def is_filter(self) -> bool:
        """It carries the output of another, and ends with its input."""
        return self.name in _FILTERS

    @property
    def is_python(self) -> bool:
        with contextlib.suppress(OSError):
            return bool(re.search(rb"/(lib)?python[\d.]*\w?(\.so\S*)?\n", Path(f"/proc/{self.pid}/maps").read_bytes()))
        return False

    @property
    def is_shell(self) -> bool:
        with contextlib.suppress(OSError):
            return self.name in _SHELLS or Path(f"/proc/{self.pid}/exe").resolve().name in _SHELLS
        return False

    @property
    def is_dying(self) -> bool:
        """True from the start of its exit, which takes seconds if it has much memory to free."""
        return bool(self._flags & _EXITING)

    @property
    def is_fork(self) -> bool:
        return bool(self._flags & _FORKED_WITHOUT_EXEC)

    @property
    def words(self) -> list[str]:
        return self._read("cmdline").split("\0")

    def variable(self, name: str) -> str:
        """As it was at its start."""
        return f"\0{self._read('environ')}".partition(f"\0{name}=")[2].partition("\0")[0]

    def catches(self, number: int) -> bool:
        caught = self._read("status").partition("\nSigCgt:")[2].split()
        return bool(caught and int(caught[0], 16) >> (number - 1) & 1)

    def is_deaf_shell(self, number: int) -> bool:
        """A shell with no trap for that signal. Every shell catches SIGINT, though only to die of it."""
        return self.is_shell and (number == SIGINT or not self.catches(number))

    @property
    def _flags(self) -> int:
        fields = self._read("stat").rpartition(")")[2].split()
        return int(fields[6]) if fields else _EXITING

    def _read(self, file: str) -> str:
        """Empty once it has gone."""
        with contextlib.suppress(OSError):
            return Path(f"/proc/{self.pid}/{file}").read_text(errors="replace")
        return ""

    def signal(self, number: int) -> None:
        with contextlib.suppress(OSError):  # it has gone, or runs as another user
            os.kill(self.pid, number)


def adopt_orphans() -> None:
    """Process 1 does so anyway. In a pod that shares its processes, the agent is another."""
    if os.getpid() != 1:
        import ctypes

        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def descendants() -> list[Process]:
    """Parents come before their children."""
    children: dict[int, list[Process]] = {}
    for path in Path("/proc").iterdir():
        if path.name.isdigit():
            with contextlib.suppress(OSError, IndexError):
                name, _, rest = (path / "stat").read_text(errors="replace").partition("(")[2].rpartition(")")
                process = Process(int(path.name), int(rest.split()[1]), name)
                children.setdefault(process.parent, []).append(process)
    found = children.pop(os.getpid(), [])
    for process in found:  # it grows meanwhile
        found += children.pop(process.pid, [])
    return found


def signal_through_shells(pid: int, number: int) -> None:
    """A shell that would only die of it is passed over, in favour of the programs that it has started."""
    meant, everyone = {pid}, descendants()
    for process in everyone:
        if process.pid in meant:
            children = {each.pid for each in everyone if each.parent == process.pid and not each.is_filter}
            if children and process.is_deaf_shell(number):
                meant |= children
            else:
                process.signal(number)


def freeze() -> None:
    """Raises PermissionError if one has become another user."""
    frozen: set[int] = set()
    while running := [each.pid for each in descendants() if each.pid not in frozen]:  # they may fork meanwhile
        frozen.update(running)
        for pid in running:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, SIGSTOP)


def thaw() -> None:
    for process in descendants():
        process.signal(SIGCONT)


def reap() -> tuple[dict[int, int], bool]:
    """The wait status of each child that has ended, and whether any is left. Orphans become children."""
    ended = {}
    try:
        while (result := os.waitpid(-1, os.WNOHANG))[0]:
            ended[result[0]] = result[1]
    except ChildProcessError:
        return ended, False
    return ended, True


def oom_kills() -> int:
    """How many of the container's processes the kernel has killed for memory."""
    for path in _OOM_COUNTERS:
        with contextlib.suppress(OSError):
            if count := re.search(r"^oom_kill (\d+)", Path(path).read_text(), re.MULTILINE):
                return int(count[1])
    return 0
