"""The end of a run's output, with each line whole.

Unbuffered Python writes a line in pieces, and the two streams are read side by side. Kept in the order of reading,
the pieces of one line would land in the middle of another.
"""

from __future__ import annotations

import threading
from typing import NamedTuple

KEPT_BYTES = 128 * 1024

_LONGEST_OPEN_LINE = 8192


class News(NamedTuple):
    ended: bytes  # the lines that have ended, as far as they are kept
    open_lines: list[bytes]
    size: int


class Tail:
    """A carriage return ends a line too, so each drawing of a progress bar is one."""

    def __init__(self) -> None:
        self.size = 0  # of all lines that have ended
        self._ended = bytearray()
        self._open: dict[int, tuple[int, bytes]] = {}  # by stream: the size when it last grew, and the line
        self._lock = threading.Lock()

    def add(self, stream: int, chunk: bytes) -> None:
        if not chunk:
            return
        with self._lock:
            text = self._open.pop(stream, (0, b""))[1] + chunk
            end = text.rfind(b"\n") + 1
            end = text.rfind(b"\r", end) + 1 or end
            if len(text) - end > _LONGEST_OPEN_LINE:
                end = len(text)
            self.size += end
            self._ended += text[:end]
            del self._ended[:-KEPT_BYTES]
            if end < len(text):
                self._open[stream] = self.size, text[end:]

    def since(self, size: int) -> News:
        with self._lock:
            return News(bytes(self._ended[self._offset(size) :]), [line for _, line in self._open.values()], self.size)

    def whole(self) -> bytes:
        """A line that has not ended stands where it last grew."""
        with self._lock:
            text = bytes(self._ended)
            for size, line in reversed(self._open.values()):
                at = self._offset(size)
                text = text[:at] + line + (text[at:] and b"\n" + text[at:])
            return text

    def _offset(self, size: int) -> int:
        return max(len(self._ended) - (self.size - size), 0)
