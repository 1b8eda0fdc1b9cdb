"""The jobs that one `submit --sweep` has made."""

import re
from collections.abc import Iterable, Mapping

from framework_controller.api import names
from framework_controller.jobs import layout
from framework_controller.jobs.job import Job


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
        return not self.missing and all(job.succeeded for job in self.trials)

    @property
    def failed(self) -> list[Job]:
        """The trials that have completed without success."""
        return [job for job in self.trials if job.completed and not job.succeeded]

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


def rows(sweep: Sweep, results: Mapping[str, str]) -> tuple[list[str], list[list[str]]]:
    """A header, and a row for each trial. `results` are by name, and stand in for a plain success's message."""
    keys = list(dict.fromkeys(key for job in sweep.trials for key in job.values))
    return ["NAME", *keys, "STATUS", "DURATION", "RESULT"], [
        [
            job.name,
            *(job.values.get(key, "-") for key in keys),
            job.status,
            layout.duration(job.created, job.ended),
            results.get(job.name, "") if job.succeeded and not job.failed_tasks else job.message,
        ]
        for job in sweep.trials
    ]


def _size(job: Job) -> int:
    text = str(job.document["metadata"].get("annotations", {}).get(names.SWEEP_SIZE_ANNOTATION, ""))
    return int(text) if re.fullmatch("[0-9]{1,3}", text) else 0


def _first_name(job: Job) -> str:
    """A rerun with other values is a trial of its own, and so does not have this annotation."""
    return str(job.document["metadata"].get("annotations", {}).get(names.TRIAL_ANNOTATION, job.name))
