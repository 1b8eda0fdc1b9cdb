"""Words and tables. Text from a cluster is data: its control characters never reach the terminal."""

import math
import re
import shutil
import sys
import textwrap
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

import click

_CONTROL = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(\x07|\x1b\\)|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_UNITS = ((86400, "d", 3600, "h"), (3600, "h", 60, "m"), (60, "m", 1, "s"))
_STATUS_COLOURS = {"Succeeded": "green", "Running": "cyan", "Failed": "red"} | dict.fromkeys(
    ("Pending", "Queued", "Waiting", "Retrying", "Saving", "Restarting", "HeldOnFailure"), "yellow"
)


def plain(text: str) -> str:
    return _CONTROL.sub("", text)


def status(word: str) -> str:
    return click.style(word, fg=_STATUS_COLOURS.get(word))


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> list[str]:
    cells = [list(header), *([plain(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) + 2 for column in zip(*cells, strict=True)]
    return [
        "".join(
            (status(cell) if title == "STATUS" and row is not cells[0] else cell) + " " * (width - len(cell))
            for title, cell, width in zip(header, row, widths, strict=True)
        ).rstrip()
        for row in cells
    ]


def wrapped(text: str, first: str = "", rest: str | None = None) -> list[str]:
    """On a terminal only, so that a pipe gets whole lines to search."""
    if not sys.stdout.isatty():
        return [first + plain(text)]
    width = shutil.get_terminal_size().columns
    indent = " " * len(first) if rest is None else rest
    return textwrap.wrap(plain(text), width, initial_indent=first, subsequent_indent=indent, break_on_hyphens=False)


def last_state(line: str) -> str:
    """As a progress bar would look in the end."""
    return plain(line.rstrip("\r").rpartition("\r")[2])


def duration(start: datetime | None, end: datetime | None = None) -> str:
    return "-" if start is None else length(max(int(((end or datetime.now(UTC)) - start).total_seconds()), 0))


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"


def length(seconds: int | None) -> str:
    if seconds is None:
        return "-"
    for size, unit, smaller_size, smaller in _UNITS:
        if seconds >= 2 * size:
            whole, rest = divmod(seconds, size)
            return f"{whole}{unit}" + (
                f"{rest // smaller_size}{smaller}" if whole < 10 and rest >= smaller_size else ""
            )
    return f"{seconds}s"


def at_most(moment: datetime) -> str:
    """The time until then, rounded up as a promise must be."""
    seconds = max(math.ceil((moment - datetime.now(UTC)).total_seconds()), 0)
    step = next((size if seconds >= 10 * size else less for size, _, less, _ in _UNITS if seconds >= 2 * size), 1)
    return length(math.ceil(seconds / step) * step)


def paragraphs(sections: Sequence[Sequence[str]]) -> list[str]:
    return [line for section in sections if section for line in ("", *section)][1:]


def unstyled(lines: Sequence[str]) -> str:
    return click.unstyle("\n".join(lines))


def html(fields: Mapping[str, object], header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """For a notebook."""
    from html import escape  # which no command should wait for

    def cells(tag: str, values: Sequence[object]) -> str:
        return "".join(f'<{tag} style="text-align: left">{escape(plain(str(each)))}</{tag}>' for each in values)

    facts = "".join(f"<tr>{cells('th', [key])}{cells('td', [value])}</tr>" for key, value in fields.items())
    body = "".join(f"<tr>{cells('td', row)}</tr>" for row in rows)
    listing = f"<table><tr>{cells('th', header)}</tr>{body}</table>" if rows else ""
    return f'<div class="tex2jax_ignore mathjax_ignore"><table>{facts}</table>{listing}</div>'
