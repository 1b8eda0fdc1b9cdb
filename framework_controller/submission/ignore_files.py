"""Read `.frameworkignore`, and `.gitignore` where git cannot be asked."""

import re
from pathlib import Path

import pathspec

from framework_controller.errors import UserError

# pathspec lets a pattern for a folder decide on its files too, so `!src` would bring back src/a.log. Git goes on to
# ask about each file. A mark at the end of every pattern and path, which no name can hold, makes it do the same.
_END = "\0"

Rules = tuple[tuple[Path, pathspec.GitIgnoreSpec], ...]  # each with the folder that it is for; the last one wins


def verdict(rules: Rules, path: Path, is_folder: bool) -> bool | None:
    """Whether it is ignored. None if no rule is about it."""
    for folder, patterns in reversed(rules):
        found = patterns.check_file(path.relative_to(folder).as_posix() + _END + "/" * is_folder).include
        if found is not None:
            return found
    return None


def read(folder: Path, name: str) -> Rules:
    if not (path := folder / name).is_file():
        return ()
    content = path.read_text("utf-8-sig", "surrogateescape")
    if "\0" in content:  # to read no rule would ship what was to stay at home
        raise UserError(f"{path} is not UTF-8, so git cannot read it either; save it as UTF-8")
    lines = filter(None, map(_marked, content.split("\n")))
    try:
        return ((folder, pathspec.GitIgnoreSpec.from_lines(lines, backend="simple")),)  # re2 takes only UTF-8 names
    except ValueError as error:
        raise UserError(f"{path}: {error}") from error


def _marked(line: str) -> str:
    pattern = re.sub(r"(?<!\\) +$", "", line)
    if not (name := pattern.removesuffix("/")).strip("!"):
        return ""
    return name + "/*" * (name.removeprefix("!").rpartition("/")[2] == "**") + _END + "/" * (name != pattern)
