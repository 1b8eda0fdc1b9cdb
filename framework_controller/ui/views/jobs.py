"""The list of jobs."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from framework_controller.api import goodput
from framework_controller.client import Job, Sweep
from framework_controller.jobs import queue
from framework_controller.jobs.sweep import cell, in_order, metric_names, tally, variables, verdict
from framework_controller.ui.mirror import Key, Mirror, Stored
from framework_controller.ui.views import charts
from framework_controller.ui.views.view import GROUPS, View, group_of, naturally

PAGE_SIZE = 50
TRIALS_SHOWN = 6
HUES = 10  # as in base.css

# A job that has no such value comes last, in either direction.
_ORDERS: dict[str, Callable[[Stored], Any]] = {
    "name": lambda each: naturally(each.job.name),
    "namespace": lambda each: each.job.namespace,
    "state": lambda each: ([*GROUPS].index(group_of(each.job.status)), each.job.status),
    "step": lambda each: each.job.step,
    "goodput": lambda each: each.job.goodput,
    "gpus": lambda each: each.gpus,
    "duration": lambda each: each.job.duration_sec,
    "age": lambda each: each.job.created and -each.job.created.timestamp(),
}


@dataclass(frozen=True)
class Entry:
    """A job, or those trials of a sweep that pass the filters."""

    jobs: list[Stored]
    sweep: str | None = None
    tally: str = ""
    left_out: int = 0


class JobsView(View):
    folder = "jobs"
    parts = ("heading", "summary", "curves", "states", "namespaces", "table")

    def __init__(self, mirror: Mirror, query: Mapping[str, str]) -> None:
        super().__init__(mirror, query)
        self.namespace, self.sweep, self.state = (query.get(key, "") for key in ("namespace", "sweep", "state"))
        self.title = f"Sweep {self.sweep}" if self.sweep else "Jobs"
        self.everyone = list(mirror.frameworks.items.values())
        self._sweeps = _sweeps(self.everyone)
        shown = [each for each in self.everyone if self._is_in_scope(each.job) and not self._is_replaced(each.job)]
        self.whole = (
            Sweep(self.sweep, (each.job for each in self.everyone if self._is_in_scope(each.job)))
            if self.sweep
            else None
        )
        self.variables, self.metrics = (variables(self.whole), metric_names(self.whole)) if self.whole else ([], [])
        self._orders = _ORDERS | {f"by:{name}": partial(_cell, name) for name in (*self.variables, *self.metrics)}
        sort = query.get("sort", "")
        self.sort = sort if sort.removeprefix("-") in self._orders else "name" if self.sweep else "age"
        self.namespaces = sorted({each.job.namespace for each in self.everyone} | {self.namespace} - {""})
        words = query.get("q", "").casefold().split()
        found = [each for each in shown if _matches(each.job, words)]
        self.counts = {"": len(found)} | dict.fromkeys(GROUPS, 0) | Counter(group_of(each.job.status) for each in found)
        self.found = self._sorted([each for each in found if self.state in ("", group_of(each.job.status))])
        groups = self._grouped()
        self.pages = max(math.ceil(len(groups) / PAGE_SIZE), 1)
        page = query.get("page", "")[:9]
        self.page = min(max(int(page), 1), self.pages) if page.isdecimal() else 1
        self.entries = [self._entry(each) for each in groups[(self.page - 1) * PAGE_SIZE : self.page * PAGE_SIZE]]
        self.metric = chosen if (chosen := query.get("metric")) in self.metrics else next(iter(self.metrics), "")
        self.chart = charts.of_sweep([each.jobs[0].job for each in self.entries], self.metric) if self.metric else None
        best = self.whole and self.whole.best
        trials = enumerate(self.whole.trials if self.whole else ())
        self.looks = {job.name: f"hue-{number % HUES}" + " best" * (job is best) for number, job in trials}

    @property
    def verdict(self) -> str:
        return verdict(self.whole) if self.whole else ""

    @property
    def replaced(self) -> list[Job]:
        return [job for job in self.whole.jobs if self._is_replaced(job)] if self.whole else []

    def gpu_seconds(self) -> dict[str, int]:
        """By what the jobs did while they held GPUs. Each job counts with the GPUs that it asks for now."""
        spent = [(each.gpus, each.job.seconds_spent) for each in self.found if each.gpus]
        return {key: sum(gpus * seconds.get(key, 0) for gpus, seconds in spent) for key in goodput.HOLDING_GPUS}

    def gpus_at_work(self) -> int:
        return sum(queue.held_gpus(each.job) for each in self.found if each.gpus and each.job.status == "Running")

    def gpus_waited_for(self) -> int:
        return sum(queue.lacking_gpus(each.job) for each in self.found if each.gpus)

    def time_on_nodes(self, job: Job) -> dict[str, int]:
        spent = job.seconds_spent
        return {key: spent[key] for key in goodput.HOLDING_GPUS}

    def _is_in_scope(self, job: Job) -> bool:
        return self.namespace in ("", job.namespace) and self.sweep in ("", job.sweep)

    def _is_replaced(self, job: Job) -> bool:
        """By a rerun. One that has not ended may hold GPUs, so the list of all jobs still has it."""
        sweep = self._sweeps.get((job.namespace, job.sweep or ""))
        return sweep is not None and job not in sweep.trials and bool(self.sweep or job.completed)

    def _sorted(self, jobs: list[Stored]) -> list[Stored]:
        order = self._orders[self.sort.removeprefix("-")]
        return in_order(sorted(jobs, key=_ORDERS["name"]), order, descending=self.sort.startswith("-"))

    def _grouped(self) -> list[list[Stored]]:
        """A sweep stands where its first trial would."""
        groups: defaultdict[Key | str, list[Stored]] = defaultdict(list)
        for each in self.found:
            job = each.job
            groups[(job.namespace, job.sweep) if job.sweep and not self.sweep else job.uid].append(each)
        return list(groups.values())

    def _entry(self, jobs: list[Stored]) -> Entry:
        first = jobs[0].job
        if self.sweep or not first.sweep:
            return Entry(jobs)
        if self.sort == "age":  # they were made together
            jobs = sorted(jobs, key=_ORDERS["name"])
        whole = self._sweeps[first.namespace, first.sweep]
        words = tally(whole) + (f". The best is {text}" if (text := verdict(whole)) else "")
        return Entry(jobs[:TRIALS_SHOWN], first.sweep, words, len(jobs[TRIALS_SHOWN:]))


def _sweeps(everyone: list[Stored]) -> dict[Key, Sweep]:
    members: defaultdict[Key, list[Job]] = defaultdict(list)
    for job in (each.job for each in everyone):
        if job.sweep:
            members[job.namespace, job.sweep].append(job)
    return {key: Sweep(key[1], jobs) for key, jobs in members.items()}


def _cell(column: str, stored: Stored) -> object:
    return cell(stored.job, column)


def _matches(job: Job, words: list[str]) -> bool:
    if not words:
        return True
    values = {key.casefold(): value.casefold() for key, value in job.values.items()}
    pairs = (f"{key}={value}" for key, value in values.items())
    text = " ".join((job.name, job.namespace, job.status, job.message, job.sweep or "", *pairs)).casefold()
    parts = (word.partition("=") for word in words)
    # LR=1 means that value, and not 1e-3.
    return all(
        values[key] == value if value and key in values else f"{key}{sign}{value}" in text for key, sign, value in parts
    )
