"""`frameworkctl nodes`."""

from typing import TYPE_CHECKING

import click

from framework_controller.cli.options import cluster_options, connect

if TYPE_CHECKING:
    from framework_controller.api.node_record import Mark


@click.group(invoke_without_command=True)
@cluster_options
@click.pass_context
def nodes(context: click.Context) -> None:
    """Show each node's health, what jobs have met there in the last day, and why it is avoided."""
    if context.invoked_subcommand:
        return
    import time

    from framework_controller.cli import output, survey
    from framework_controller.jobs import layout
    from framework_controller.occupancy import assessed

    found, now = survey.Survey(connect()), time.time()
    listed, record = found.all_nodes(), found.node_record
    if not found.sees_record:
        output.note("You may not read the nodes' record, so only the known health signals are shown.")
    rows = [
        (node.name, node.state, node.size, _summary(record.marks_of(node.name, now)), node.why)
        for node in assessed(listed, record, found.inventory, now)
    ]
    click.echo("\n".join(layout.table(("NODE", "STATE", "GPUS", "RECORD", "WHY"), rows)))


@nodes.command()
@click.argument("node")
@cluster_options
def clear(node: str) -> None:
    """Forget the record of a NODE that has been repaired, so that jobs use it again."""
    import json
    from datetime import UTC, datetime

    from framework_controller.access.session import any_object
    from framework_controller.api import node_record
    from framework_controller.cli import survey
    from framework_controller.errors import UserError
    from framework_controller.occupancy import assessed

    found, now = survey.Survey(client := connect()), datetime.now(UTC)
    listed, record = found.all_nodes(), found.node_record
    if not (own := [each for each in listed if each.metadata.name == node]):
        raise UserError(f"there is no node {node}")
    if not found.sees_record:
        raise UserError(
            f"only an admin who may edit the ConfigMap {node_record.NAMESPACE}/{node_record.NAME} can clear a node"
        )
    if marks := record.marks_of(node, now.timestamp()):
        moment = max(now.timestamp(), marks[-1].time.timestamp())  # this machine's clock may be behind
        patch = {"data": {node_record.cleared_key(node): json.dumps(datetime.fromtimestamp(moment, UTC).isoformat())}}
        with any_object(client) as api:
            api.request("PATCH", node_record.PATH, patch, headers={"Content-Type": "application/merge-patch+json"})
    click.echo(f"The record of {node} is {'cleared' if marks else 'empty'}.")
    record.marks.clear()
    if why := assessed(own, record, found.inventory, now.timestamp())[0].why:
        click.echo(f"It stays unused, since {why}. That is the cluster's to clear.")


def _summary(marks: "list[Mark]") -> str:
    from framework_controller.api.names import some
    from framework_controller.jobs import layout

    latest = (
        f"{each.kind} in {each.namespace}/{each.job} {layout.duration(each.time, None)} ago" for each in marks[::-1]
    )
    return some(latest, 2) or "-"
