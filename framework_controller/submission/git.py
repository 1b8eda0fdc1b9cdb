"""Ask git about a repository's files. Only git knows what it tracks, and all the ignore files of the user."""

import contextlib
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from framework_controller.errors import UserError

_GIT = ("git", "-c", "core.fsmonitor=false")
_OF_ANOTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")  # set while a hook runs


class Unavailable(Exception):
    """Git is not installed, or refuses this repository."""


class Repository:
    def __init__(self, root: Path, tracked: list[str], questions: IO[bytes], answers: IO[bytes]) -> None:
        self._root = root
        self._questions, self._answers = questions, answers
        self._tracked: set[str] = set()
        for name in tracked:
            while name and name not in self._tracked:
                self._tracked.add(name)
                name = name.rpartition("/")[0]

    def tracks(self, path: Path) -> bool:
        """Of a folder: anything in it."""
        return path.relative_to(self._root).as_posix() in self._tracked

    def ignores(self, path: Path) -> bool:
        """By the rules alone, whether or not it is tracked."""
        self._questions.write(b"./" + os.fsencode(path.relative_to(self._root)) + b"\0")  # a leading : would be magic
        self._questions.flush()
        answer = b""
        while answer.count(b"\0") < 4:  # the rule's file, its line, the rule, and the path
            if not (more := os.read(self._answers.fileno(), 65536)):
                raise UserError(f"git has failed to say whether it ignores {path}")
            answer += more
        return answer.split(b"\0")[2][:1] not in (b"", b"!")


@contextlib.contextmanager
def opened(root: Path) -> Iterator[Repository]:
    env = _environment() | {"GIT_FLUSH": "1"}
    git, pipe = [*_GIT, "-C", str(root), "--work-tree=."], subprocess.PIPE
    try:
        listed = subprocess.run([*git, "ls-files", "-z"], env=env, capture_output=True, check=True).stdout
    except FileNotFoundError as error:
        raise Unavailable("git is not installed") from error
    except subprocess.CalledProcessError as error:
        raise Unavailable(os.fsdecode(error.stderr).partition("\n")[0]) from error
    checking = [*git, "check-ignore", "--stdin", "-z", "--no-index", "--verbose", "--non-matching"]
    with subprocess.Popen(checking, env=env, stdin=pipe, stdout=pipe) as checker:
        assert checker.stdin
        assert checker.stdout
        yield Repository(root, os.fsdecode(listed).split("\0"), checker.stdin, checker.stdout)


def commit(folder: Path) -> str:
    """Followed by -dirty if anything in the folder differs from it. Empty if git knows of none."""

    def ask(*arguments: str) -> bytes:
        command = [*_GIT, "--no-optional-locks", "-C", str(folder), *arguments]
        return subprocess.run(command, env=_environment(), capture_output=True, check=True).stdout.strip()

    try:
        if not ask("ls-files", "--", "."):  # such as an ignored folder in a repository of dotfiles
            return ""
        changes = ask("status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none", "--", ".")
        return ask("rev-parse", "--verify", "HEAD").decode() + "-dirty" * bool(changes)
    except (FileNotFoundError, subprocess.CalledProcessError):
        return ""


def _environment() -> dict[str, str]:
    return {key: value for key, value in os.environ.items() if key not in _OF_ANOTHER_REPOSITORY}
