"""Replay a trace of node faults through the real controller, in the simulation's virtual time.

Only the time around each fault is lived through. Between those, the wall clock jumps.
"""

import asyncio
import csv
import random
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.rig import Figures
from tests.simulation.bad_nodes import Training
from tests.simulation.chance import Chance
from tests.simulation.outages import NOTICED_SEC
from tests.support import virtual_time
from tests.support.status import code, counted
from tests.support.virtual_time import now

NODES, TASKS, CHECKPOINT_SEC, START_SEC = 400, 256, 1800, 180
_LIVED_SEC, _LIVED_AFTER_RESTART_SEC, _STUCK_SEC = 1, 8, 400

# How a fault shows itself, by its name. Any other takes the node's power or its network, by turns, with no warning.
_LAST_WORDS = {
    "ECC": "RuntimeError: CUDA error: uncorrectable ECC error encountered",
    "xid|GPU device": "NVRM: Xid (PCI:0000:3b:00): 119, Timeout waiting for RPC",
    "GPU Lost": "NVRM: GPU has fallen off the bus",
    "Link Down|NIC Lost": "NCCL WARN NET/IB : Got async event : port error",
}
_SIGNALLED = re.compile("low|Critical|High|Timeout|Stress Test|File System", re.IGNORECASE)


class Fault(NamedTuple):
    start: float
    end: float
    node: int
    name: str


def read(path: Path) -> list[Fault]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = csv.DictReader(file, skipinitialspace=True)
        rows.fieldnames = [name.strip().lower() for name in rows.fieldnames or ()]
        try:
            faults = [
                Fault(float(r["start"]), float(r["end"]), int(r["node"]), f"{r['class']}: {r['fault']}") for r in rows
            ]
        except (KeyError, TypeError, ValueError):
            raise ValueError(f"{path}:{rows.line_num}: expected start, end, node, class and fault") from None
    if not faults or not all(0 <= each.node < NODES and 0 <= each.start <= each.end for each in faults):
        raise ValueError(f"{path} needs faults that end after they start, on nodes 0 to {NODES - 1}")
    return faults


def invented() -> list[Fault]:
    rng, names = random.Random(0), ("ECC", "Link Down", "Fan: Critical", "Unknown", "Unknown")
    starts = (rng.uniform(0, 30 * 86400) for _ in range(50))
    return [Fault(each, each + rng.expovariate(1 / 86400), rng.randrange(NODES), rng.choice(names)) for each in starts]


class Replay:
    def __init__(self, seed: int) -> None:
        self.world = Training(Chance(seed), TASKS, NODES - TASKS, gpus=8)
        self._names = random.Random(seed).sample(self.world.all_nodes, NODES)
        self._mends: dict[str, Callable[[], object]] = {}
        self._depth: Counter[str] = Counter()  # a node's faults may overlap
        self._words: dict[str, str] = {}  # by node: what any run there dies of
        self._outages = 0
        self._run, self._works_from, self._kept = 0, 0.0, 0.0

    async def run(self, faults: list[Fault]) -> Figures:
        await self.world.start(limit=20, gang={})
        began, self._run, self._works_from = now(), self.world.runs, now()
        events = sorted((time, is_end, each) for each in faults for is_end, time in enumerate((each.start, each.end)))
        for time, is_end, fault in events:
            await self._until(began + time)
            (self._end if is_end else self._begin)(self._names[fault.node], fault.name)
        await self._until(began + events[-1][0] + 1)
        kept = self._kept + (max(now() - self._works_from, 0) if self._run else 0)
        status = self.world.status("job")
        assert not self.world.complaints, self.world.complaints[0]
        return {
            "goodput %": 100 * kept / (now() - began),
            "restarts": self.world.runs - 1,
            "retries counted": counted(status),
        }

    def _begin(self, node: str, name: str) -> None:
        self._depth[node] += 1
        if self._depth[node] > 1:
            return
        if words := next((text for pattern, text in _LAST_WORDS.items() if re.search(pattern, name)), None):
            self._words[node], self._mends[node] = words, lambda: self._words.pop(node)
        elif _SIGNALLED.search(name):
            self._mends[node] = self.world.outages.signal(node)
        else:
            self._outages += 1
            self._mends[node] = self.world.lose(("power", "network")[self._outages % 2], node)

    def _end(self, node: str, _name: str) -> None:
        self._depth[node] -= 1
        if not self._depth[node]:
            self._mends.pop(node)()

    async def _until(self, moment: float) -> None:
        """Time jumps once the job is at work on sound nodes, or has been stuck for long."""
        began = now()
        quiet_from = began + _LIVED_SEC
        while now() < moment:
            if not self._look():
                quiet_from = min(now() + _LIVED_AFTER_RESTART_SEC, began + _STUCK_SEC)
            if now() >= quiet_from:
                self._jump(moment - now())
                return
            await asyncio.sleep(min(1, moment - now() + 1e-3))

    def _look(self) -> bool:
        """Work counts from the start-up's end to the last checkpoint, also before a move that was planned."""
        world = self.world
        for each in world.workers:
            if words := self._words.get(each.node):
                each.crash(words)
        is_at_work = world.is_at_work and code(world.status("job")) is None
        if self._run and not (is_at_work and world.runs == self._run):
            self._kept += max(now() - self._works_from, 0) // CHECKPOINT_SEC * CHECKPOINT_SEC
            self._run = 0
        if is_at_work and not self._run:
            self._run, self._works_from = world.runs, now() + START_SEC
        return is_at_work and not any(self._depth[each.node] for each in world.workers)

    def _jump(self, seconds: float) -> None:
        virtual_time.EPOCH += seconds
        if seconds > NOTICED_SEC:
            self.world.outages.notice_all()
        self.world.server.forget_old_changes()


def measure(faults: list[Fault], seed: int) -> Figures:
    """The seed deals the trace's nodes out among the cluster's."""

    async def replay() -> Figures:
        return await Replay(seed).run(faults)

    return virtual_time.run(replay())
