"""The queue's view of all built-in gangs, which the controller keeps in step with its cache. It does no I/O."""

import dataclasses
import math
from collections.abc import Callable, Hashable
from typing import Generic, NamedTuple, TypeVar

from msgspec.structs import replace

from framework_controller.api.framework import Framework
from framework_controller.api.grant import Explanation, Grant
from framework_controller.api.positions import stretch
from framework_controller.api.status import FrameworkStatus, GangPhase
from framework_controller.scheduler import frameworks, grants, schedule, without_nodes
from framework_controller.scheduler.capacity import SETTLED_AFTER_SEC, Capacity
from framework_controller.scheduler.decision import Decision
from framework_controller.scheduler.gang import Gang, GangState
from framework_controller.scheduler.snapshot import Snapshot
from framework_controller.scheduler.without_nodes import Contender

Key = TypeVar("Key", bound=Hashable)

NEWS_DELAY_SEC = 2  # a start follows an end at once, and those that wait are told of both in one write
RESPITE_SEC = 5  # for a gang whose pod has ended to store what follows, before another gives way in its stead
_PASSED_OVER_SEC = 30
_REST_FACTOR = 3  # after a decision, the controller does other work for this many times as long
_MINOR_REST_FACTOR = 30
_LONGEST_REST_SEC = 60
_NOTHING = Grant()


class _Entry(NamedTuple):
    framework: Framework
    status: FrameworkStatus | None
    view: Gang | Contender


class GangBoard(Generic[Key]):
    def __init__(
        self, wake: Callable[[Key], None], own_key: Key, capacity: Capacity, clock: Callable[[], float]
    ) -> None:
        """When `own_key` is woken, `refresh` is to be called."""
        self.capacity = capacity
        self._wake, self._own_key, self._clock = wake, own_key, clock
        self._sees_nodes = False
        self._offered: frozenset[str] = frozenset()
        self._stored: dict[Key, _Entry] = {}
        self._claims: dict[Key, _Entry] = {}  # tokens whose write is under way, or got no answer
        self._departed: dict[str, Gang] = {}  # by id: gangs that have gone before their pods
        self._passed_over: dict[Key, float] = {}  # until when
        self._grants: dict[Key, Grant] = {}
        self._told: dict[Key, Explanation] = {}
        self._news: dict[Key, Explanation] = {}
        self._news_due = math.inf
        self._valid_until = math.inf
        self._rests_until = self._minor_due = 0.0
        self._respite_began = math.inf
        self._is_at_ease = True  # no gang lacks anything

    def note(self, key: Key, framework: Framework | None) -> None:
        old = self._stored.get(key)
        if (old.framework if old else None) is framework:
            return
        self._set(self._stored, key, self._entry(framework, framework.status) if framework else None)
        new = self._stored.get(key)
        if old and (new is None or _attempt(new) != _attempt(old)):  # what was decided is not for this one
            self._grants.pop(key, None)
            self._told.pop(key, None)
            self._expire()
        is_gone = old and not (new and new.view.id == old.view.id)
        if old and is_gone and isinstance(gang := old.view, Gang) and gang.id in self.capacity.holdings:
            self._departed[gang.id] = dataclasses.replace(
                gang, state=GangState.LEAVING, roles=(), ends_at=self._clock()
            )

    def claim(self, key: Key, framework: Framework, status: FrameworkStatus) -> None:
        """Before a write, so that the same room is not granted twice while the server takes its time."""
        if (_places(status) and not _places(framework.status)) or _has_grown(framework.status, status):
            self._set(self._claims, key, self._entry(framework, status))

    def pass_over(self, key: Key) -> None:
        """For a gang whose status the server refuses: it can neither take its turn nor give it up."""
        if key in self._stored:
            self._passed_over[key] = self._clock() + _PASSED_OVER_SEC
            self._expire()

    def room_changed(self, is_minor: bool = False) -> None:
        """After a change of the capacity's pods, nodes or quotas. A minor one may wait, and share a later decision."""
        if not self._sees_nodes:
            return
        if self._is_at_ease or not (is_minor and 0 < self._minor_due - self._clock() <= _LONGEST_REST_SEC):
            self._expire(is_pressing=not self._is_at_ease)
        elif self._minor_due < self._valid_until:
            self._valid_until = self._minor_due
            self._wake(self._own_key)

    def rebuild(self, sees_nodes: bool, is_due: bool = False) -> None:
        """After a change of the nodes. `is_due` is for one of the classes, which alters how gangs are seen."""
        offered = frozenset(self.capacity.index.offers)
        if is_due or (sees_nodes, offered) != (self._sees_nodes, self._offered):
            self._sees_nodes, self._offered = sees_nodes, offered
            for entries in (self._stored, self._claims):
                for key, entry in list(entries.items()):
                    self._set(entries, key, self._entry(entry.framework, entry.status))
        self.room_changed()

    def grant(self, key: Key) -> Grant:
        """To be asked when the cache has the key's stored status."""
        self._set(self._claims, key, None)
        if key not in self._stored:
            return _NOTHING
        last = self._grants.get(key, _NOTHING)
        is_urgent = last.may_add or (last.allocation and (last.allocation.is_preempted or last.allocation.sizes))
        self._decide_if_due(is_urgent=bool(is_urgent), asker=key)
        grant = self._grants.get(key, _NOTHING)
        return replace(grant, explanation=self._told[key]) if key in self._told else grant

    def refresh(self) -> float | None:
        """Wakes every gang whose grant has changed. Returns when it is to be called again."""
        self._decide_if_due()
        if self._clock() >= self._news_due:
            news, self._news, self._news_due = self._news, {}, math.inf
            for key in filter(self._told.__contains__, news):
                self._told[key] = news[key]
                self._wake(key)
        due = min(max(self._valid_until, self._rests_until if self._is_resting else 0), self._news_due)
        return due if due < math.inf else None

    @property
    def _is_resting(self) -> bool:
        return 0 < self._rests_until - self._clock() <= _LONGEST_REST_SEC  # the clock may have jumped

    def _decide_if_due(self, is_urgent: bool = False, asker: Key | None = None) -> None:
        now = self._clock()
        if now < self._valid_until:
            return
        if self._is_resting and not is_urgent:
            if asker is not None:
                self._wake(self._own_key)
            return
        self._passed_over = {key: until for key, until in self._passed_over.items() if until > now}
        views = {
            key: entry.view for key, entry in (self._stored | self._claims).items() if key not in self._passed_over
        }
        decided = self._decide(list(views.values()), now)
        self._give_respite(decided, now)
        before, told = self._grants, self._told
        self._grants, self._told, self._news = {}, {}, {}
        for key, view in views.items():
            grant, explanation = decided.grants.get(view.id, _NOTHING), decided.explanations.get(view.id)
            self._grants[key] = grant
            if explanation:  # a gang whose grant changes writes its status anyway, so it hears at once
                self._told[key] = known = told.get(key, explanation) if grant == before.get(key) else explanation
                if _gist(known) != _gist(explanation):
                    self._news[key] = explanation
            if key != asker and (grant != before.get(key) or bool(explanation) != (key in told)):
                self._wake(key)
        self._is_at_ease = all(grant is grants.AS_IT_IS for grant in self._grants.values()) and not self._told
        self._news_due = min(self._news_due, now + NEWS_DELAY_SEC) if self._news else math.inf
        self._valid_until = min([decided.valid_until, *self._passed_over.values()])
        took = self._clock() - now
        self._rests_until, self._minor_due = (now + took * (1 + each) for each in (_REST_FACTOR, _MINOR_REST_FACTOR))
        if min(self._valid_until, self._news_due) < math.inf:
            self._wake(self._own_key)

    def _decide(self, views: list[Gang | Contender], now: float) -> Decision:
        if not self._sees_nodes:
            return without_nodes.decide([each for each in views if isinstance(each, Contender)], now)
        gangs = {each.id: each for each in views if isinstance(each, Gang)}
        self._departed = {
            owner: gang
            for owner, gang in self._departed.items()
            if owner in self.capacity.holdings and owner not in gangs and now < gang.ends_at + SETTLED_AFTER_SEC
        }
        for owner in self.capacity.passing.keys() - gangs.keys():
            self.capacity.forget_settled(owner, now)
        return schedule.decide(Snapshot([*(self._departed | gangs).values()], self.capacity, now))

    def _give_respite(self, decided: Decision, now: float) -> None:
        self._respite_began = min(self._respite_began, now) if decided.respites else math.inf
        if decided.respites and now < (end := self._respite_began + RESPITE_SEC):
            decided.grants |= decided.respites
            decided.valid_until = min(decided.valid_until, end)

    def _entry(self, framework: Framework, status: FrameworkStatus | None) -> _Entry | None:
        view: Gang | Contender | None
        current = framework if status is framework.status else framework.with_status(status)
        if self._sees_nodes:
            view = frameworks.gang_of(current, status, self.capacity, self._offered)
        else:
            view = without_nodes.contender(current, status, self.capacity.weights)
        return _Entry(framework, status, view) if view else None

    def _set(self, entries: dict[Key, _Entry], key: Key, entry: _Entry | None) -> None:
        old = entries.pop(key, None)
        if entry:
            entries[key] = entry
        if (old and old.view) != (entry and entry.view):
            self._expire()

    def _expire(self, is_pressing: bool = True) -> None:
        self._valid_until = 0.0
        if is_pressing:
            self._wake(self._own_key)


def _places(status: FrameworkStatus | None) -> bool:
    return bool(status and status.gang and status.gang.phase is GangPhase.PLACING)


def _has_grown(stored: FrameworkStatus | None, status: FrameworkStatus) -> bool:
    before, now = ((each and each.gang and each.gang.admitted_tasks) or {} for each in (stored, status))
    return any(size > before.get(role, 0) for role, size in now.items())


def _attempt(entry: _Entry) -> tuple[str, int, int]:
    attempt = entry.status and entry.status.attempt_status
    return entry.framework.metadata.uid, attempt.id if attempt else 0, (attempt and attempt.stage) or 0


def _gist(explanation: Explanation) -> tuple[object, ...]:
    return stretch(explanation.position), explanation.text, explanation.starts_at, explanation.stall
