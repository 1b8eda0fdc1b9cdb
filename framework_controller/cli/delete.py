"""`frameworkctl delete`."""

import contextlib

import click

from framework_controller.cli import output
from framework_controller.cli.options import cluster_options, connect, names_argument, timeout_option


@click.command()
@names_argument
@click.option("--wait/--no-wait", default=True, help="Wait for the pods to go, and clear their claims.  [default: yes]")
@timeout_option
@cluster_options
def delete(names: tuple[str, ...], wait: bool, timeout: float | None) -> None:
    """Delete Frameworks or whole sweeps, with their pods and logs."""
    from framework_controller.cli.launching import Printer
    from framework_controller.client import NotFound, Sweep
    from framework_controller.submission import deleting, lookup

    client = connect()
    found, missing = [], []
    for name in names:
        try:
            found.append(lookup.either(client, name))
        except NotFound as error:
            missing.append(str(error))
    jobs = list(
        {job.name: job for each in found for job in (each.jobs if isinstance(each, Sweep) else [each])}.values()
    )
    for job in reversed(jobs):  # so that no trial that waits for its turn starts in the meantime
        with contextlib.suppress(NotFound):
            deleting.begin(client, job)
    if wait and jobs:
        click.echo("Waiting for the pods to go")
        deleting.finish(client, jobs, timeout, Printer())
    for job in jobs:
        output.say(f"{job.name} is {'deleted' if wait else 'being deleted'}")
    if missing:
        raise NotFound("; ".join(missing))
