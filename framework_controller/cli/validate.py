"""`frameworkctl validate`."""

from pathlib import Path

import click

from framework_controller.cli import output
from framework_controller.cli.convert import FILE, provider_option, read_converted
from framework_controller.cli.options import cluster_options, connect, flag
from framework_controller.errors import UserError


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=FILE)
@click.option("--offline", is_flag=True, help="Ask no cluster, even if one is configured.")
@click.option("--strict", is_flag=True, help="Exit 1 on warnings too.")
@provider_option
@cluster_options
def validate(files: tuple[Path, ...], offline: bool, strict: bool, gang_provider: str) -> None:
    """List every problem of a manifest, before anything runs."""
    from framework_controller.cli import checking
    from framework_controller.client import Unreachable

    client = None
    try:
        client = None if offline else connect()
    except Unreachable as error:
        if flag("kubeconfig") or flag("context") or "no cluster found" not in str(error):
            raise
        output.note("No cluster is configured, so this checks only what needs none.")
    failed = False
    for file in files:
        manifests, warnings = read_converted(file, gang_provider)
        frameworks = [each for each in manifests if each.kind == "Framework"]
        if not frameworks:
            raise UserError(f"{file} holds no Framework, TFJob, PyTorchJob or Volcano Job")
        counts = [checking.report(each, manifests, client) for each in frameworks]
        errors, warnings = sum(each[0] for each in counts), warnings + sum(each[1] for each in counts)
        output.say(f"{file}: {errors} error{'s' * (errors != 1)}, {warnings} warning{'s' * (warnings != 1)}")
        failed |= bool(errors or (strict and warnings))
    raise SystemExit(int(failed))
