"""The jobs that one `submit --sweep` has made."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from framework_controller.agent import series
from framework_controller.api import codes, names
from framework_controller.jobs import layout
from framework_controller.jobs.job import Job, framework_of
from framework_controller.jobs.metrics import shown

T = TypeVar("T")


class Sweep:
    """A sweep at one moment. Its jobs are independent, and each is called a trial."""

    def __init__(self, name: str, jobs: Iterable[Job]) -> None:
        self.name = name
        self.jobs = sorted(jobs, key=lambda job: (str(job.created), len(job.name), job.name))
        """All that carry its label, oldest first."""
        latest = {_first_name(job): job for job in self.jobs}
        self.trials = [latest[each] for each in sorted(latest, key=lambda each: (len(each), each))]
        """One job for each combination of values. A rerun takes the place of the trial that it repeats."""
        submitted = (names.label(name, f"-{number + 1}") for number in range(max(map(_size, self.jobs), default=0)))
        self.missing = [each for each in submitted if each not in latest]
        """The names of the trials that are not there, since they were deleted or the submit was cut off."""

    @property
    def completed(self) -> bool:
        return all(job.completed for job in self.trials)

    @property
    def succeeded(self) -> bool:
        """All trials have completed, and at least one with success. The others were stopped."""
        return self.completed and not (self.missing or self.failed) and any(job.succeeded for job in self.trials)

    @property
    def failed(self) -> list[Job]:
        """The trials that have completed without success, and were not stopped."""
        return [job for job in self.trials if job.completed and job.code not in (0, *codes.STOPS)]

    @property
    def best(self) -> Job | None:
        """By the last value of the metric that `--best` names, so far. A trial that has failed does not count."""
        if not (aim := goal(self)):
            return None
        ranked = self.sorted_by("-" * (aim[0] == "max") + aim[1])
        failed = {job.uid for job in self.failed}
        return next((job for job in ranked if job.uid not in failed and cell(job, aim[1]) is not None), None)

    def sorted_by(self, column: str) -> list[Job]:
        """The trials by a variable, a metric, name, status or duration. A - before it puts the greatest first.

        It raises ValueError for any other column.
        """
        known = ["name", *variables(self), *metric_names(self), "status", "duration"]
        name = column.removeprefix("-")
        if not (found := name if name in known else next((each for each in known if each.lower() == name.lower()), "")):
            raise ValueError(f"the sweep {self.name} has no column {name[:70]}; it has {', '.join(known)}")
        return in_order(self.trials, lambda job: cell(job, found), descending=column != name)

    def __repr__(self) -> str:
        return f"<Sweep {self.name}: {tally(self)}>"

    def __str__(self) -> str:
        return layout.unstyled([f"{self.name}: {tally(self)}", *layout.table(*rows(self, {}))])

    def _repr_html_(self) -> str:
        return layout.html({"Sweep": self.name, "Trials": tally(self)}, *rows(self, {}))


def tally(sweep: Sweep) -> str:
    """Such as "5 Succeeded, 1 Failed"."""
    words = [job.status for job in sweep.trials] + ["Missing"] * len(sweep.missing)
    return ", ".join(f"{words.count(word)} {word}" for word in sorted(set(words), key=lambda w: (-words.count(w), w)))


def gap(sweep: Sweep) -> str | None:
    """Why it cannot succeed, if trials are missing."""
    if not (missing := sweep.missing):
        return None
    named = ", ".join(missing[:3]) + f" and {len(missing) - 3} more" * (len(missing) > 3)
    return f"the sweep {sweep.name} is not whole: it lacks {named}, which its submit has not made or someone deleted"


def variables(sweep: Sweep) -> list[str]:
    return list(dict.fromkeys(key for job in sweep.trials for key in job.values))


def metric_names(sweep: Sweep) -> list[str]:
    """That which decides comes first."""
    asked = dict.fromkeys(name for job in sweep.trials for name in framework_of(job).spec.metrics or ())
    aim = goal(sweep)
    return sorted(asked, key=lambda name: not (aim and name == aim[1]))


def goal(sweep: Sweep) -> tuple[str, str] | None:
    """Either min or max, and the metric."""
    for framework in map(framework_of, sweep.trials):
        direction, _, name = framework.metadata.annotations.get(names.BEST_ANNOTATION, "").partition(":")
        if direction in ("min", "max") and name in (framework.spec.metrics or ()):
            return direction, name
    return None


def verdict(sweep: Sweep) -> str:
    """Such as "lr-2 (LR=0.1), with the least eval_loss, 0.41". Empty if no trial is the best."""
    if not ((best := sweep.best) and (aim := goal(sweep))):
        return ""
    values = " ".join(f"{key}={value}" for key, value in best.values.items())
    figure = f"{'least' if aim[0] == 'min' else 'greatest'} {aim[1]}{' so far' * (not sweep.completed)}"
    return f"{best.name} ({values}), with the {figure}, {shown(best.metrics[aim[1]].last)}"


def cell(job: Job, column: str) -> tuple[float, int, str] | None:
    """What it is sorted by. Numbers come before other text, and a figure that is not finite is none."""
    framework = framework_of(job)
    if column in (framework.spec.metrics or ()):
        figure = framework.status and (framework.status.metrics or {}).get(column)
        return (figure.last, 0, "") if figure and not isinstance(figure.last, str) else None
    text = job.values.get(column) or {"name": job.name, "status": job.status, "duration": job.duration_sec}.get(column)
    if text is None:
        return None
    value = series.number(str(text))
    return (
        (math.inf, len(job.name) * (column == "name"), str(text))
        if value is None or math.isnan(value)
        else (value, 0, "")
    )


def in_order(items: Iterable[T], key: Callable[[T], Any], descending: bool) -> list[T]:
    """Those that have no such value come last, in either direction."""
    valued = [(key(each), each) for each in items]
    known = sorted((pair for pair in valued if pair[0] is not None), key=lambda pair: pair[0], reverse=descending)
    return [each for _, each in known] + [each for value, each in valued if value is None]


def rows(sweep: Sweep, results: Mapping[str, str], order: str | None = None) -> tuple[list[str], list[list[str]]]:
    """A header, and a row for each trial. `results` are by name, and stand in for a plain success's message."""
    keys, figures, best = variables(sweep), metric_names(sweep), sweep.best
    return ["NAME", *keys, *figures, "STATUS", "DURATION", "RESULT"], [
        [
            job.name + " *" * (job is best),
            *(job.values.get(key, "-") for key in keys),
            *(shown(metrics[name].last if name in metrics else None) for name in figures),
            job.status,
            layout.length(job.duration_sec),
            results.get(job.name, "")
            if job.succeeded and not job.failed_tasks
            else job.message * (job.status != "Stopped"),
        ]
        for job in (sweep.sorted_by(order) if order else sweep.trials)
        for metrics in [job.metrics]
    ]


def _size(job: Job) -> int:
    text = framework_of(job).metadata.annotations.get(names.SWEEP_SIZE_ANNOTATION, "")
    return int(text) if re.fullmatch("[0-9]{1,3}", text) else 0


def _first_name(job: Job) -> str:
    """A rerun with other values is a trial of its own, and so does not have this annotation."""
    return framework_of(job).metadata.annotations.get(names.TRIAL_ANNOTATION, job.name)
