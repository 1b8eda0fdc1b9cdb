"""`frameworkctl delete`."""

import contextlib

import click

from framework_controller.cli import output
from framework_controller.cli.options import cluster_options, connect, names_argument, timeout_option


@click.command()
@names_argument
@click.option("--wait/--no-wait", default=True, help="Return only once the pods are gone.  [default: yes]")
@timeout_option
@cluster_options
def delete(names: tuple[str, ...], wait: bool, timeout: float | None) -> None:
    """Delete Frameworks, with their pods and logs."""
    from framework_controller.client import NotFound

    client = connect()
    for name in dict.fromkeys(names):  # a misspelt name deletes none
        client.get(name)
    for name in dict.fromkeys(names):
        client.delete(name, wait=False)
    if wait:
        click.echo("Waiting for the pods to go")
    for name in dict.fromkeys(names):
        with contextlib.suppress(NotFound):
            client.delete(name, wait=wait, timeout=timeout)
        output.say(f"{name} is {'deleted' if wait else 'being deleted'}")
