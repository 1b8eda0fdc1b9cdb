"""The list of jobs."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from framework_controller.api import goodput
from framework_controller.client import Job, Sweep
from framework_controller.jobs import queue
from framework_controller.jobs.sweep import tally
from framework_controller.ui.mirror import Key, Mirror, Stored
from framework_controller.ui.views.view import GROUPS, View, group_of, naturally

PAGE_SIZE = 50
TRIALS_SHOWN = 6

# A job that has no such value comes last, in either direction.
_ORDERS: dict[str, Callable[[Stored], Any]] = {
    "name": lambda each: naturally(each.job.name),
    "namespace": lambda each: each.job.namespace,
    "state": lambda each: ([*GROUPS].index(group_of(each.job.status)), each.job.status),
    "step": lambda each: each.job.step,
    "goodput": lambda each: each.job.goodput,
    "gpus": lambda each: each.gpus,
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
    parts = ("heading", "summary", "states", "namespaces", "table")

    def __init__(self, mirror: Mirror, query: Mapping[str, str]) -> None:
        super().__init__(mirror, query)
        self.namespace, self.sweep, self.state = (query.get(key, "") for key in ("namespace", "sweep", "state"))
        self.title = f"Sweep {self.sweep}" if self.sweep else "Jobs"
        sort = query.get("sort", "")
        self.sort = sort if sort.removeprefix("-") in _ORDERS else "name" if self.sweep else "age"
        self.everyone = list(mirror.frameworks.items.values())
        self.namespaces = sorted({each.job.namespace for each in self.everyone} | {self.namespace} - {""})
        words = query.get("q", "").casefold().split()
        found = [each for each in self.everyone if self._is_in_scope(each.job) and _matches(each.job, words)]
        self.counts = {"": len(found)} | dict.fromkeys(GROUPS, 0) | Counter(group_of(each.job.status) for each in found)
        self.found = self._sorted([each for each in found if self.state in ("", group_of(each.job.status))])
        groups = self._grouped()
        self.pages = max(math.ceil(len(groups) / PAGE_SIZE), 1)
        page = query.get("page", "")[:9]
        self.page = min(max(int(page), 1), self.pages) if page.isdecimal() else 1
        self.entries = [self._entry(each) for each in groups[(self.page - 1) * PAGE_SIZE : self.page * PAGE_SIZE]]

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

    def _sorted(self, jobs: list[Stored]) -> list[Stored]:
        order = _ORDERS[self.sort.removeprefix("-")]
        valued = [(order(each), each) for each in sorted(jobs, key=_ORDERS["name"])]
        known = sorted(
            (pair for pair in valued if pair[0] is not None), key=lambda pair: pair[0], reverse="-" in self.sort
        )
        return [each for _, each in known] + [each for value, each in valued if value is None]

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
        whole = (
            each.job for each in self.everyone if (each.job.namespace, each.job.sweep) == (first.namespace, first.sweep)
        )
        return Entry(jobs[:TRIALS_SHOWN], first.sweep, tally(Sweep(first.sweep, whole)), len(jobs[TRIALS_SHOWN:]))


def _matches(job: Job, words: list[str]) -> bool:
    if not words:
        return True
    values = (f"{key}={value}" for key, value in job.values.items())
    text = " ".join((job.name, job.namespace, job.status, job.message, job.sweep or "", *values)).casefold()
    return all(word in text for word in words)
