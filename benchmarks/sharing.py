"""Teams and racks, replayed through the controller's own `decide` in virtual time. Each repeat has its own seed."""

import csv
import dataclasses
import heapq
import itertools
import math
import random
import statistics
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from benchmarks import synthetic
from benchmarks.rig import Figures
from benchmarks.synthetic import NODE_GPUS
from framework_controller.api.network import Place
from framework_controller.api.teams import Sharing, Team
from framework_controller.controller.config import Config
from framework_controller.controller.main import collect_garbage_seldom
from framework_controller.scheduler.capacity import Capacity
from framework_controller.scheduler.gang import Gang, nodes_of
from framework_controller.scheduler.schedule import decide
from framework_controller.scheduler.snapshot import Snapshot

HOUR, DAY = 3600, 86400
_MEAN_SEC = 2 * HOUR

# Each with its weight, and the sizes of its jobs as pods and the GPUs of each.
_TEAMS = {
    "small": (1, [(1, 1), (1, 2)]),
    "medium": (1, [(1, 4), (1, 8), (2, 8)]),
    "large": (2, [(2, 8), (4, 8), (8, 8)]),
}
_BACKLOG, _DAYS = 10, 7
_GANG_SIZES = {1: 40, 2: 18, 4: 16, 8: 12, 16: 8, 32: 4, 64: 2}  # in whole nodes, with their weights


class Run(NamedTuple):
    end: float
    start: float
    gang: Gang


class Replay:
    """It does what the controller does with a decision: carry out the writes that are due, and decide again."""

    def __init__(self, capacity: Capacity) -> None:
        self.capacity, self.now = capacity, 0.0
        self.waiting: dict[str, Gang] = {}
        self.runs: list[Run] = []
        self._running: dict[str, tuple[Gang, list[str]]] = {}
        self._ends: list[tuple[float, str]] = []
        self._seconds: dict[str, float] = {}
        self._due = math.inf

    def submit(self, pods: int, gpus: int, seconds: float, **fields: object) -> None:
        name = f"/{len(self._seconds):06}"
        self._seconds[name] = seconds
        self.waiting[name] = Gang(name, (synthetic.role(gpus, pods),), created=(self.now, name), **fields)

    def step(self, until: float) -> None:
        """Decides, and goes on to the next event or to that time."""
        self._decide()
        then, self.now = self.now, min(until, self._due, self._ends[0][0] if self._ends else math.inf)
        for gang, _ in self._running.values():
            self.capacity.history.add(gang.line, gang.gpus * (self.now - then), self.now)
        while self._ends and self._ends[0][0] <= self.now:
            for uid in self._running.pop(heapq.heappop(self._ends)[1])[1]:
                self.capacity.set_pod(uid, None, self.now)

    def gpu_seconds(self, start: float, end: float) -> Counter[str]:
        """By team."""
        found = Counter[str]()
        for run in self.runs:
            found[run.gang.team] += run.gang.gpus * max(min(run.end, end) - max(run.start, start), 0)
        return found

    def snapshot(self) -> Snapshot:
        return Snapshot.of(
            [*(gang for gang, _ in self._running.values()), *self.waiting.values()], self.capacity, self.now
        )

    def _decide(self) -> None:
        self._due = math.inf
        while self.waiting:
            decision = decide(self.snapshot())
            if not (writes := decision.due()):
                self._due = decision.valid_until
                return
            for _, name, grant in writes:
                gang, given = self.waiting[name], grant.allocation
                if given.nodes:
                    gang = dataclasses.replace(self.waiting.pop(name), patient_until=math.inf)
                    self._running[name] = synthetic.start(gang, given.nodes, self.capacity, self.now)
                    self.runs.append(Run(self.now + self._seconds[name], self.now, self._running[name][0]))
                    heapq.heappush(self._ends, (self.runs[-1].end, name))
                else:
                    until = self.now + self.capacity.topology_patience_sec if given.is_loose else math.inf
                    changes = {"reserved": given.reserved or {}, "patient_until": min(until, gang.patient_until)}
                    self.waiting[name] = dataclasses.replace(gang, **changes)


async def teams(seed: int, nodes: int, has_deadlines: bool) -> Figures:
    """Three teams always have work. The first day is left out."""
    sharing = Sharing({name: Team(weight=weight) for name, (weight, _) in _TEAMS.items()})
    replay, rng = Replay(synthetic.cluster(nodes, Capacity(sharing))), random.Random(seed)
    while replay.now < _DAYS * DAY:
        backlog = Counter(gang.team for gang in replay.waiting.values())
        for name, (_, sizes) in _TEAMS.items():
            for _ in range(_BACKLOG - backlog[name]):
                seconds = rng.expovariate(1 / _MEAN_SEC)
                replay.submit(
                    *rng.choice(sizes), seconds, team=name, run_sec=2 * seconds if has_deadlines else math.inf
                )
        replay.step(_DAYS * DAY)
    used, weights = replay.gpu_seconds(DAY, _DAYS * DAY), sum(weight for weight, _ in _TEAMS.values())
    errors = [used[name] / used.total() * weights / weight - 1 for name, (weight, _) in _TEAMS.items()]
    busy = used.total() / (nodes * NODE_GPUS * (_DAYS - 1) * DAY)
    return {"worst share off by %": 100 * max(map(abs, errors)), "busy %": 100 * busy}


async def racks(places: dict[str, Place], seed: int, sees_racks: bool, patience_sec: int | None = None) -> Figures:
    """2,500 gangs without deadlines ask for 95% of the cluster. The six hours in which it fills are left out."""
    rng, replay = random.Random(seed), Replay(_cluster(places, sees_racks, patience_sec))
    jobs = [
        (size, rng.expovariate(1 / _MEAN_SEC)) for size in rng.choices([*_GANG_SIZES], [*_GANG_SIZES.values()], k=2500)
    ]
    end, start = sum(math.prod(each) for each in jobs) / (0.95 * len(places)), 6 * HOUR
    for arrival, size, seconds in sorted((rng.uniform(0, end), *each) for each in jobs):
        while replay.now < arrival:
            replay.step(arrival)
        replay.submit(size, NODE_GPUS, seconds)
    largest = list(itertools.accumulate(sorted(Counter(places.values()).values(), reverse=True)))
    spreads = [
        (len({places[node] for node in nodes}), 1 + sum(total < len(nodes) for total in largest))
        for run in replay.runs
        if run.start > start and len(nodes := nodes_of(run.gang.nodes)) > 1
    ]
    return {
        "in fewest racks %": 100 * statistics.mean(used == fewest for used, fewest in spreads),
        "racks over fewest": sum(used for used, _ in spreads) / sum(fewest for _, fewest in spreads),
        "busy %": 100 * replay.gpu_seconds(start, end).total() / (len(places) * NODE_GPUS * (end - start)),
        "mean wait min": statistics.mean(run.start - run.gang.created[0] for run in replay.runs) / 60,
    }


async def decision(places: dict[str, Place], seed: int, busy: float) -> Figures:
    """1,000 gangs of 20 teams wait. Half have deadlines, and a fifth require one rack or one block."""
    rng, replay = random.Random(seed), Replay(_cluster(places, sees_racks=True, patience_sec=0))

    def submit() -> int:
        (size,), seconds = rng.choices([*_GANG_SIZES], [*_GANG_SIZES.values()]), rng.expovariate(1 / _MEAN_SEC)
        replay.submit(
            size, NODE_GPUS, seconds, team=f"team{rng.randrange(20)}", run_sec=rng.choice((seconds, math.inf))
        )
        return size

    asked = 0
    while asked < busy * len(places):
        asked += submit()
        replay.step(0)
    for _ in range(1000):
        size, (name, gang) = submit(), replay.waiting.popitem()
        within = ("rack" if size <= 8 else "block") * (rng.random() < 0.2)
        replay.waiting[name] = dataclasses.replace(gang, roles=(synthetic.role(NODE_GPUS, size, within=within),))
    replay.capacity.topology_patience_sec, seconds = Config().topology_patience_sec, []
    collect_garbage_seldom()
    for _ in range(11):
        began = time.perf_counter()
        decide(replay.snapshot())
        seconds.append(time.perf_counter() - began)
    return {"first ms": 1000 * seconds[0], "median ms": 1000 * statistics.median(seconds)}


def read(path: Path | None) -> dict[str, Place]:
    """Without a file, 768 nodes in racks of 8."""
    if path is None:
        return {f"n{n}": (("block", f"b{n // 256}"), ("rack", f"r{n // 8}")) for n in range(768)}
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = csv.DictReader(file, skipinitialspace=True, restval="")
        rows.fieldnames = [name.strip().lower() for name in rows.fieldnames or ()]
        if missing := {"node", "block", "rack"} - set(rows.fieldnames):
            raise ValueError(f"{path} lacks the column {', '.join(sorted(missing))}")
        places = {
            row["node"]: (("block", row["block"].strip()), ("rack", row["rack"].strip())) for row in rows if row["node"]
        }
    if len(places) < max(_GANG_SIZES):
        raise ValueError(f"{path} has {len(places)} nodes, and the largest gang needs {max(_GANG_SIZES)}")
    return places


def _cluster(places: dict[str, Place], sees_racks: bool, patience_sec: int | None) -> Capacity:
    capacity = Capacity(topology_patience_sec=Config().topology_patience_sec if patience_sec is None else patience_sec)
    for name, place in places.items():
        capacity.index.set(name, synthetic.node(name, dict(place))._replace(place=place if sees_racks else ()))
    return capacity
