"""`frameworkctl run`."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from framework_controller.cli import manifest
from framework_controller.cli.sandbox import DEFAULT_NODES, default_sandbox
from framework_controller.errors import UserError
from framework_controller.kube.location import locate

if TYPE_CHECKING:
    from framework_controller.kube.blocking import Client


@click.command()
@click.argument("file", type=click.Path(allow_dash=True, path_type=Path))
@click.option(
    "--sandbox", "in_sandbox", is_flag=True, help="Run in the sandbox: the one that is up, or one just for this run."
)
@click.option("-n", "--namespace", help="For objects that name none.  [default: the context's]")
@click.option("--kubeconfig", help="[default: $KUBECONFIG, then ~/.kube/config]")
@click.option("--context", help="The kubeconfig's context to use.")
def run(file: Path, in_sandbox: bool, namespace: str | None, kubeconfig: str | None, context: str | None) -> None:
    """Apply FILE, and follow its Framework to the end.

    Shows its progress and every pod's log. Exits 0 only if it succeeds.
    """
    if in_sandbox and (kubeconfig or context):
        raise click.UsageError("--sandbox has a kubeconfig of its own")
    framework, others = manifest.read(file)
    if namespace and (named := framework["metadata"].get("namespace")) not in (None, "", namespace):
        raise UserError(f"the Framework names the namespace {named}, and --namespace says {namespace}")

    from framework_controller.cli import job
    from framework_controller.kube.blocking import Client

    with contextlib.ExitStack() as stack:
        if in_sandbox:
            client, temporary = stack.enter_context(_sandbox())
        else:
            client, temporary = Client(locate(kubeconfig, context=context)), False
        metadata = job.submit(client, framework, others, namespace or client.namespace)
        try:
            outcome = job.follow(client, metadata)
        except KeyboardInterrupt:
            if not temporary:
                remedy = f"kubectl -n {metadata['namespace']} delete fw {metadata['name']}"
                click.echo(f"The Framework runs on; `{remedy}` ends it.", err=True)
            raise
    job.report(metadata["name"], outcome)
    raise SystemExit(0 if outcome.succeeded else 1)


@contextlib.contextmanager
def _sandbox() -> Iterator[tuple["Client", bool]]:
    """Yields a client, and whether the sandbox ends with this run."""
    cluster = default_sandbox()
    if cluster.is_up:
        if cluster.layout.kubeconfig.exists() and not cluster.blueprint.nodes:
            raise UserError(
                "the sandbox that is up has no nodes, so no pod can run; `frameworkctl sandbox down` ends it"
            )
        yield cluster.client(), False
        return
    cluster.up(DEFAULT_NODES)
    try:
        yield cluster.client(), True
    finally:
        cluster.down()
