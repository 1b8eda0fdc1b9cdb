"""The agent's descendants, as /proc shows them."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path
from signal import SIGCONT, SIGINT, SIGSTOP
from typing import NamedTuple

_SET_CHILD_SUBREAPER = 36
_EXITING = 0x4  # among a process's flags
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
    def is_dying(self) -> bool:
        """True from the start of its exit, which takes seconds if it has much memory to free."""
        with contextlib.suppress(OSError, IndexError):
            fields = Path(f"/proc/{self.pid}/stat").read_text(errors="replace").rpartition(")")[2].split()
            return bool(int(fields[6]) & _EXITING)
        return True

    def is_deaf_shell(self, number: int) -> bool:
        """A shell with no trap for that signal. Every shell catches SIGINT, though only to die of it."""
        with contextlib.suppress(OSError, IndexError):
            if Path(f"/proc/{self.pid}/exe").resolve().name in _SHELLS or self.name in _SHELLS:
                caught = Path(f"/proc/{self.pid}/status").read_text(errors="replace").partition("\nSigCgt:")[2]
                return number == SIGINT or not int(caught.split()[0], 16) >> (number - 1) & 1
        return False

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
