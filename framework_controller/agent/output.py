"""Pass one run's output on, and keep the end of it. Nothing is changed but the open line of a progress bar.

The agent ends the line of a moving bar, and clients do not attach to the container. A runtime waits for an attached
client, so a sleeping laptop would stall training.
"""

from __future__ import annotations

import contextlib
import os
import select
import threading
import time
from collections.abc import Callable, Sequence

from framework_controller.agent.protocol import PROVISIONAL
from framework_controller.agent.tail import Tail

_DRAWING_SEC = 1
_LONGEST_DRAWING = 4096


class Output:
    """Each stream has a thread, so a reader that stalls holds up the command as it would anyway, and not the agent."""

    def __init__(self, taps: Sequence[Callable[[int, bytes], None]] = ()) -> None:
        """Each tap is given the number of the stream and every chunk of it, and an empty one at its end."""
        self.tail = Tail()
        self.is_in_mid_line = False  # on stderr, where the agent writes too
        self._taps = taps
        self.pipes: list[int] = []  # for the command's stdout and stderr
        self._writing: set[int] = set()
        self._threads = []
        for target in (1, 2):
            source, pipe = os.pipe()
            self.pipes.append(pipe)
            self._threads.append(threading.Thread(target=self._copy, args=(source, target), daemon=True))
            self._threads[-1].start()

    @property
    def is_held_up(self) -> bool:
        return bool(self._writing)

    def drain(self, seconds: float) -> None:
        """For when no process of the run is left."""
        deadline = time.monotonic() + seconds
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def _copy(self, source: int, target: int) -> None:
        bar, readable = _OpenBar(), select.poll()
        readable.register(source)
        while True:
            if bar.due_at and not ((wait := bar.due_at - time.monotonic()) > 0 and readable.poll(wait * 1000)):
                self._pass_on(target, bar.show())
            chunk = os.read(source, 1 << 16)
            self.tail.add(target, chunk)
            if chunk and target == 2:
                self.is_in_mid_line = not chunk.endswith(b"\n")
            for tap in self._taps:
                tap(target, chunk)
            self._pass_on(target, bar.follow(chunk))
            if not chunk:
                return os.close(source)

    def _pass_on(self, target: int, chunk: bytes) -> None:
        self._writing.add(target)
        _write(target, chunk)
        self._writing.discard(target)


class _OpenBar:
    """A runtime holds a line back until it ends. So each second a bar's line is ended here, and then begun again."""

    def __init__(self) -> None:
        self.due_at: float | None = None
        self._drawing = b""
        self._is_shown = False

    def show(self) -> bytes:
        self.due_at, self._is_shown = None, True
        return f"{PROVISIONAL}\n".encode()

    def follow(self, chunk: bytes) -> bytes:
        """Returns what is to be passed on for that chunk."""
        again, self._is_shown = b"\r" + self._drawing.lstrip(b"\r") if self._is_shown else b"", False
        line_start = chunk.rfind(b"\n") + 1
        line = chunk[line_start:] if line_start else self._drawing + chunk
        line = line[max(line.rstrip(b"\r").rfind(b"\r"), 0) :]
        self._drawing = line if len(line) <= _LONGEST_DRAWING else b""
        is_bar = b"\r" in self._drawing and self._drawing.strip()
        self.due_at = (self.due_at or time.monotonic() + _DRAWING_SEC) if is_bar else None
        return again + chunk


def say(line: str) -> None:
    """A line of the agent's own. It is given a second, since the log may be stalled."""
    thread = threading.Thread(target=_write, args=(2, f"{line}\n".encode(errors="replace")), daemon=True)
    thread.start()
    thread.join(1)


def _write(target: int, chunk: bytes) -> None:
    with contextlib.suppress(OSError):  # a log that cannot be written is no reason to end training
        while chunk:
            chunk = chunk[os.write(target, chunk) :]
