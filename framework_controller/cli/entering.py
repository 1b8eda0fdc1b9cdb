"""`frameworkctl exec`, `cp` and `port-forward`."""

import re
import threading
from pathlib import Path
from typing import TYPE_CHECKING

import click

from framework_controller.cli import output
from framework_controller.cli.options import Command, cluster_options, connect, name_argument

if TYPE_CHECKING:
    from framework_controller.access.remote import Target
    from framework_controller.client import Job

_IN_A_JOB = re.compile(r"([a-z0-9][-a-z0-9]*):(.*)", re.DOTALL)
SHELL = ("sh", "-c", "command -v bash >/dev/null && exec bash; exec sh")


def _task_options(command: Command) -> Command:
    command = click.option("-i", "--index", type=click.IntRange(min=0), help="The task of the role.  [default: 0]")(
        command
    )
    return click.option("--role", help="[default: the chief's]")(command)


_all_option = click.option("--all", "all_tasks", is_flag=True, help="Every task that runs, or every one of --role.")
_container_option = click.option("-c", "--container", help="[default: the main one]")


@click.command("exec")
@name_argument
@_task_options
@_all_option
@_container_option
@cluster_options
@click.argument("command", metavar="[-- COMMAND]", nargs=-1, type=click.UNPROCESSED)
def execute(
    name: str, role: str | None, index: int | None, all_tasks: bool, container: str | None, command: tuple[str, ...]
) -> None:
    """Open a shell in a task, or run a command there and exit with its code.

    COMMAND as one argument with spaces is run by `sh -c`.
    """
    from framework_controller.access import remote
    from framework_controller.cli import terminal
    from framework_controller.submission import lookup
    from framework_controller.submission.targets import choose, words_of

    if all_tasks and not command:
        raise click.UsageError("--all needs a command, as in `exec NAME --all -- nvidia-smi`")
    client = connect()
    job = lookup.one_job(client, name)
    targets = choose(job, role, index, all_tasks, container)
    with remote.opened(client) as pods:
        if all_tasks:
            _mention_left_out(job, role, targets)
            raise SystemExit(terminal.run_on_all(pods, targets, words_of(command)))
        raise SystemExit(terminal.run(pods, targets[0], words_of(command) if command else SHELL))


@click.command("cp")
@click.argument("source")
@click.argument("destination")
@_task_options
@_all_option
@_container_option
@cluster_options
def copy(
    source: str, destination: str, role: str | None, index: int | None, all_tasks: bool, container: str | None
) -> None:
    """Copy a file or folder to or from a running task, or a finished job's claims.

    One side is NAME:PATH, where a relative path starts at the task's working directory. The image needs tar.
    """
    from framework_controller.access import copying
    from framework_controller.cli import launching
    from framework_controller.submission import lookup, targets

    out_of, into = (None if Path(each).drive else _IN_A_JOB.fullmatch(each) for each in (source, destination))
    if not (side := out_of or into) or (out_of and into):
        raise click.UsageError("exactly one side must be NAME:PATH; write a local path that has a colon as ./PATH")
    client = connect()
    job, choice = lookup.one_job(client, side[1]), (role, index, all_tasks, container)
    with targets.for_copying(client, job, side[2], choice, launching.Printer()) as (pods, chosen, path):
        if is_of_each := all_tasks and not (job.completed or job.status == "Suspended"):
            _mention_left_out(job, role, chosen)
        for target in chosen:
            if into:
                copying.upload(pods, target, Path(source), path)
                continue
            local = Path(destination, target.name) if is_of_each else Path(destination)
            if is_of_each or destination.endswith("/"):
                copying.make_folder(local)
            copying.download(pods, target, path, local, output.warn)


@click.command("port-forward")
@name_argument
@click.argument("ports", metavar="[[LOCAL:]PORT]...", nargs=-1)
@_task_options
@cluster_options
def port_forward(name: str, ports: tuple[str, ...], role: str | None, index: int | None) -> None:
    """Reach a task's port from this machine, or with no port the job's TensorBoard.

    It goes on across retries, until Ctrl-C. With :PORT, any free local port is taken.
    """
    from framework_controller.access import remote
    from framework_controller.cli import launching
    from framework_controller.submission import forwarding, lookup

    pairs, client = [_ports(each) for each in ports] or [(None, None)], connect()
    job = lookup.one_job(client, name)
    with remote.opened(client) as pods:
        for pair in pairs:
            local = forwarding.listen(client, pods, job, pair, (role, index), launching.Printer())
            output.say(f"http://127.0.0.1:{local} leads to {f'port {pair[1]}' if pair[1] else 'TensorBoard'} of {name}")
        output.note("Ctrl-C ends it.")
        threading.Event().wait()


def _ports(text: str) -> tuple[int | None, int | None]:
    found = re.fullmatch("(?:([0-9]{0,5}):)?([1-9][0-9]{0,4})", text)
    if not found or max(int(found[1] or 0), int(found[2])) > 65535:
        raise click.UsageError(f"{text!r} must be PORT, LOCAL:PORT or :PORT, with ports up to 65535")
    return None if found[1] is None else int(found[1] or 0), int(found[2])


def _mention_left_out(job: "Job", role: str | None, chosen: "list[Target]") -> None:
    if left_out := sum(role in (None, task.role) for task in job.tasks) - len(chosen):
        output.warn(f"tasks that do not run are left out: {left_out}")
