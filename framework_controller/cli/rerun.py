"""`frameworkctl rerun`."""

import itertools

import click

from framework_controller.cli.options import cluster_options, connect, name_argument
from framework_controller.errors import UserError


@click.command()
@name_argument
@click.option("--name", "new_name", help="[default: NAME-2, NAME-3 and so on]")
@click.option("-f", "--follow", is_flag=True, help="Show its progress and logs, and exit 0 only if it succeeds.")
@cluster_options
def rerun(name: str, new_name: str | None, follow: bool) -> None:
    """Run a completed Framework again, under a new name."""
    from framework_controller.api import names
    from framework_controller.cli import launching

    client = connect()
    job = client.get(name)
    if not job.completed:
        raise UserError(f"{name} is {job.status}, and would run twice; `frameworkctl stop {name}` ends it")
    old = job.document["metadata"]
    annotations = {key: value for key, value in old.get("annotations", {}).items() if not key.startswith("kubectl.")}
    annotations.pop(names.LINGER_ANNOTATION, None)
    stem = annotations.setdefault(names.RERUN_ANNOTATION, name)
    taken = {each.name for each in client.list()}
    candidates = (names.label(stem, f"-{number}") for number in itertools.count(2))
    new_name = new_name or next(each for each in candidates if each not in taken)
    metadata = {"name": new_name, "labels": old.get("labels", {}), "annotations": annotations}
    spec = {key: value for key, value in job.document["spec"].items() if key not in ("executionType", "suspend")}
    launching.create(client, {"metadata": metadata, "spec": spec}, follow)
