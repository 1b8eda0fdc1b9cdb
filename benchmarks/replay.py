"""Replay a trace of jobs through the controller's own `decide`, beside two plain policies."""

import csv
import dataclasses
import heapq
import math
import random
import statistics
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks import synthetic
from benchmarks.synthetic import NODE_GPUS
from framework_controller.scheduler.capacity import Capacity
from framework_controller.scheduler.gang import Gang, GangState
from framework_controller.scheduler.schedule import decide
from framework_controller.scheduler.snapshot import Snapshot


class Job(NamedTuple):
    submit: float
    number: int
    gpus: int
    duration: float

    @property
    def pods(self) -> list[int]:
        """The GPUs of each."""
        return [NODE_GPUS] * (self.gpus // NODE_GPUS) + [self.gpus % NODE_GPUS] * bool(self.gpus % NODE_GPUS)


class Policy:
    """Starts waiting jobs in order of arrival, each pod on the emptiest or the fullest node that fits."""

    def __init__(self, nodes: int, choose: Callable[..., int], keeps_order: bool) -> None:
        self._free = [NODE_GPUS] * nodes
        self._choose, self._keeps_order = choose, keeps_order
        self._taken: dict[Job, list[int]] = {}

    def starts(self, waiting: list[Job], now: float) -> Iterator[Job]:
        for job in waiting:
            free, nodes = list(self._free), []
            for gpus in job.pods:
                if fitting := [node for node, left in enumerate(free) if left >= gpus]:
                    nodes.append(self._choose(fitting, key=free.__getitem__))
                    free[nodes[-1]] -= gpus
            if len(nodes) == len(job.pods):
                self._free, self._taken[job] = free, nodes
                yield job
            elif self._keeps_order:
                return

    def end(self, job: Job) -> None:
        for node, gpus in zip(self._taken.pop(job), job.pods, strict=True):
            self._free[node] += gpus


class Ours(Policy):
    """It does what the controller does with a decision: carry out the writes that are due, and decide again."""

    def __init__(self, nodes: int, deadline_factor: float) -> None:
        self._capacity: Capacity = synthetic.cluster(nodes)
        self._factor = deadline_factor
        self._gangs: dict[Job, Gang] = {}
        self._pods: dict[Job, list[str]] = {}

    def starts(self, waiting: list[Job], now: float) -> Iterator[Job]:
        for job in waiting:
            if job not in self._gangs:
                limit = job.duration * self._factor if self._factor < math.inf else math.inf
                self._gangs[job] = _gang(job, job.submit, run_sec=limit)
        while waiting and (writes := decide(Snapshot.of(self._gangs.values(), self._capacity, now)).due()):
            jobs = {gang.id: job for job, gang in self._gangs.items()}
            for job, allocation in ((jobs[each.gang], each.grant.allocation) for each in writes):
                gang = self._gangs[job]
                if allocation.nodes:
                    self._gangs[job], self._pods[job] = synthetic.start(gang, allocation.nodes, self._capacity, now)
                    yield job
                else:
                    self._gangs[job] = dataclasses.replace(gang, reserved=allocation.reserved or {})

    def end(self, job: Job) -> None:
        del self._gangs[job]
        for uid in self._pods.pop(job):
            self._capacity.set_pod(uid, None, 0)


def replay(jobs: list[Job], nodes: int, policy: Policy) -> tuple[float, float, float]:
    """The share of GPUs that are busy while anything waits, the mean wait, and the longest of a large job."""
    arrivals, waiting, waits = sorted(jobs, reverse=True), [], {}
    running: list[tuple[float, Job]] = []
    now = busy = contended = 0.0
    while arrivals or running:
        then, now = now, min(arrivals[-1].submit if arrivals else math.inf, running[0][0] if running else math.inf)
        if waiting:
            contended += (now - then) * nodes * NODE_GPUS
            busy += (now - then) * sum(job.gpus for _, job in running)
        while running and running[0][0] <= now:
            policy.end(heapq.heappop(running)[1])
        while arrivals and arrivals[-1].submit <= now:
            waiting.append(arrivals.pop())
        for job in policy.starts(waiting, now):
            waits[job] = now - job.submit
            heapq.heappush(running, (now + job.duration, job))
        waiting = [job for job in waiting if job not in waits]
        assert sum(job.gpus for _, job in running) <= nodes * NODE_GPUS
    assert not waiting, f"{len(waiting)} jobs never started"
    longest = max((wait for job, wait in waits.items() if job.gpus >= NODE_GPUS), default=0)
    return busy / contended if contended else math.nan, statistics.mean(waits.values()), longest


class Slices:
    """No job has a deadline. Each start, and each save, keeps a job's GPUs idle for a while."""

    def __init__(self, nodes: int, length: float, start: float, save: float) -> None:
        self._capacity, self._size = synthetic.cluster(nodes), nodes * NODE_GPUS
        self._length, self._start, self._save = length, start, save
        self._gangs: dict[str, Gang] = {}
        self._jobs: dict[str, Job] = {}
        self._pods: dict[str, list[str]] = {}
        self._left: dict[str, float] = {}  # of its work
        self._works_from: dict[str, float] = {}
        self._waits: Counter[str] = Counter()

    def replay(self, jobs: list[Job]) -> tuple[float, float, float]:
        """As `replay`. A job's wait is the sum of all."""
        arrivals, now, busy, contended, due = sorted(jobs, reverse=True), 0.0, 0.0, 0.0, math.inf
        while arrivals or self._gangs:
            leaving = (each.ends_at for each in self._gangs.values() if each.state is GangState.LEAVING)
            ends = (max(at, now) + self._left[name] for name, at in self._works_from.items())
            then, now = now, min([due, *leaving, *ends, *(each.submit for each in arrivals[-1:])])
            worked = {name: max(now - max(at, then), 0) for name, at in self._works_from.items()}
            if waiting := [name for name in self._gangs if name not in self._pods]:
                contended += (now - then) * self._size
                busy += sum(self._jobs[name].gpus * seconds for name, seconds in worked.items())
                self._waits.update(dict.fromkeys(waiting, now - then))
            self._end_what_is_over(worked, now)
            while arrivals and arrivals[-1].submit <= now:
                job = arrivals.pop()
                self._jobs[f"/{job.number}"], self._left[f"/{job.number}"] = job, job.duration
                self._queue(job, now)
            due = self._decide(now)
        longest = max((self._waits[name] for name, job in self._jobs.items() if job.gpus >= NODE_GPUS), default=0)
        return busy / contended if contended else math.nan, self._waits.total() / len(jobs), longest

    def _queue(self, job: Job, now: float) -> None:
        self._gangs[f"/{job.number}"] = _gang(job, now, run_sec=self._length + self._save, grace_sec=self._save)

    def _end_what_is_over(self, worked: dict[str, float], now: float) -> None:
        for name in list(self._pods):
            self._left[name] -= worked.get(name, 0)
            gang, is_done = self._gangs[name], self._left[name] < 1e-6 and self._works_from.get(name, math.inf) <= now
            if is_done or (gang.state is GangState.LEAVING and gang.ends_at <= now):
                del self._gangs[name]
                self._works_from.pop(name, None)
                for uid in self._pods.pop(name):
                    self._capacity.set_pod(uid, None, 0)
                if not is_done:
                    self._queue(self._jobs[name], now)

    def _decide(self, now: float) -> float:
        while self._gangs.keys() - self._pods.keys():
            decision = decide(Snapshot.of(self._gangs.values(), self._capacity, now))
            if not (writes := decision.due()):
                return decision.valid_until
            for _, name, grant in writes:
                gang, given = self._gangs[name], grant.allocation
                if given.is_preempted:
                    gang = dataclasses.replace(gang, state=GangState.LEAVING, roles=(), ends_at=now + self._save)
                    del self._works_from[name]
                elif given.nodes:
                    gang = dataclasses.replace(gang, nominated={}, slice_ends_at=now + self._length)
                    gang, self._pods[name] = synthetic.start(gang, given.nodes, self._capacity, now)
                    self._works_from[name] = now + self._start
                else:
                    gang = dataclasses.replace(gang, reserved=given.reserved or {}, nominated=given.nominated or {})
                self._gangs[name] = gang
        return math.inf


def _gang(job: Job, since: float, **fields: float) -> Gang:
    roles = tuple(synthetic.role(gpus, pods) for gpus, pods in Counter(job.pods).items())
    return Gang(f"/{job.number}", roles, created=(since, f"{job.number:09}"), **fields)


def read(path: Path) -> list[Job]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = csv.DictReader(file, skipinitialspace=True)
        rows.fieldnames = [name.strip().lower() for name in rows.fieldnames or ()]
        if missing := {"submit", "gpus", "duration"} - set(rows.fieldnames):
            raise ValueError(f"{path} lacks the column {', '.join(sorted(missing))}")
        jobs = []
        for row in rows:
            try:
                job = Job(float(row["submit"]), rows.line_num, int(row["gpus"]), float(row["duration"]))
                if not (job.gpus > 0 and job.duration >= 0 and math.isfinite(job.submit + job.duration)):
                    raise ValueError
            except (TypeError, ValueError):
                raise ValueError(f"{path}:{rows.line_num}: expected a time, GPUs above 0 and a duration") from None
            jobs.append(job)
    if not jobs:
        raise ValueError(f"{path} has no jobs")
    return jobs


def invented(nodes: int, count: int = 2000) -> list[Job]:
    """Mostly small jobs of very uneven length, which together ask for 95% of the cluster."""
    rng, weights = random.Random(0), {1: 60, 2: 12, 4: 12, 8: 11, 16: 4, 32: 1}
    weights = {gpus: weight for gpus, weight in weights.items() if gpus <= nodes * NODE_GPUS}
    work = [(gpus, rng.lognormvariate(4, 1.3)) for gpus in rng.choices([*weights], [*weights.values()], k=count)]
    span = sum(gpus * duration for gpus, duration in work) / (0.95 * nodes * NODE_GPUS)
    return [Job(rng.uniform(0, span), number, *each) for number, each in enumerate(work)]


def report(trace: Path | None, nodes: int) -> None:
    if nodes < 1:
        raise ValueError("--nodes must be at least 1")
    jobs = read(trace) if trace else invented(nodes)
    if (largest := max(job.gpus for job in jobs)) > nodes * NODE_GPUS:
        raise ValueError(f"a job of {largest} GPUs does not fit {nodes} nodes of {NODE_GPUS}; raise --nodes")
    print(f"\nreplay: {len(jobs)} jobs on {nodes} nodes of {NODE_GPUS} GPUs")
    print(f"  {'policy':38} {'busy':>6} {'mean wait':>10} {'longest wait of 8 GPUs or more':>31}")
    for name, policy in (
        ("in order, spread", Policy(nodes, max, keeps_order=True)),
        ("anything that fits", Policy(nodes, min, keeps_order=False)),
        ("ours, no deadlines", Ours(nodes, math.inf)),
        ("ours, deadlines twice the true length", Ours(nodes, 2)),
    ):
        _print(name, *replay(jobs, nodes, policy))
    for length in (240, 60):
        _print(f"ours, slices of {length}; start 2, save 1", *Slices(nodes, length, 2, 1).replay(jobs))


def _print(name: str, busy: float, mean: float, longest: float) -> None:
    print(f"  {name:38} {busy:6.1%} {mean:10.0f} {longest:31.0f}", flush=True)
