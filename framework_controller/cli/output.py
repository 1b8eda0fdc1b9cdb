"""Print lines and objects."""

import json
import zlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from framework_controller.jobs.layout import last_state, plain

if TYPE_CHECKING:
    from framework_controller.client import Job, LogLine

_PREFIX_COLOURS = ("cyan", "magenta", "blue", "yellow", "green")


def say(text: str, colour: str | None = None) -> None:
    click.secho(plain(text), fg=colour, bold=True)


def note(text: str) -> None:
    click.echo(plain(text), err=True)


def warn(text: str, label: str = "warning") -> None:
    click.echo(f"{click.style(f'{label}:', fg='yellow' if label == 'warning' else 'red')} {plain(text)}", err=True)


def mind_absence(jobs: "Sequence[Job]") -> None:
    from framework_controller.jobs.description import absence

    if text := absence(jobs):
        warn(text)


def log_line(line: "LogLine", with_prefix: bool) -> None:
    source = f"{line.task}/{line.container}" if line.container else line.task
    label = click.style(f"[{source}] ", fg=_PREFIX_COLOURS[zlib.crc32(line.task.encode()) % len(_PREFIX_COLOURS)])
    click.echo(f"{label if with_prefix else ''}{last_state(line.text)}")


def objects(jobs: "Sequence[Job]", form: str, as_list: bool) -> None:
    """As -o json, yaml or name."""
    from framework_controller.api import names
    from framework_controller.documents import yaml_writer

    if form == "name":
        click.echo("".join(f"framework.{names.GROUP}/{job.name}\n" for job in jobs), nl=False)
        return
    documents = [
        job.document | {"metadata": {k: v for k, v in job.document["metadata"].items() if k != "managedFields"}}
        for job in jobs
    ]
    document = {"apiVersion": "v1", "kind": "List", "items": documents} if as_list else documents[0]
    click.echo(json.dumps(document, indent=2) if form == "json" else yaml_writer.dump(document).rstrip("\n"))
