"""The gangs that a decision is about: as they are stored, or as a write that takes room will make them."""

from collections.abc import Callable, Hashable, Set
from typing import Generic, NamedTuple, TypeVar

from framework_controller.api.framework import Framework
from framework_controller.api.status import FrameworkStatus, GangPhase
from framework_controller.scheduler.algorithms import Algorithm
from framework_controller.scheduler.decision import Decision
from framework_controller.scheduler.gang import Gang
from framework_controller.scheduler.without_nodes import Contender

Key = TypeVar("Key", bound=Hashable)


class _Entry(NamedTuple):
    framework: Framework
    view: Gang | Contender


class Register(Generic[Key]):
    def __init__(self, algorithm: Algorithm, on_change: Callable[[], None]) -> None:
        self.algorithm = algorithm
        self._on_change = on_change
        self._stored: dict[Key, _Entry] = {}
        self._claimed: dict[Key, _Entry] = {}
        self._departed: dict[str, Gang] = {}  # by id

    def __contains__(self, key: Key) -> bool:
        return key in self._stored

    def barred(self, key: Key) -> frozenset[str] | None:
        return view.barred if isinstance(view := self._stored[key].view, Gang) else None

    def note(self, key: Key, framework: Framework | None, now: float) -> bool:
        """Returns whether a gang that was known has left, or begun another attempt or stage."""
        old = self._stored.get(key)
        if (old.framework if old else None) is framework:
            return False
        self._set(self._stored, key, framework)
        new = self._stored.get(key)
        if old and not (new and new.view.id == old.view.id) and (rest := self.algorithm.after_departure(old.view, now)):
            self._departed[rest.id] = rest
        return bool(old and not (new and _attempt(new.framework) == _attempt(old.framework)))

    def claim(self, key: Key, framework: Framework, status: FrameworkStatus) -> bool:
        """Returns whether that status takes room. It then counts from now on, so that none is granted twice."""
        if takes_room := (_places(status) and not _places(framework.status)) or _has_grown(framework.status, status):
            self._set(self._claimed, key, framework.with_status(status))
        return takes_room

    def settle(self, key: Key) -> None:
        self._set(self._claimed, key, None)

    def look_again(self, algorithm: Algorithm, namespace: str | None = None) -> None:
        if type(algorithm) is not type(self.algorithm):
            self._departed.clear()
        self.algorithm = algorithm
        for entries in (self._stored, self._claimed):
            for key, entry in list(entries.items()):
                if namespace in (None, entry.framework.metadata.namespace):
                    self._set(entries, key, entry.framework)

    def decide(self, now: float, without: Set[Key]) -> tuple[dict[str, Key], Decision]:
        """Also returns the key of each gang, by its id."""
        views = {key: entry.view for key, entry in (self._stored | self._claimed).items() if key not in without}
        keys = {view.id: key for key, view in views.items()}
        self._departed = {
            name: gang
            for name, gang in self._departed.items()
            if name not in keys and now < gang.counts_until and self.algorithm.after_departure(gang, now)
        }
        return keys, self.algorithm.decide([*self._departed.values(), *views.values()], now)

    def _set(self, entries: dict[Key, _Entry], key: Key, framework: Framework | None) -> None:
        old, view = entries.pop(key, None), framework and self.algorithm.view(framework)
        if framework and view:
            entries[key] = _Entry(framework, view)
        if (old and old.view) != view:
            self._on_change()


def _places(status: FrameworkStatus | None) -> bool:
    return bool(status and status.gang and status.gang.phase is GangPhase.PLACING)


def _has_grown(stored: FrameworkStatus | None, status: FrameworkStatus) -> bool:
    before, now = ((each and each.gang and each.gang.admitted_tasks) or {} for each in (stored, status))
    return any(size > before.get(role, 0) for role, size in now.items())


def _attempt(framework: Framework) -> tuple[str, int, int]:
    attempt = framework.status and framework.status.attempt_status
    return framework.metadata.uid, attempt.id if attempt else 0, (attempt and attempt.stage) or 0
