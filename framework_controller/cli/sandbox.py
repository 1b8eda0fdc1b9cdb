"""`frameworkctl sandbox`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from framework_controller.errors import UserError
from framework_controller.sandbox import preflight

if TYPE_CHECKING:
    from framework_controller.sandbox.cluster import Sandbox

DEFAULT_NODES = 2

_MOST_DEVICES = 128  # of a ResourceSlice


def default_sandbox() -> "Sandbox":
    preflight.check(nodes=0)
    from framework_controller.sandbox.cluster import Sandbox
    from framework_controller.sandbox.layout import Layout

    return Sandbox(Layout.default(), progress=lambda line: click.echo(line, err=True))


@click.group()
def sandbox() -> None:
    """A real, throw-away Kubernetes cluster on this machine."""


@sandbox.command()
@click.option(
    "--nodes",
    type=click.IntRange(0, preflight.MAX_NODES),
    default=DEFAULT_NODES,
    show_default=True,
    help="With 0 it needs no root, and runs no pods.",
)
@click.option("--gpus", type=click.IntRange(min=0), default=0, help="Pretend GPUs on each node.")
@click.option("--claims", is_flag=True, help="Offer them as devices that pods claim, through a driver on each node.")
@click.option("--racks", type=click.IntRange(min=0), default=0, help="Share the nodes out among so many racks.")
@click.option(
    "--kubernetes-version",
    type=click.Choice(list(preflight.KUBERNETES_VERSIONS)),
    default=preflight.NEWEST_KUBERNETES,
    show_default=True,
)
def up(nodes: int, gpus: int, claims: bool, racks: int, kubernetes_version: str) -> None:
    """Start the sandbox, with the controller running in it."""
    if gpus and not nodes:
        raise click.UsageError("--gpus needs at least one node")
    if racks > nodes:
        raise click.UsageError(f"{racks} racks need at least as many --nodes")
    if claims and not (0 < gpus <= _MOST_DEVICES and kubernetes_version >= "1.34"):
        raise click.UsageError(f"--claims needs Kubernetes 1.34, and --gpus from 1 to {_MOST_DEVICES}")
    cluster = default_sandbox()
    cluster.up(nodes, gpus, kubernetes=kubernetes_version, claims=claims, racks=racks)
    cluster.detach()
    _describe(cluster)


@sandbox.command()
def down() -> None:
    """End the sandbox and everything in it."""
    cluster = default_sandbox()
    was_up = cluster.is_up
    cluster.down()
    click.echo("The sandbox is down." if was_up else f"No sandbox was up in {cluster.layout.root}.")


@sandbox.command()
def status() -> None:
    """Say whether the sandbox is up; exit 1 if it is not."""
    _describe(_running_sandbox())


@sandbox.command()
@click.argument("archive", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def load(archive: Path) -> None:
    """Put an image on every node, from an OCI or `docker save` ARCHIVE."""
    cluster = _running_sandbox()
    if not cluster.blueprint.nodes:
        raise UserError("this sandbox has no nodes")
    cluster.load_image(archive)
    click.echo(f"Loaded {archive}.")


@sandbox.command("break")
@click.argument("node")
@click.option(
    "--how",
    type=click.Choice(["power", "network"], case_sensitive=False),
    default="power",
    show_default=True,
    help="power ends all of its processes at once. network cuts it off, and they run on.",
)
def break_node(node: str, how: str) -> None:
    """Lose a NODE, as a real cluster does."""
    _running_sandbox().break_node(node, how)
    click.echo(f"{node} has lost its {how}. `frameworkctl sandbox mend {node}` brings it back.")


@sandbox.command()
@click.argument("node")
def mend(node: str) -> None:
    """Bring a broken NODE back, and wait until it is ready."""
    _running_sandbox().mend_node(node)
    click.echo(f"{node} is ready.")


@sandbox.command()
@click.argument("image")
def fetch(image: str) -> None:
    """Fetch the content of a large IMAGE of the sandbox's own, such as pytorch."""
    preflight.check(nodes=0)
    from framework_controller.sandbox import images, tools

    known = images.OF_ENVIRONMENTS
    if (name := known.get(image.removesuffix(":latest"), image)) not in known.values():
        raise UserError(f"the sandbox fetches only these images: {', '.join(known.values())}")
    tools.environment(name, lambda line: click.echo(line, err=True))
    click.echo(f"The image localhost/sandbox/{name} is ready.")


def _running_sandbox() -> "Sandbox":
    cluster = default_sandbox()
    if not cluster.is_up:
        failure = cluster.layout.failure
        why = f" The last one failed: {failure.read_text()}" if failure.exists() else ""
        raise UserError(f"no sandbox is up in {cluster.layout.root}; `frameworkctl sandbox up` starts one.{why}")
    if not cluster.layout.kubeconfig.exists():
        raise UserError("the sandbox is still starting")
    return cluster


def _describe(cluster: "Sandbox") -> None:
    blueprint, layout = cluster.blueprint, cluster.layout
    gpus = f", each with {blueprint.gpus} pretend GPUs" if blueprint.gpus else ""
    ready = f"{len(cluster.ready_nodes())} of {blueprint.nodes} nodes ready{gpus}{' to claim' * blueprint.claims}"
    ready += f", in {blueprint.racks} racks" if blueprint.racks > 1 else ""
    click.echo(f"The sandbox is up: Kubernetes {blueprint.kubernetes}, {ready}.")
    click.echo(f"  logs:    {layout.logs}")
    if blueprint.nodes:
        click.echo(f"  shared:  {layout.shared}")
    click.echo(f"  kubectl: your own, or {cluster.kubectl}")
    click.echo(f"export KUBECONFIG={shlex.quote(str(layout.kubeconfig))}")
