"""`frameworkctl run`."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from framework_controller.cli import output
from framework_controller.cli.convert import FILE, contents, converted, provider_option, runtimes_of
from framework_controller.cli.options import cluster_options, connect, flag
from framework_controller.cli.sandbox import DEFAULT_NODES, default_sandbox
from framework_controller.errors import UserError

if TYPE_CHECKING:
    from framework_controller.client import FrameworkClient
    from framework_controller.documents.manifest import Manifest

validate_option = click.option(
    "--validate/--no-validate", default=True, help="Check it first, as `validate` does.  [default: yes]"
)


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=FILE)
@click.option(
    "--sandbox", "in_sandbox", is_flag=True, help="Run in the sandbox: the one that is up, or one just for this run."
)
@validate_option
@provider_option
@cluster_options
def run(files: tuple[Path, ...], in_sandbox: bool, validate: bool, gang_provider: str) -> None:
    """Apply a manifest, and follow its job to the end.

    The files hold one Framework, or one job that `convert` takes, and any other objects. It shows progress and every
    pod's log, and exits 0 only if the job succeeds.
    """
    from framework_controller.cli import checking, launching
    from framework_controller.documents import manifest

    if in_sandbox and (flag("kubeconfig") or flag("context")):
        raise click.UsageError("--sandbox has a kubeconfig of its own")
    objects = [each for file in files for each in manifest.read(file)]
    manifests, _ = converted(objects, gang_provider, runtimes_of(objects, _running_sandbox if in_sandbox else connect))
    frameworks = [each for each in manifests if each.kind == "Framework"]
    if len(frameworks) != 1:
        kinds = ", ".join(each.kind[:63] for each in manifests[:20]) + ", …" * (len(manifests) > 20)
        found = kinds if frameworks else f"only {contents(manifests)}"
        holds = "holds" if len(files) == 1 else "hold"
        raise UserError(f"{', '.join(map(str, files))} must hold exactly one job, and {holds} {found}")
    framework, given = frameworks[0], flag("namespace")
    named = framework.content["metadata"].get("namespace")
    if given and named and named != given:
        raise UserError(f"the Framework names the namespace {named}, and --namespace says {given}")

    with (
        _sandbox(named or given) if in_sandbox else contextlib.nullcontext((connect(named), False)) as (
            client,
            temporary,
        )
    ):
        if validate and checking.report(framework, manifests, client)[0]:
            raise SystemExit(1)
        name = _apply(client, framework, [each for each in manifests if each is not framework])
        job = launching.follow(client, name, outlives=not temporary)
    launching.finish(job)


def _apply(client: "FrameworkClient", framework: "Manifest", others: list["Manifest"]) -> str:
    from framework_controller.access.session import any_object
    from framework_controller.api import names
    from framework_controller.cli import launching
    from framework_controller.client import Job
    from framework_controller.documents.manifest import as_new
    from framework_controller.kube.apply import apply
    from framework_controller.submission import launch

    name = framework.content["metadata"].get("name")
    # Applying it again would run nothing, and pass the old outcome off as new.
    with any_object(client) as api:  # which also finds a missing CRD before anything is applied
        namesakes = api.get(names.frameworks_path(client.namespace), {"fieldSelector": f"metadata.name={name or ''}"})
    if any(Job(each).completed for each in namesakes["items"]):
        raise UserError(
            f"the Framework {name} has already completed; rename it, or first run `frameworkctl delete {name}`"
        )
    for content in (*(each.content for each in others), *launch.signed(api, [launch.lingering(framework.content)])):
        with any_object(client) as api:
            stored = apply(api, as_new(content), client.namespace)
        output.say(f"Applied {content['kind']} {stored['metadata']['name']}")
    with any_object(client) as api:
        launch.adopt_secrets(api, stored)
        launch.add_tensorboard(api, stored)
    launching.mention_tensorboard(Job(stored))
    return str(stored["metadata"]["name"])


def _running_sandbox(namespace: str | None) -> "FrameworkClient":
    from framework_controller.client import FrameworkClient

    cluster = default_sandbox()
    if not cluster.is_up:
        raise UserError("no sandbox is up")
    return FrameworkClient(namespace or flag("namespace"), kubeconfig=str(cluster.layout.kubeconfig))


@contextlib.contextmanager
def _sandbox(namespace: str | None) -> Iterator[tuple["FrameworkClient", bool]]:
    """Yields a client, and whether the sandbox ends with this run."""
    from framework_controller.client import FrameworkClient

    cluster = default_sandbox()
    temporary = not cluster.is_up
    if temporary:
        cluster.up(DEFAULT_NODES)
    elif cluster.layout.kubeconfig.exists() and not cluster.blueprint.nodes:
        raise UserError("the sandbox that is up has no nodes, so no pod can run; `frameworkctl sandbox down` ends it")
    try:
        if namespace not in (None, "default"):
            cluster.furnish_namespace(namespace)
        yield FrameworkClient(namespace, kubeconfig=str(cluster.layout.kubeconfig)), temporary
    finally:
        if temporary:
            cluster.down()
