"""The text of a log, as a kubelet hands it out with times, and as its end is kept."""

import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from framework_controller.agent.protocol import PROVISIONAL

T = TypeVar("T")

KEPT_BYTES = 64 * 1024

_STAMP = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(\.\d{1,3})?\d*(Z|[+-]\d\d:\d\d) ")
_READ_BYTES = 1 << 20  # most of which may be drawings of bars
_MOST_LINES = 2000


def unstamped(line: str) -> tuple[str, str]:
    """Its time to the millisecond, or nothing, and its text."""
    found = _STAMP.match(line)
    return ("".join(found.groups("")), line[found.end() :]) if found else ("", line)


def settled(lines: Iterable[T], text_of: Callable[[T], str]) -> Iterator[T]:
    """Without the provisional lines of bars that were drawn again."""
    held: list[T] = []
    for line in lines:
        if "\r" in (text := text_of(line)):
            held.clear()
        if text.endswith(PROVISIONAL):
            held = [line]
        else:
            yield line
    yield from held


def end_of(log: bytes) -> bytes:
    """What is worth keeping: whole last lines, each bar as it was last drawn."""
    lines = log[-_READ_BYTES:].decode(errors="replace").removesuffix("\n").split("\n")[-_MOST_LINES:]
    kept = (
        f"{stamp} " * bool(stamp) + text.rstrip("\r").rpartition("\r")[2].removesuffix(PROVISIONAL) + "\n"
        for stamp, text in settled(map(unstamped, lines), lambda each: each[1])
    )
    return last_lines("".join(kept).encode(), KEPT_BYTES) if log else b""


def unpacked(kept: bytes) -> bytes:
    """Only so much of it, since users may edit a ConfigMap. It raises zlib.error for what is no gzip."""
    return zlib.decompressobj(31).decompress(kept, 2 * KEPT_BYTES)


def last_lines(text: bytes, most_bytes: int) -> bytes:
    """Or the end of the last one, if that alone is too long."""
    if len(text) <= most_bytes:
        return text
    end = text[len(text) - most_bytes :]
    return end.partition(b"\n")[2] or end
