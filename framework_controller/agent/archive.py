"""Write the output to the job's claim. One thread does all that touches the volume, and nobody waits for it."""

from __future__ import annotations

import contextlib
import io
import threading
import time
from collections import deque
from pathlib import Path
from typing import NamedTuple

from framework_controller.agent.output import say
from framework_controller.agent.protocol import times_file

_BACKLOG_BYTES = 16 << 20
_TIME_STEP_SEC = 0.1
_RETRY_SEC = 1
_OPEN_TO_ALL = 0o1777  # as /tmp is, since jobs and roles run as different users


class _Piece(NamedTuple):
    path: Path
    time: float
    content: bytes


class Archive:
    def __init__(self) -> None:
        self._backlog: deque[_Piece] = deque()
        self._bytes = 0  # in the backlog
        self._lost = 0
        self._last_path = Path()
        self._failures, self._has_complained = 0, False
        self._changed = threading.Condition()
        threading.Thread(target=self._work, daemon=True).start()

    def add(self, path: Path, chunk: bytes) -> None:
        if not chunk:
            return
        with self._changed:
            if self._bytes + len(chunk) > _BACKLOG_BYTES // (2 if self._lost else 1):  # one gap, and not many
                self._lost += len(chunk)
                return
            self._mark_gap()
            self._last_path = path
            self._queue(chunk)

    def finish(self, seconds: float) -> None:
        with self._changed:
            self._mark_gap()
            self._changed.wait_for(lambda: self._failures > 1 or not self._backlog, seconds)

    def _mark_gap(self) -> None:
        if self._lost:
            self._queue(f"\nframeworkagent: {self._lost} bytes are missing here: the volume did not keep up\n".encode())
            self._lost = 0

    def _queue(self, content: bytes) -> None:
        last = self._backlog[-1] if len(self._backlog) > 1 else None  # the first may be being written
        piece = _Piece(self._last_path, time.time(), content)
        if last and last.path == piece.path and len(last.content) < 4096:  # or each short line would cost far more
            piece = self._backlog.pop()._replace(content=last.content + content)
        self._backlog.append(piece)
        self._bytes += len(content)
        self._changed.notify_all()

    def _work(self) -> None:
        file: _File | None = None
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._backlog)
                piece = self._backlog[0]
            try:
                if not (file and file.path == piece.path):
                    file = _File(piece.path)
                written = file.write(piece)
            except OSError as error:
                file = None  # its handle may have gone stale
                self._outlast(error)
                continue
            with self._changed:
                self._bytes, self._failures = self._bytes - written, 0
                self._backlog.popleft()
                if written < len(piece.content):
                    self._backlog.appendleft(piece._replace(content=piece.content[written:]))
                self._changed.notify_all()

    def _outlast(self, error: OSError) -> None:
        """The first failure may be only a folder that another task has made, and not yet opened to all."""
        if self._failures == 1 and not self._has_complained:
            self._has_complained = True
            say(f"frameworkagent: cannot write the log to its claim, and goes on trying: {error}")
        with self._changed:
            self._failures += 1
            self._changed.notify_all()
        time.sleep(min(self._failures * _RETRY_SEC / 10, _RETRY_SEC))


class _File:
    def __init__(self, path: Path) -> None:
        self.path = path
        for folder in reversed(path.parents):
            if not folder.is_dir():
                folder.mkdir(exist_ok=True)
                with contextlib.suppress(OSError):  # some volumes have no modes
                    folder.chmod(_OPEN_TO_ALL)
        self._log, self._times = io.FileIO(path, "a"), io.FileIO(times_file(str(path)), "a")
        self._noted_at = 0.0

    def write(self, piece: _Piece) -> int:
        offset, written = self._log.tell(), self._log.write(piece.content)
        if abs(piece.time - self._noted_at) >= _TIME_STEP_SEC:
            self._noted_at = piece.time
            with contextlib.suppress(OSError):
                self._times.write(f"{offset} {piece.time * 1000:.0f}\n".encode())
        return written
