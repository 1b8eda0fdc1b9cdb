"""`frameworkctl doctor`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import click

from framework_controller.cli import output
from framework_controller.cli.options import cluster_options, connect, seconds
from framework_controller.errors import UserError


@click.command()
@click.option(
    "--image", help="For the trial jobs. It needs Python, and for --gpus PyTorch.  [default: python:3.12-slim]"
)
@click.option("--gpus", type=click.IntRange(1, 64), metavar="N", help="Also all-reduce in two pods with so many each.")
@click.option("--image-pull-secret", multiple=True, metavar="NAME")
@click.option("--toleration", multiple=True, metavar="TAINT", help="As for submit.")
@click.option("--selector", multiple=True, metavar="KEY=VALUE", help="As for submit.")
@click.option("--timeout", metavar="DURATION", default="5m", show_default=True, callback=seconds, help="For each job.")
@cluster_options
def doctor(image: str | None, gpus: int | None, timeout: float, **placement: Any) -> None:
    """Try the cluster and the install with a small job, and say what to mend. It exits 1 if anything fails."""
    from framework_controller.cli.survey import Survey
    from framework_controller.doctor import hardware, install, trials

    if gpus and not image:
        raise UserError("--gpus needs --image, with your PyTorch in it")
    client, options = connect(), placement | {"image": image or "python:3.12-slim"}
    if not _passes(partial(install.connection, client)):
        raise SystemExit(1)
    passed = [_passes(partial(check, client)) for check in (install.definitions, install.leader, install.permissions)]
    if not all(passed):
        raise SystemExit(1)
    nodes = Survey(client).nodes()
    for line in (*(() if nodes is None else hardware.described(nodes)), hardware.autoscaler(client)):
        output.say(f"      {line}")
    output.note("Running a trial job, which may have to pull its image")
    jobs = [partial(trials.recovery, client, options, timeout)]
    jobs += [partial(trials.all_reduce, client, options, gpus, timeout)] if gpus else []
    raise SystemExit(0 if all(map(_passes, jobs)) else 1)


def _passes(check: Callable[[], str]) -> bool:
    try:
        output.say(f"ok    {check()}", "green")
    except UserError as error:
        output.say(f"FAIL  {error}", "red")
        return False
    return True
