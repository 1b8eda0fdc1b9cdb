"""`frameworkctl logs`."""

import functools
import re
from typing import TYPE_CHECKING

import click

from framework_controller.cli import output
from framework_controller.cli.options import cluster_options, complete_name, connect
from framework_controller.errors import UserError

if TYPE_CHECKING:
    from framework_controller.client import Job

_KEPT = "once pods have gone, only the ends of the chief's and the culprit's are kept, unless the job has --logs CLAIM"


@click.command()
@click.argument("name", metavar="NAME", required=False, shell_complete=complete_name)
@click.option("--role", help="Every task of this role.")
@click.option("-i", "--index", type=click.IntRange(min=0), help="Only this task of the role.")
@click.option("--all", "all_tasks", is_flag=True, help="Every task.")
@click.option("-c", "--container", help="'*' is all.  [default: the main one]")
@click.option("-f", "--follow", is_flag=True, help="Go on, across retries, until the Framework completes.")
@click.option("-t", "--tail", type=click.IntRange(min=0), help="Only this many last lines of each log.")
@click.option(
    "-p",
    "--previous",
    is_flag=False,
    flag_value="1",
    metavar="[N]",
    help="The run or attempt before this one, or the Nth before it. The default task is then its culprit.",
)
@click.option("--run", metavar="A.R", help="The run of that attempt and restart in place, such as 2.0.")
@click.option("--retry", type=click.IntRange(min=0), metavar="N", help="Of a task that was retried alone, from 0.")
@cluster_options
def logs(
    name: str | None,
    role: str | None,
    index: int | None,
    all_tasks: bool,
    container: str | None,
    follow: bool,
    tail: int | None,
    previous: str | None,
    run: str | None,
    retry: int | None,
) -> None:
    """Print the chief's log, or other tasks'.

    Once a pod has gone, it reads the job's claim for logs, or else the end that the Framework keeps.
    """
    if name is None and previous not in (None, "1"):  # as in `logs --previous NAME`
        name, previous = previous, "1"
    if name is None:
        raise click.UsageError("Missing argument 'NAME'.")
    if previous is not None and not re.fullmatch("[1-9][0-9]{0,8}", previous):
        raise click.UsageError(f"--previous {previous!r} must be a number from 1")
    if all_tasks and role:
        raise click.UsageError("give --all or --role, not both")
    from framework_controller.submission import lookup

    client = connect()
    job = lookup.one_job(client, name)
    several = all_tasks or container == "*" or (role is not None and index is None)
    if follow and job.message and not job.completed:
        output.note(f"{name} is {job.status}: {job.message}")
    silent, explained = True, set()
    back = int(previous or 0)
    read = functools.partial(client.logs, all_tasks=all_tasks, container=container, follow=follow, tail=tail)
    printer = output.LogPrinter(with_prefix=several)
    for line in read(name, role, index, previous=back, run=run, retry=retry):
        silent = False
        if line.stored and line.task not in explained:
            explained.add(line.task)
            output.note(f"The pod of {line.task} has gone; this is the end of its log, as it was kept.")
        printer.show(line)
    if silent and tail != 0 and (back or run or retry is not None):
        raise UserError(f"no such log is left; {_KEPT}")
    if silent and tail != 0:
        _explain_silence(client.get(name), container)


def _explain_silence(job: "Job", container: str | None) -> None:
    roles = job.document["spec"].get("taskRoles") or ()
    pods = [role["task"]["pod"].get("spec") or {} for role in roles]
    known = {
        each.get("name") for pod in pods for key in ("containers", "initContainers") for each in pod.get(key) or ()
    }
    if container not in (None, "*", "frameworkbarrier", *known):
        raise UserError(f"{job.name} has no container {container}; it has {', '.join(sorted(map(str, known)))}")
    if job.status in ("Pending", "Queued", "Waiting", "Held", "Suspended"):
        raise UserError(
            f"there is no log yet: {job.name} is {job.status}"
            + (f": {job.message.rstrip('.')}" if job.message else "")
            + "; -f waits for it"
        )
    if job.completed and job.document["spec"].get("keepPods") != "All" and not job.log_claim:
        raise UserError(f"the pods of {job.name} have gone, and no such log is left; {_KEPT}")
    output.note("Nothing was logged, or the pod was removed when its job ended.")
