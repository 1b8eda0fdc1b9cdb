"""Whole lines from many threads. Pods' text is data: its control characters never reach the terminal."""

import re
import threading
import zlib

import click

_CONTROL = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_COLOURS = ("cyan", "magenta", "blue", "yellow", "green")

_lock = threading.Lock()


def say(text: str, colour: str | None = None) -> None:
    with _lock:
        click.secho(_CONTROL.sub("", text), fg=colour, bold=True)


def pod_line(prefix: str, line: str) -> None:
    last_redraw = line.rstrip("\r").rpartition("\r")[2]  # as a progress bar would look in the end
    label = click.style(f"[{prefix}]", fg=_COLOURS[zlib.crc32(prefix.encode()) % len(_COLOURS)])
    with _lock:
        click.echo(f"{label} {_CONTROL.sub('', last_redraw)}")
