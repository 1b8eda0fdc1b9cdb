"""Put the snapshot that `frameworkctl update` has left in the code's folder in the place of the last one.

What the job has written there itself stays, since that may be its checkpoints.
"""

from __future__ import annotations

import contextlib
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from framework_controller.agent.protocol import UPDATES_FOLDER

if TYPE_CHECKING:
    import tarfile


class Code:
    def __init__(self, folder: str, digest: str) -> None:
        """Before the first run, when the folder has only what was shipped."""
        self._folder, self._digest = Path(folder), digest
        self._shipped = _own_files(self._folder)

    def renew(self, digest: str) -> None:
        """Raises OSError if that snapshot is not there whole."""
        if digest == self._digest:
            return
        import tarfile  # few pods ever need it

        path = self._folder / UPDATES_FOLDER / digest
        if _digest_of(path) != digest:
            raise OSError("its archive is damaged")
        for each in self._shipped:
            if each.is_symlink() or each.is_file():
                each.unlink()
        with tarfile.open(path) as archive:
            archive.extraction_filter = lambda member, _: member  # it is the job's own, and so may link anywhere
            self._shipped = [each for member in archive for each in self._extract(archive, member)]
        self._digest = digest
        path.unlink()

    def _extract(self, archive: tarfile.TarFile, member: tarfile.TarInfo) -> list[Path]:
        """Each file gets the present time, or Python would go on with what it has compiled of the last one."""
        target = self._folder / member.name
        if target.is_symlink() or target.is_file():
            target.unlink()
        elif target.is_dir() and not member.isdir():
            shutil.rmtree(target)
        archive.extract(member, self._folder, set_attrs=False)
        if member.isfile():
            target.chmod(member.mode)
        return [] if member.isdir() else [target]


def _own_files(folder: Path) -> list[Path]:
    """It enters no volume that is mounted inside the folder."""
    mounts = {line.split()[4] for line in Path("/proc/self/mountinfo").read_text(errors="replace").splitlines()}
    found: list[Path] = []
    waiting = [folder]
    while waiting:
        with contextlib.suppress(OSError):
            for each in waiting.pop().iterdir():
                if str(each).replace(" ", r"\040") not in mounts and each.name != UPDATES_FOLDER:
                    (waiting if each.is_dir() and not each.is_symlink() else found).append(each)
    return found


def _digest_of(path: Path) -> str:
    import hashlib

    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()
