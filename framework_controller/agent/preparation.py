"""What a run is given: its command and variables, and the barrier's files."""

from __future__ import annotations

import base64
import contextlib
import re
import subprocess
import zlib
from pathlib import Path
from typing import Any

_GZIP = 31
# Without a terminal, Rich draws a bar only when it has ended. While it draws one, it wraps all output at COLUMNS.
_RICH_DRAWS = {"TTY_COMPATIBLE": "1", "TTY_INTERACTIVE": "1", "COLUMNS": "200"}
# After the leap to the step that it resumes from, tqdm would wait for as many more before it draws again.
_TQDM_DRAWS = {"TQDM_MINITERS": "1"}
_REFERENCE = re.compile(r"\$\$|\$\(([^)]*)\)")


def with_prompt_output(environment: dict[str, str]) -> dict[str, str]:
    """Output that waits in a buffer looks like silence, and Python prints its stacks only if it is told to."""
    added = {"PYTHONUNBUFFERED": "1", "PYTHONFAULTHANDLER": "1"}
    # coreutils' stdbuf makes C programs write each line. It works by two variables, so ask it for them.
    with contextlib.suppress(OSError, subprocess.CalledProcessError, ValueError):
        names = ("LD_PRELOAD", "_STDBUF_O")
        question = ["stdbuf", "-oL", "printenv", *names]
        preload, mode = subprocess.check_output(question, env=environment, stderr=subprocess.DEVNULL).splitlines()
        added.update(zip(names, (preload.decode(), mode.decode())))
    return {**_RICH_DRAWS, **_TQDM_DRAWS, **environment, **added}


def renewed(
    command: list[str], environment: dict[str, str], fresh: dict[str, str], written: dict[str, Any]
) -> tuple[list[str], dict[str, str]]:
    """The kubelet has filled in each `$(NAME)` for the first run. `written` has those texts as they were before."""
    changed = {name for name, value in fresh.items() if environment.get(name) != value}
    command, environment = list(command), {**environment, **fresh}

    def filled(text: str) -> str:
        return _REFERENCE.sub(lambda found: "$" if found[1] is None else environment.get(found[1], found[0]), text)

    for name, text in written.get("env", ()):
        if name not in fresh and changed.intersection(_REFERENCE.findall(text)):
            environment[name] = filled(text)
            changed.add(name)
    for position, text in written.get("command", ()):
        if changed.intersection(_REFERENCE.findall(text)):
            command[position] = filled(text)
    return command, environment


def write_files(directory: Path, files: dict[str, str]) -> None:
    """Each is given as base64 of gzip. The barrier's own belong to another user, so they are replaced whole."""
    for name, packed in files.items() if directory.exists() else ():  # a role may have no barrier
        draft = directory / f".{name}.new"
        draft.write_bytes(zlib.decompress(base64.b64decode(packed), _GZIP))
        draft.chmod(0o755 if name.endswith(".sh") else 0o644)
        draft.replace(directory / name)
