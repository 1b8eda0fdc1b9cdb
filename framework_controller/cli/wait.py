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
    """Wait until a Framework succeeds; exit 1 if it cannot."""
    output.say(f"{name} is {connect().wait(name, target, timeout).status}")
