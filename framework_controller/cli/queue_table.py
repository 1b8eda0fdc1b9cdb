"""The table of `frameworkctl queue`."""

import click

from framework_controller.cli import output
from framework_controller.cli.survey import Survey
from framework_controller.jobs import layout, queue

_HEADER = ("ORDER", "QUEUE", "NAMESPACE", "NAME", "STATUS", "GPUS", "HELD", "WAIT", "START", "WHY")


def show(survey: Survey, only: str | None) -> None:
    jobs = survey.jobs()
    if entries := queue.entries(jobs, only, survey.sees_all_frameworks):
        click.echo("\n".join(layout.table(_HEADER, [_row(each) for each in entries])))
    else:
        whose = "gang" if survey.sees_all_frameworks else "gang that you can see"
        output.note(f"No {whose} runs or waits" + (f" in the queue {only}." if only else "."))


def _row(entry: queue.QueueEntry) -> tuple[object, ...]:
    job, order = entry.job, f"{'~' * (not entry.is_exact)}{entry.position or '-'}"
    start = f"in {layout.at_most(job.estimated_start)}" if job.estimated_start else "-"
    wait = layout.length(entry.waited_sec)
    return order, entry.queue, job.namespace, job.name, job.status, job.gpus, entry.held_gpus, wait, start, job.message
