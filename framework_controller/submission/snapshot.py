"""Pack a folder. The same content always gives the same bytes, so it is stored only once."""

import contextlib
import gzip
import hashlib
import heapq
import os
import stat
import tarfile
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NoReturn

from framework_controller.errors import UserError
from framework_controller.submission import folder
from framework_controller.submission.folder import Entry
from framework_controller.submission.listener import Listener, size_in_words

# For Secrets. The other two spare the time to pack a folder that is far too large.
MOST_PACKED_BYTES = 8_000_000
MOST_BYTES = 200_000_000
MOST_FILES = 20_000

_MODIFIED = 946_684_800  # the year 2000: zip, and so pip, refuses a file from before 1980
_NAMED = 5


@dataclass(frozen=True)
class Snapshot:
    root: Path
    names: frozenset[str]
    archive: IO[bytes]
    size: int
    digest: str
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def read_at(self, offset: int, size: int) -> bytes:
        with self._lock:
            self.archive.seek(offset)
            return self.archive.read(size)


class _TooLarge(Exception):
    pass


class _Bounded:
    """Stops the packing as soon as the limit is passed."""

    def __init__(self, file: IO[bytes], limit: float) -> None:
        self._file = file
        self._limit = limit

    def write(self, data: bytes) -> int:
        if self._file.tell() + len(data) > self._limit:
            raise _TooLarge
        return self._file.write(data)

    def flush(self) -> None:
        self._file.flush()


@contextlib.contextmanager
def packed(path: str, is_limited: bool, listener: Listener) -> Iterator[Snapshot]:
    root = Path(path).expanduser().resolve()
    if not root.is_dir():
        raise UserError(f"--code {path} is {'a file; name its folder' if root.exists() else 'no folder that exists'}")
    with tempfile.TemporaryFile() as file:
        try:
            entries = _choose(root, is_limited, listener)
            _write(entries, _Bounded(file, MOST_PACKED_BYTES if is_limited else float("inf")), listener)
        except _TooLarge:
            _refuse(root, f"packs to more than {size_in_words(MOST_PACKED_BYTES)}", entries)
        except OSError as error:
            what = f"read {error.filename}" if error.filename else f"pack {root}"
            raise UserError(
                f"cannot {what}: {error.strerror or error}; {folder.IGNORE_FILE} leaves files out"
            ) from error
        size = file.tell()
        file.seek(0)
        digest = hashlib.file_digest(file, "sha256").hexdigest()
        files = sum(not stat.S_ISDIR(each.facts.st_mode) for each in entries)
        listener.note(f"Code: {files:,} file{'s' * (files != 1)} from {root}, {size_in_words(size)} packed")
        yield Snapshot(root, frozenset(each.name for each in entries), file, size, digest)


def _choose(root: Path, is_limited: bool, listener: Listener) -> list[Entry]:
    entries = []
    for entry in folder.entries(root, listener):
        mode = entry.facts.st_mode
        if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode) or stat.S_ISLNK(mode)):
            listener.warn(f"{entry.name} is left out, as it is no file, folder or link")
            continue
        entries.append(entry)
        if is_limited and len(entries) > MOST_FILES:
            _refuse(root, f"has more than {MOST_FILES:,} files", entries)
    if not entries:
        raise UserError(f"--code {root} has no file that is not ignored")
    if is_limited and sum(each.size for each in entries) > MOST_BYTES:
        _refuse(root, f"has more than {size_in_words(MOST_BYTES)}", entries)
    if outward := [each.name for each in entries if stat.S_ISLNK(each.facts.st_mode) and _leaves(each, root)]:
        links = ", ".join(outward[:_NAMED]) + f" and {len(outward) - _NAMED} more" * (len(outward) > _NAMED)
        listener.warn(f"links that lead out of the folder are shipped as links, without what they point to: {links}")
    return entries


def _leaves(link: Entry, root: Path) -> bool:
    target = link.path.readlink()
    return target.is_absolute() or not Path(os.path.normpath(link.path.parent / target)).is_relative_to(root)


def _write(entries: list[Entry], file: _Bounded, listener: Listener) -> None:
    total, done = sum(each.size for each in entries), 0
    with (
        gzip.GzipFile("", "wb", 6, file, mtime=0) as zipped,
        tarfile.open(fileobj=zipped, mode="w", format=tarfile.GNU_FORMAT, encoding="utf-8") as archive,
    ):
        for entry in entries:
            member = tarfile.TarInfo(entry.name)
            member.mode, member.mtime, member.size = entry.facts.st_mode & 0o777, _MODIFIED, entry.size
            if stat.S_ISDIR(entry.facts.st_mode):
                member.type, member.mode = tarfile.DIRTYPE, member.mode | 0o700  # or its files could not be written
            elif stat.S_ISLNK(entry.facts.st_mode):
                member.type, member.linkname = tarfile.SYMTYPE, entry.path.readlink().as_posix()
            with entry.path.open("rb") if entry.size else contextlib.nullcontext() as content:
                archive.addfile(member, content)
            listener.progress("Packing", done := done + entry.size, total)


def _refuse(root: Path, fault: str, entries: list[Entry]) -> NoReturn:
    largest = heapq.nlargest(_NAMED, entries, key=lambda each: each.size)
    causes = ["The largest files are " + ", ".join(f"{each.name} ({size_in_words(each.size)})" for each in largest)]
    fullest, count = Counter(each.name.partition("/")[0] for each in entries).most_common(1)[0]
    causes += [f"{fullest}/ has {count:,} files or more"] * (count > 1000)
    raise UserError(
        f"--code {root} {fault}, which is the limit. {'; '.join(causes)}. Leave files out in .gitignore or "
        f"{folder.IGNORE_FILE}, or upload to a volume with --code-claim CLAIM"
    )
