"""What a run that was killed leaves in /dev/shm. It would take the next run's room there, and its memory."""

from __future__ import annotations

import contextlib
import os
import shutil
from pathlib import Path


class SharedMemory:
    def __init__(self, directory: str | None) -> None:
        """It is None if others may keep files there too. What is there before the first run stays."""
        self._directory = directory
        self._found = self._content()

    def clear(self) -> None:
        for path in self._content() - self._found:
            with contextlib.suppress(OSError):
                if path.lstat().st_uid != os.geteuid():  # a sidecar that a webhook has added
                    continue
                if path.is_dir() and not path.is_symlink():
                    shutil.rmtree(path)
                else:
                    path.unlink()

    def _content(self) -> set[Path]:
        with contextlib.suppress(OSError):
            return set(Path(self._directory).iterdir()) if self._directory else set()
        return set()
