"""`frameworkctl shell`."""

import contextlib
from typing import TYPE_CHECKING, Any

import click

from framework_controller.access.tether import VARIABLE
from framework_controller.cli import output
from framework_controller.cli.entering import SHELL
from framework_controller.cli.options import cluster_options, connect
from framework_controller.cli.submit import OF_A_POD, given_options

if TYPE_CHECKING:
    from framework_controller.client import FrameworkClient, Job

# The job lasts only while somebody is in it, so its GPUs are freed also if this program is killed.
# A process shows no variables in the moment of an exec, so one look proves nothing.
_WHILE_ENTERED = f"""\
left=60; trap exit TERM; trap left=0 USR1
is_entered() {{ [ -n "$(grep -ls {VARIABLE}= /proc/[0-9]*/environ)" ]; }}
while [ $((left -= 1)) -gt 0 ]; do sleep 1 & wait; done
misses=0; while [ $misses -lt 3 ]; do sleep 1 & wait; is_entered && misses=0 || misses=$((misses + 1)); done
"""
_ENTER = ("sh", "-c", 'kill -s USR1 1; exec "$@"', "sh")


def _with_options(command: Any) -> Any:
    for option in reversed(OF_A_POD):
        command = option(command)
    return command


@click.command(context_settings={"allow_interspersed_args": False})
@_with_options
@click.option("--no-code", is_flag=True, help="Ship no folder.  [default: the project's, or else this one]")
@cluster_options
@click.argument("command", metavar="[-- COMMAND]", nargs=-1, type=click.UNPROCESSED)
def shell(command: tuple[str, ...], no_code: bool, **flags: Any) -> None:
    """Open a shell in a new pod, with your folder in it. Its GPUs are freed when you leave."""
    from framework_controller.access import remote
    from framework_controller.cli import launching, terminal
    from framework_controller.client import NotFound
    from framework_controller.submission import launch, submitting
    from framework_controller.submission.request import Request
    from framework_controller.submission.targets import choose, words_of

    def for_a_shell(wish: Request) -> Request:
        """A project's defaults may be those of its training."""
        own = {key: getattr(wish, key) for key in (*flags, "command") if hasattr(wish, key)}
        name = flags["name"] or f"shell-{wish.name.rpartition('-')[2]}"
        return Request(
            **own | {"name": name} | ({"code": None, "code_claim": None} if no_code else {"code": wish.code or "."})
        )

    client, keeper = connect(), ("sh", "-c", _WHILE_ENTERED)
    with (
        launching.printer() as listener,
        submitting.prepared(client, "job", keeper, given_options(flags), listener, adjust=for_a_shell) as ready,
    ):
        job = launch.launch_temporary(client, ready, listener)
    try:
        (target,) = choose(_started(client, job.name), None, None, False, None)
        with remote.opened(client) as pods:
            raise SystemExit(terminal.run(pods, target, [*_ENTER, *(words_of(command) if command else SHELL)]))
    finally:
        with contextlib.suppress(NotFound):
            client.delete(job.name)
        output.note(f"Deleted {job.name}")


def _started(client: "FrameworkClient", name: str) -> "Job":
    said = ""
    for job in client.watch(name):
        if any(task.status == "Running" for task in job.tasks):
            break
        if job.document.get("status") and said != (said := f"{name} is {job.status}: {job.message}".removesuffix(": ")):
            output.note(said)
    return job
