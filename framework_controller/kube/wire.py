"""The bytes of the API: lines of a watch, and JSON too deeply nested for Python to decode."""

import re
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

_DEPTH_LIMIT = 100
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[\[\]{}]')


class LineSplitter:
    """Whole lines from chunks of any size. A last line without its newline was cut short, and is never returned."""

    def __init__(self) -> None:
        self._partial: list[bytes] = []

    @property
    def beginning(self) -> bytes:
        """Of the line that has not ended."""
        return next(filter(None, self._partial), b"")

    def feed(self, chunk: bytes) -> list[bytes]:
        *ends, rest = chunk.split(b"\n")
        if ends:
            ends[0] = b"".join((*self._partial, ends[0]))
            self._partial.clear()
        self._partial.append(rest)
        return [line for line in ends if line]


def warning_text(header: str) -> str:
    """The text of a header such as `299 - "unknown field \\"x\\""`."""
    return re.sub(r"\\(.)", r"\1", header.partition('"')[2].rpartition('"')[0]) or header


def decode_any_depth(decode: Callable[[bytes], T], document: bytes) -> T:
    """The server stores deeper nesting than Python decodes, and one such object must not spoil a whole list.

    No real field lies that deep, so nothing of use is lost by cutting there.
    """
    try:
        return decode(document)
    except RecursionError:
        return decode(_cut_deep_values(document))


def _cut_deep_values(document: bytes) -> bytes:
    kept, resume_at, depth = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(document):
        if token[0] in (b"[", b"{"):
            depth += 1
            if depth == _DEPTH_LIMIT:
                kept += [document[resume_at : token.start()], b"null"]
        elif token[0] in (b"]", b"}"):
            if depth == _DEPTH_LIMIT:
                resume_at = token.end()
            depth -= 1
    return b"".join((*kept, document[resume_at:]))
