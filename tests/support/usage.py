"""The most memory, disk and processes that a run of tests has needed, as Linux shows them."""

import re
import shutil
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

from framework_controller.agent.processes import descendants
from framework_controller.sandbox.layout import cache_dir
from tests.support.programs import read

_EVERY_SEC = 2


class Sample(NamedTuple):
    processes: int
    threads: int
    memory: int  # that of its processes which is no file's, and so cannot be reclaimed
    machine_memory: int  # all that is not available, which includes the kernel's and files in memory
    machine_disk: int


def sample():
    statuses = [_numbers(Path(f"/proc/{each.pid}/status")) for each in descendants()]
    machine = _numbers(Path("/proc/meminfo"))
    places = Path(tempfile.gettempdir()), next(filter(Path.exists, (cache_dir(), *cache_dir().parents)))
    return Sample(
        processes=len(statuses),
        threads=sum(each.get("Threads", 0) for each in statuses),
        memory=1024 * sum(each.get("RssAnon", 0) + each.get("RssShmem", 0) for each in statuses),
        machine_memory=1024 * (machine["MemTotal"] - machine["MemAvailable"]),
        machine_disk=sum({each.stat().st_dev: shutil.disk_usage(each).used for each in places}.values()),
    )


class Meter:
    """Of this process's descendants, from now on."""

    def __init__(self):
        self._began, self._ticks = time.monotonic(), _ticks()
        self.first = self.peak = sample()
        threading.Thread(target=self._watch, daemon=True).start()

    def report(self):
        first, peak = self.first, self.peak
        busy, idle = (now - then for now, then in zip(_ticks(), self._ticks, strict=True))
        return (
            f"Took {time.monotonic() - self._began:.0f} s, with the machine's cores {busy / (busy + idle):.0%} busy.\n"
            f"Peak processes: {peak.processes}, with {peak.threads} threads.\n"
            f"Peak memory: {_gb(peak.memory)} in those processes. "
            f"The whole machine's use rose by {_gb(peak.machine_memory - first.machine_memory)}.\n"
            f"Peak disk: the whole machine's use rose by {_gb(peak.machine_disk - first.machine_disk)}."
        )

    def _watch(self):
        while True:
            time.sleep(_EVERY_SEC)
            self.peak = Sample(*map(max, self.peak, sample()))


def _numbers(path):
    return {name.decode(): int(value) for name, value in re.findall(rb"^(\w+):\s+(\d+)", read(path), re.MULTILINE)}


def _ticks():
    """Busy and idle, of all cores."""
    user, nice, system, idle, waiting, *interrupts = map(int, Path("/proc/stat").read_text().split()[1:8])
    return user + nice + system + sum(interrupts), idle + waiting


def _gb(count):
    return f"{count / 1e9:.1f} GB"
