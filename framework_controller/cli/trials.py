"""Show and follow a sweep."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import click

from framework_controller.access.session import attended
from framework_controller.agent import bars
from framework_controller.cli import output
from framework_controller.client import FrameworkClient, FrameworkError, Job, Sweep
from framework_controller.jobs import layout
from framework_controller.jobs.description import absence
from framework_controller.jobs.sweep import gap, rows, tally, verdict

_READERS = 16
_TAIL = 20
_LONGEST_RESULT = 100


class Describer:
    """Without figures, a trial's result is its chief's last line that is no bar. It is read once, after success."""

    def __init__(self, client: FrameworkClient, order: str | None = None) -> None:
        self._client, self._order = client, order
        self._results: dict[str, str] = {}  # by UID

    def __call__(self, sweep: Sweep) -> list[str]:
        unread = [job for job in sweep.trials if job.succeeded and not job.metrics and job.uid not in self._results]
        with ThreadPoolExecutor(_READERS) as pool:
            self._results |= zip((job.uid for job in unread), pool.map(self._last_line, unread), strict=True)
        results = {job.name: self._results.get(job.uid, "") for job in sweep.trials}
        summary = [f"Sweep:     {sweep.name}", f"Namespace: {self._client.namespace}", f"Trials:    {tally(sweep)}"]
        summary += [f"Best:      {layout.plain(text)}" for text in [verdict(sweep)] if text]
        away = absence(attended(self._client, job) for job in sweep.trials)
        return layout.paragraphs([summary, [away] if away else [], layout.table(*rows(sweep, results, self._order))])

    def _last_line(self, job: Job) -> str:
        with contextlib.suppress(FrameworkError):
            lines = [layout.last_state(line.text).strip() for line in self._client.logs(job.name, tail=_TAIL)]
            return next((each for each in reversed(lines) if each and not bars.parse(each)), "")[:_LONGEST_RESULT]
        return ""


def follow(client: FrameworkClient, name: str) -> None:
    told: dict[str, str] = {}
    try:
        for sweep in client.watch_sweep(name):
            for job in sweep.trials:
                if told.get(job.name) != job.status and job.status not in ("Pending", "Held", "Ending"):
                    output.say(f"{job.name} ({' '.join(f'{k}={v}' for k, v in job.values.items())}) is {job.status}")
                    told[job.name] = job.status
    except KeyboardInterrupt:
        output.note(f"The sweep runs on; `frameworkctl stop {name} -n {client.namespace}` ends it.")
        raise
    click.echo("\n".join(["", *Describer(client)(sweep)]))
    require_success(sweep)


def require_success(sweep: Sweep) -> None:
    if failed := sweep.failed:
        named = ", ".join(job.name for job in failed[:10]) + " and more" * (len(failed) > 10)
        hint = f"`frameworkctl why {sweep.name} -n {failed[0].namespace}` tells why"
        raise FrameworkError(f"{len(failed)} of {len(sweep.trials)} trials did not succeed: {named}; {hint}")
    if problem := gap(sweep):
        raise FrameworkError(problem)
    if not sweep.succeeded:
        raise FrameworkError(f"every trial of {sweep.name} was stopped")
