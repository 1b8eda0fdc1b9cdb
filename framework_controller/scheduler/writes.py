"""Which of a decision's writes have been handed out or sent. A gang that holds up the others' is passed over."""

import math
from collections.abc import Hashable, Mapping, Set
from typing import Generic, TypeVar

from framework_controller import times
from framework_controller.api.grant import Grant
from framework_controller.scheduler.decision import Decision, WriteKind

Key = TypeVar("Key", bound=Hashable)


class Writes(Generic[Key]):
    def __init__(self) -> None:
        self._due: dict[Key, WriteKind] = {}
        self._under_way: dict[Key, WriteKind] = {}  # sent, and not yet known to be stored or to have failed
        self._awaited_until: dict[Key, float] = {}  # those behind which other writes wait
        self._passed_over_until: dict[Key, float] = {}

    @property
    def look_again_at(self) -> float:
        return min([*self._awaited_until.values(), *self._passed_over_until.values()], default=math.inf)

    def hand_out(self, decision: Decision, keys: Mapping[str, Key], now: float) -> dict[str, Grant]:
        due = decision.due({kind for key, kind in self._under_way.items() if key not in self._passed_over_until})
        self._due = {keys[each.gang]: each.kind for each in due}
        awaited = [*self._under_way, *(key for key, kind in self._due.items() if kind is not WriteKind.EVICTION)]
        self._awaited_until = {
            key: self._awaited_until.get(key, now + times.PASSED_OVER_SEC)
            for key in awaited
            if len(due) < len(decision.writes) and key not in self._passed_over_until
        }
        return {each.gang: each.grant for each in due}

    def sent(self, key: Key, takes_room: bool) -> None:
        if kind := self._due.get(key, WriteKind.START if takes_room else None):
            self._under_way[key] = kind

    def settle(self, key: Key) -> bool:
        """Returns whether other writes have waited for that one."""
        return self._under_way.pop(key, None) is not None and key in self._awaited_until

    def pass_over(self, key: Key, now: float) -> None:
        self._awaited_until.pop(key, None)
        self._passed_over_until[key] = now + times.PASSED_OVER_SEC

    def passed_over(self, now: float) -> Set[Key]:
        for key in [key for key, until in self._awaited_until.items() if until <= now]:
            self.pass_over(key, now)
        self._passed_over_until = {key: until for key, until in self._passed_over_until.items() if until > now}
        return self._passed_over_until.keys()
