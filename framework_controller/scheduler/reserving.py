"""The room that is kept for the head, and the time until which others may use it."""

import heapq
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count

from framework_controller.api.resources import GPUS
from framework_controller.api.status import Assignment
from framework_controller.scheduler import preempting, stretching
from framework_controller.scheduler.gang import Gang, Stage, by_node
from framework_controller.scheduler.holding import Holder
from framework_controller.scheduler.room import Rank, Room, Trial


@dataclass(frozen=True)
class Reservation:
    head: Gang
    nodes: Assignment
    room: Room  # what the head can count on, when it starts. What it leaves of that is anybody's
    starts_at: float | None = None  # at the latest. A gang that ends by then may use the reserved room
    is_imminent: bool = False  # it waits only for pods to go
    victims: Sequence[Holder] = ()
    shrunk: Mapping[Holder, stretching.Sizes] = field(default_factory=dict)  # these give up only a part


class Forecast:
    """The room as it will be if each gang runs until its deadline."""

    def __init__(self, room: Room, holders: Iterable[Holder]) -> None:
        self.room = room
        self.time = 0.0
        self._ties = count()
        self._endings = [(each.ends_at, next(self._ties), each.amounts) for each in holders if each.ends_at < math.inf]
        heapq.heapify(self._endings)

    def advance_until_room_for(self, gang: Gang) -> bool:
        """Returns False if no known end makes room."""
        trial = Trial(self.room, gang.roles)
        while not trial.fits:
            if not self._endings:
                return False
            self.time = max(self.time, self._endings[0][0])
            while self._endings and self._endings[0][0] <= self.time:
                trial.release(heapq.heappop(self._endings)[2])
        return True

    def start(self, gang: Gang) -> bool:
        """As soon as there is room for it. Returns False if that is not known."""
        if not (self.advance_until_room_for(gang) and (nodes := self.room.place(gang.roles))):
            return False
        self.room.take(taken := by_node(gang.roles, nodes))
        if gang.run_sec < math.inf:
            heapq.heappush(self._endings, (self.time + gang.run_sec, next(self._ties), taken))
        return True


def reserve(head: Gang, free: Room, emptied: Room, holders: Sequence[Holder]) -> Reservation | None:
    """For a gang that does not fit `free`. None if it does not fit `emptied`, which is without any gang, either."""
    if emptied.place(head.roles) is None:
        return None
    room = free.copy()
    evictable: list[Holder] = []
    staying: list[Holder] = []
    for each in holders:
        if each.gang.stage is Stage.LEAVING:
            room.release(each.amounts)
        else:
            (evictable if preempting.may_preempt(head, each.gang) else staying).append(each)
    if nodes := _choose(head, free, room):
        return Reservation(head, nodes, room, is_imminent=True)

    if shrunk := stretching.make_room(head, room, evictable):
        return Reservation(head, _choose(head, free, room) or {}, room, is_imminent=True, shrunk=shrunk)
    victims = preempting.victims(head, room, evictable) if evictable else []
    for each in victims or evictable:
        room.release(each.amounts)
    if victims and (nodes := _choose(head, free, room)):
        return Reservation(head, nodes, room, is_imminent=True, victims=victims)

    forecast = Forecast(room.copy(), staying)
    if forecast.advance_until_room_for(head) and (nodes := _choose(head, room, forecast.room)):
        return Reservation(head, nodes, forecast.room, forecast.time)
    return Reservation(head, _choose(head, room, emptied) or {}, room)


def _choose(head: Gang, now: Room, later: Room) -> Assignment | None:
    return later.place(head.roles, _nearest(head, now, later))


def _nearest(head: Gang, now: Room, later: Room) -> Rank:
    """It gives up a node that it has reserved only for one where it has nothing to wait for."""
    reserved, shape = by_node(head.roles, head.reserved), max(head.roles, key=lambda role: role.shape.gpus).shape

    def rank(node: str) -> tuple[bool, bool, int]:
        fitting = now.count(shape, [node])
        must_wait = not fitting or fitting < min(later.count(shape, [node]), sum(role.pods for role in head.roles))
        return must_wait, node not in reserved, -now.amounts[node][GPUS]

    return rank
