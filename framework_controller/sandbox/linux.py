"""System calls that Python lacks. Mounts are made only in the sandbox's own namespaces, and go with those."""

import ctypes
import os
from pathlib import Path
from typing import NamedTuple

_BIND = 0x1000
_RECURSIVE = 0x4000
_SHARED = 0x100000
_NEW_CGROUP_NAMESPACE = 0x2000000
_SET_CHILD_SUBREAPER = 36

_libc = ctypes.CDLL(None, use_errno=True)


class Mount(NamedTuple):
    root: str
    point: Path
    filesystem: str
    options: list[str]


def mounts() -> list[Mount]:
    found = []
    for line in Path("/proc/self/mountinfo").read_text().splitlines():
        own, _, filesystem = (part.split() for part in line.partition(" - "))
        found.append(Mount(own[3], Path(own[4]), filesystem[0], filesystem[-1].split(",")))
    return found


def mount(filesystem: str, target: Path, options: str = "") -> None:
    target.mkdir(parents=True, exist_ok=True)
    _mount(filesystem, target, filesystem, 0, options)


def bind(source: Path, target: Path) -> None:
    if source.is_dir():
        target.mkdir(parents=True, exist_ok=True)
    _mount(str(source), target, "", _BIND | _RECURSIVE, "")


def share_all() -> None:
    """The kubelet needs its mounts to reach containers."""
    _mount("", Path("/"), "", _SHARED | _RECURSIVE, "")


def unshare_cgroups() -> None:
    if _libc.unshare(_NEW_CGROUP_NAMESPACE):
        raise OSError(ctypes.get_errno(), "cannot make a cgroup namespace")


def adopt_orphans() -> None:
    """Become the parent of any descendant that loses its own, so that `wait` covers them all."""
    _libc.prctl(_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def _mount(source: str, target: Path, filesystem: str, flags: int, options: str) -> None:
    if _libc.mount(os.fsencode(source), bytes(target), filesystem.encode(), ctypes.c_ulong(flags), options.encode()):
        number = ctypes.get_errno()
        raise OSError(number, f"cannot mount {source} on {target}: {os.strerror(number)}")
