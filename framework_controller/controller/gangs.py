"""The arbiter's view of all built-in gangs, kept in step with the cache."""

import math
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Generic, TypeVar

from framework_controller.api.framework import Framework
from framework_controller.api.status import FrameworkStatus, GangPhase
from framework_controller.reconcile.gang import arbiter
from framework_controller.reconcile.gang.arbiter import Contender, Ruling

Key = TypeVar("Key", bound=Hashable)

_EXCUSED_SEC = 30


class GangBoard(Generic[Key]):
    def __init__(self, wake: Callable[[Key], None]) -> None:
        self._wake = wake
        self._stored: dict[Key, Contender] = {}
        self._claims: dict[Key, Contender] = {}  # tokens whose write is under way, or got no answer
        self._excused: dict[Key, float] = {}
        self._rulings: dict[Key, Ruling] = {}
        self._valid_until = 0.0

    def note(self, key: Key, framework: Framework | None) -> None:
        self._set(self._stored, key, arbiter.contender(framework, framework.status) if framework else None)

    def claim(self, key: Key, framework: Framework, status: FrameworkStatus) -> None:
        """Before a write, so that the token is not granted twice while the server takes its time."""
        if status.gang and status.gang.phase is GangPhase.PLACING:
            self._set(self._claims, key, arbiter.contender(framework, status))

    def excuse(self, key: Key, now: float) -> None:
        """A gang whose status the server refuses can neither take the token nor give it up, so it is passed over."""
        if key in self._stored:
            self._excused[key] = now + _EXCUSED_SEC
            self._valid_until = 0.0

    def ruling(self, key: Key, now: float) -> Ruling | None:
        """To be asked when the cache has the key's stored status. Wakes every gang whose ruling has changed."""
        self._set(self._claims, key, None)
        if now >= self._valid_until:
            self._excused = {each: until for each, until in self._excused.items() if until > now}
            contenders = {
                each: gang for each, gang in (self._stored | self._claims).items() if each not in self._excused
            }
            by_name = arbiter.arbitrate(contenders.values(), now)
            rulings = {each: by_name[gang.name] for each, gang in contenders.items() if gang.name in by_name}
            for each, ruling in rulings.items():
                if ruling.has_token and not (ruling.others_run or ruling.others_hold):
                    last = self._rulings.get(each, ruling)
                    rulings[each] = ruling = replace(ruling, alone_since=last.alone_since or now)
                if ruling != self._rulings.get(each) and each != key:
                    self._wake(each)
            self._rulings = rulings
            moments = [moment for gang in contenders.values() for moment in gang.moments if moment > now]
            self._valid_until = min([*moments, *self._excused.values()], default=math.inf)
        return self._rulings.get(key)

    def next_moment(self, key: Key, now: float) -> float | None:
        """Each gang sees to it that the board is asked when time changes its standing."""
        gang = self._stored.get(key)
        moments = (*gang.moments, self._excused.get(key, 0)) if gang else ()
        return min((moment for moment in moments if moment > now), default=None)

    def _set(self, contenders: dict[Key, Contender], key: Key, gang: Contender | None) -> None:
        if gang == contenders.get(key):
            return
        self._valid_until = 0.0
        if gang is None:
            del contenders[key]
        else:
            contenders[key] = gang
