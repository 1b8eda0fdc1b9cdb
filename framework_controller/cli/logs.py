"""`frameworkctl logs`."""

from typing import TYPE_CHECKING

import click

from framework_controller.cli import output
from framework_controller.cli.options import cluster_options, connect, name_argument
from framework_controller.errors import UserError

if TYPE_CHECKING:
    from framework_controller.client import Job


@click.command()
@name_argument
@click.option("--role", help="Every task of this role.")
@click.option("-i", "--index", type=click.IntRange(min=0), help="Only this task of the role.")
@click.option("--all", "all_tasks", is_flag=True, help="Every task.")
@click.option("-c", "--container", help="'*' is all.  [default: the main one]")
@click.option("-f", "--follow", is_flag=True, help="Go on, across retries, until the Framework completes.")
@click.option("-t", "--tail", type=click.IntRange(min=0), help="Only this many last lines of each log.")
@cluster_options
def logs(
    name: str,
    role: str | None,
    index: int | None,
    all_tasks: bool,
    container: str | None,
    follow: bool,
    tail: int | None,
) -> None:
    """Print the chief's log, or other tasks'.

    Of a failed task whose pod has gone, it prints the tail that the status keeps.
    """
    if all_tasks and role:
        raise click.UsageError("give --all or --role, not both")
    client = connect()
    several = all_tasks or container == "*" or (role is not None and index is None)
    if follow and (job := client.get(name)).message and not job.completed:
        output.note(f"{name} is {job.status}: {job.message}")
    silent, explained = True, set()
    for line in client.logs(name, role, index, all_tasks=all_tasks, container=container, follow=follow, tail=tail):
        silent = False
        if line.stored and line.task not in explained:
            explained.add(line.task)
            output.note(f"The pod of {line.task} has gone; this is the end of its log, from the status.")
        output.log_line(line, several)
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
    if job.status in ("Pending", "Queued", "Held", "Suspended"):
        raise UserError(
            f"there is no log yet: {job.name} is {job.status}"
            + (f": {job.message.rstrip('.')}" if job.message else "")
            + "; -f waits for it"
        )
    if job.completed and job.document["spec"].get("keepPods") != "All":
        raise UserError(f"the pods of {job.name} have gone; `keepPods: All` in its spec would keep their logs")
    output.note("Nothing was logged, or the pod was removed when its job ended.")
