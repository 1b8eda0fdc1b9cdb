"""`frameworkctl wait`."""

import click

from framework_controller.cli import output
from framework_controller.cli.options import cluster_options, connect, name_argument, timeout_option

_TARGETS = ("Succeeded", "Failed", "Completed", "Running", "Ready", "Admitted", "Suspended", "Stalled")


@click.command()
@name_argument
@click.option(
    "--for",
    "target",
    type=click.Choice(_TARGETS, case_sensitive=False),
    default="Succeeded",
    metavar="STATE",
    help=f"One of {', '.join(_TARGETS)}.  [default: Succeeded]",
)
@timeout_option
@cluster_options
def wait(name: str, target: str, timeout: float | None) -> None:
    """Wait until a Framework, or every trial of a sweep, succeeds; exit 1 if it cannot."""
    from framework_controller.cli import trials
    from framework_controller.jobs.sweep import Sweep, tally
    from framework_controller.submission import lookup

    client = connect()
    found = lookup.either(client, name)
    output.mind_absence(found.trials if isinstance(found, Sweep) else [found])
    if not isinstance(found, Sweep):
        job = client.wait(name, target, timeout)
        output.say(f"{name} is {job.message if job.succeeded and job.failed_tasks else job.status}")
        return
    if target not in ("Succeeded", "Completed"):
        raise click.UsageError(f"{name} is a sweep, so --for must be Succeeded or Completed")
    sweep = client.wait_sweep(name, timeout)
    output.say(f"{name} has completed: {tally(sweep)}")
    if target == "Succeeded":
        trials.require_success(sweep)
