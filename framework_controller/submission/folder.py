"""Which files of a folder are shipped: those that git would commit, but for what `.frameworkignore` says."""

import contextlib
import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from framework_controller.submission import git, ignore_files
from framework_controller.submission.ignore_files import Rules
from framework_controller.submission.listener import Listener

IGNORE_FILE = ".frameworkignore"

_MARKS_OF_AN_ENVIRONMENT = ("pyvenv.cfg", "conda-meta")
_NAME_OF_A_SECRET = re.compile(r"\.env(\.(?!.*(example|sample|template|dist)$).+)?|.+\.(p12|pfx)", re.IGNORECASE)
# A file that is a key, or a cloud's file of credentials. Source code that merely holds a key is shipped.
_PRIVATE_KEY = re.compile(
    rb"(\xef\xbb\xbf)?\s*"
    rb"(PuTTY-User-Key-File|(?=-----BEGIN|Bag Attributes|\{\s*\"type\").*BEGIN [A-Z0-9 ]*PRIVATE KEY)",
    re.DOTALL,
)
_LARGEST_KEY_BYTES = 32_768


@dataclass(frozen=True)
class Entry:
    path: Path
    name: str  # within the folder
    facts: os.stat_result

    @property
    def size(self) -> int:
        return self.facts.st_size if stat.S_ISREG(self.facts.st_mode) else 0


def enclosing(folder: Path) -> list[Path]:
    """The folder, and those above it up to the root of its git repository, if it is in one."""
    chain = [folder, *folder.parents]
    return chain[: 1 + next((depth for depth, each in enumerate(chain) if os.path.lexists(each / ".git")), 0)]


def entries(root: Path, listener: Listener) -> Iterator[Entry]:
    """In a fixed order, with each folder before its content. No link is followed, so nothing lies behind one."""
    with contextlib.ExitStack() as repositories:
        pending = [(_listing(root), _scope_of_root(root, repositories, listener))]
        while pending:
            listing, scope = pending[-1]
            if (path := next(listing, None)) is None:
                pending.pop()
                continue
            entry = Entry(path, path.relative_to(root).as_posix(), path.lstat())
            is_folder = stat.S_ISDIR(entry.facts.st_mode)
            own_verdict = ignore_files.verdict(scope.own_rules, path, is_folder)
            if path.name == ".git" or own_verdict:
                continue
            is_asked_for, is_tracked = own_verdict is False, bool(scope.repository and scope.repository.tracks(path))
            is_ignored = (is_folder or not is_tracked) and scope.ignores(path, is_folder)
            is_unwanted = (is_folder and _is_generated(path)) or (is_ignored and not is_asked_for)
            if is_unwanted and not is_tracked:
                continue
            if not (is_tracked or is_asked_for) and _is_secret(entry):
                listener.warn(f"{entry.name} is left out, as it looks secret; `!{path.name}` in {IGNORE_FILE} ships it")
                continue
            yield entry
            if is_folder:
                inner = replace(scope, only_tracked=is_unwanted, asks_git=scope.asks_git and not is_ignored)
                pending.append((_listing(path), inner.entering(path, repositories, listener)))


@dataclass(frozen=True)
class _Scope:
    """What decides on the entries of one folder."""

    own_rules: Rules = ()
    git_rules: Rules = ()
    repository: git.Repository | None = None
    asks_git: bool = False  # not in an ignored folder that was asked for, where git would ignore everything
    only_tracked: bool = False

    def ignores(self, path: Path, is_folder: bool) -> bool:
        if self.only_tracked:
            return True
        if self.repository and self.asks_git:
            return self.repository.ignores(path)
        return bool(ignore_files.verdict(self.git_rules, path, is_folder))

    def entering(self, folder: Path, repositories: contextlib.ExitStack, listener: Listener) -> "_Scope":
        scope = self
        if os.path.lexists(folder / ".git"):  # a submodule has only its own rules
            try:
                repository = repositories.enter_context(git.opened(folder))
                scope = _Scope(self.own_rules, repository=repository, asks_git=True)
            except git.Unavailable as error:
                listener.warn(f"in {folder}, all that .gitignore names is left out, even if git tracks it: {error}")
                scope = _Scope(self.own_rules, self.git_rules)
            scope = replace(scope, git_rules=scope.git_rules + ignore_files.read(folder, ".git/info/exclude"))
        return replace(
            scope,
            own_rules=scope.own_rules + ignore_files.read(folder, IGNORE_FILE),
            git_rules=scope.git_rules + ignore_files.read(folder, ".gitignore"),
        )


def _scope_of_root(root: Path, repositories: contextlib.ExitStack, listener: Listener) -> _Scope:
    top, *below = reversed(enclosing(root))
    scope = _Scope().entering(top, repositories, listener)
    for folder in below:
        if scope.ignores(folder, True) or ignore_files.verdict(scope.own_rules, folder, True):
            return _Scope(repository=scope.repository).entering(root, repositories, listener)  # it was named
        scope = scope.entering(folder, repositories, listener)
    return scope


def _listing(folder: Path) -> Iterator[Path]:
    return iter(sorted(folder.iterdir(), key=lambda each: each.name))


def _is_generated(folder: Path) -> bool:
    return folder.name == "__pycache__" or any(os.path.lexists(folder / mark) for mark in _MARKS_OF_AN_ENVIRONMENT)


def _is_secret(entry: Entry) -> bool:
    if not entry.size:
        return False
    if _NAME_OF_A_SECRET.fullmatch(entry.path.name):
        return True
    return entry.size <= _LARGEST_KEY_BYTES and bool(_PRIVATE_KEY.match(entry.path.read_bytes()))
