"""Print lines and objects.

It uses no markup library, so a line of a job's log cannot be taken for markup.
"""

import json
import shutil
import sys
import zlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from framework_controller.jobs.layout import last_state, plain

if TYPE_CHECKING:
    from framework_controller.client import Job, LogLine

_ERASE_LINE = "\x1b[K"
_PREFIX_COLOURS = ("cyan", "magenta", "blue", "yellow", "green")


def say(text: str, colour: str | None = None) -> None:
    click.echo(_ERASE_LINE * sys.stdout.isatty() + click.style(plain(text), fg=colour, bold=True))


def note(text: str) -> None:
    click.echo(plain(text), err=True)


def warn(text: str, label: str = "warning") -> None:
    click.echo(f"{click.style(f'{label}:', fg='yellow' if label == 'warning' else 'red')} {plain(text)}", err=True)


def mind_absence(jobs: "Sequence[Job]") -> None:
    from framework_controller.jobs.description import absence

    if text := absence(jobs):
        warn(text)


class LogPrinter:
    """On a terminal a progress bar is drawn in place. Elsewhere each of its states is a line."""

    def __init__(self, with_prefix: bool) -> None:
        self._with_prefix, self._is_terminal = with_prefix, sys.stdout.isatty()

    def show(self, line: "LogLine") -> None:
        source = f"{line.task}/{line.container}" if line.container else line.task
        colour = _PREFIX_COLOURS[zlib.crc32(line.task.encode()) % len(_PREFIX_COLOURS)]
        prefix, text = f"[{source}] " * self._with_prefix, last_state(line.text)
        label = click.style(prefix, fg=colour) if prefix else ""
        if line.is_provisional and self._is_terminal:
            # The cursor stays at its start, so whatever comes next is written over it.
            room = shutil.get_terminal_size().columns - len(prefix) - 1
            click.echo(f"{_ERASE_LINE}{label}{text[:room]}\r", nl=False)
        else:
            click.echo(f"{_ERASE_LINE * self._is_terminal}{label}{text}")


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
