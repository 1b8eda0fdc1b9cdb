"""Where the controller and the scheduler meet.

It keeps the gangs in step with the cache, asks for a decision when one is due, and hands out that decision's writes in
their order. It overrides nothing, and does no I/O.
"""

import math
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from msgspec.structs import replace

from framework_controller.api.framework import Framework
from framework_controller.api.grant import Grant
from framework_controller.api.status import FrameworkStatus
from framework_controller.scheduler.algorithms import WithNodes, WithoutNodes
from framework_controller.scheduler.capacity import Capacity
from framework_controller.scheduler.news import News
from framework_controller.scheduler.pacing import Pacer
from framework_controller.scheduler.register import Register
from framework_controller.scheduler.steps.grant import AS_IT_IS
from framework_controller.scheduler.writes import Writes

Key = TypeVar("Key", bound=Hashable)

_NOTHING = Grant()


class GangBoard(Generic[Key]):
    def __init__(
        self, wake: Callable[[Key], None], own_key: Key, capacity: Capacity, clock: Callable[[], float]
    ) -> None:
        """When `own_key` is woken, `refresh` is to be called."""
        self.capacity = capacity
        self._wake, self._own_key, self._clock = wake, own_key, clock
        self._gangs = Register[Key](WithoutNodes(capacity), self._expire)
        self._writes = Writes[Key]()
        self._news = News[Key]()
        self._pacer = Pacer(clock)
        self._grants: dict[Key, Grant] = {}  # other than AS_IT_IS, by far the most common
        self._decided: set[Key] = set()

    def note(self, key: Key, framework: Framework | None) -> None:
        if self._gangs.note(key, framework, self._clock()):  # what was decided is not for this attempt
            self._decided.discard(key)
            self._news.told.pop(key, None)
            self._expire()

    def claim(self, key: Key, framework: Framework, status: FrameworkStatus) -> None:
        """Before a write, so that nothing is decided against it while the server takes its time."""
        self._writes.sent(key, takes_room=self._gangs.claim(key, framework, status))

    def pass_over(self, key: Key) -> None:
        """For a gang whose status the server refuses: it can neither take its turn nor give it up."""
        self._writes.pass_over(key, self._clock())
        self._expire()

    def room_changed(self, is_minor: bool = False) -> None:
        """After a change of the capacity's pods, nodes or quotas. While no gang lacks anything, it wakes nobody."""
        is_at_ease = not (self._grants or self._news.told)
        if isinstance(self._gangs.algorithm, WithNodes) and self._pacer.expire(is_minor) and not is_at_ease:
            self._wake(self._own_key)

    def rebuild(self, sees_nodes: bool, is_due: bool = False) -> None:
        """After a change of the nodes. `is_due` is for one of the classes, which alters how gangs are seen."""
        algorithm = WithNodes(self.capacity) if sees_nodes else WithoutNodes(self.capacity)
        if is_due or algorithm != self._gangs.algorithm:
            self._gangs.look_again(algorithm)
        self.room_changed()

    def namespace_changed(self, namespace: str) -> None:
        """After a change of its LimitRanges, or of the volumes that its claims are bound to."""
        self._gangs.look_again(self._gangs.algorithm, namespace)

    def grant(self, key: Key) -> Grant:
        """To be asked when the cache has the key's stored status."""
        self._gangs.settle(key)
        if self._writes.settle(key):
            self._expire()
        if key not in self._gangs:
            return _NOTHING
        last = self._grant(key)
        stops = (own := last.allocation) and (own.is_preempted or own.sizes or own.may_move)
        is_urgent = last.may_add or stops
        self._decide_if_due(is_urgent=bool(is_urgent), asker=key)
        return replace(self._grant(key), explanation=self._news.told.get(key), barred=self._gangs.barred(key))

    def refresh(self) -> float | None:
        """Wakes every gang whose grant has changed. Returns when it is to be called again."""
        self._decide_if_due()
        for key in self._news.tell(self._clock()):
            self._wake(key)
        due = min(self._pacer.due_at, self._news.due_at)
        return due if due < math.inf else None

    def _grant(self, key: Key) -> Grant:
        return self._grants.get(key, AS_IT_IS) if key in self._decided else _NOTHING

    def _decide_if_due(self, is_urgent: bool = False, asker: Key | None = None) -> None:
        if not self._pacer.is_outdated:
            return
        if is_urgent or not self._pacer.is_resting:
            self._decide(asker)
        elif asker is not None:
            self._wake(self._own_key)

    def _decide(self, asker: Key | None) -> None:
        now = self._clock()
        keys, decision = self._gangs.decide(now, without=self._writes.passed_over(now))
        grants = decision.grants | self._writes.hand_out(decision, keys, now)
        fresh = {key: grants.get(gang, _NOTHING) for gang, key in keys.items()}
        changed = {key for key, grant in fresh.items() if grant != self._grant(key)}
        self._grants, self._decided = {key: each for key, each in fresh.items() if each is not AS_IT_IS}, set(fresh)
        changed |= self._news.renew({keys[gang]: each for gang, each in decision.explanations.items()}, changed, now)
        for key in (key for key in fresh if key in changed and key != asker):
            self._wake(key)
        self._pacer.decided(now, min(decision.valid_until, self._writes.look_again_at))
        if min(self._pacer.due_at, self._news.due_at) < math.inf:
            self._wake(self._own_key)

    def _expire(self) -> None:
        self._pacer.expire()
        self._wake(self._own_key)
