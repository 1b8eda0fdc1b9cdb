"""The nodes as they will be if each gang runs until its deadline."""

import math
from bisect import insort
from collections.abc import Iterable
from operator import attrgetter

from framework_controller.api.resources import GPUS
from framework_controller.scheduler.gang import Gang, Role, Usage, by_node
from framework_controller.scheduler.placement import Placement
from framework_controller.scheduler.transaction import Transaction

_END = attrgetter("ends_at")


class Forecast:
    def __init__(self, now: Transaction, placements: Iterable[Placement]) -> None:
        self.nodes = now.begin()
        self.time = 0.0
        self._running = sorted((each for each in placements if each.ends_at < math.inf), key=_END, reverse=True)

    def add(self, placement: Placement) -> None:
        if placement.ends_at > self.time:
            self.nodes.place(placement.usage)
            if placement.ends_at < math.inf:
                insort(self._running, placement, key=lambda each: -each.ends_at)

    def advance_until_room_for(self, gang: Gang) -> bool:
        """Returns False if no known end makes room."""
        self.nodes = self.nodes.begin(evicting=self._until_gpus_for(max(gang.roles, key=lambda role: role.shape.gpus)))
        while not self.nodes.fits(gang.roles):
            if not self._running:
                return False
            for usage in self._next_to_end():
                self.nodes.evict(usage)
        return True

    def start(self, gang: Gang) -> bool:
        """As soon as there is room for it. Returns False if that is not known."""
        if not (self.advance_until_room_for(gang) and (nodes := self.nodes.find(gang.roles))):
            return False
        self.add(Placement(gang, nodes, by_node(gang.roles, nodes), self.time + gang.run_sec))
        return True

    def _until_gpus_for(self, role: Role) -> list[Usage]:
        """Thousands of gangs may have to end first, so for those it counts nothing but GPUs."""
        if not (each := role.shape.gpus):
            return []
        free = {node: self.nodes.free[node][GPUS] for node in self.nodes.index.candidates(role)}
        lacking, ended = role.pods - sum([gpus // each for gpus in free.values() if gpus > 0]), list[Usage]()
        while lacking > 0 and self._running:
            for usage in self._next_to_end():
                ended.append(usage)
                for node, amounts in usage.items():
                    if (before := free.get(node)) is not None:
                        free[node] = after = before + amounts.get(GPUS, 0)
                        if after >= each:
                            lacking -= after // each - max(before, 0) // each
        return ended

    def _next_to_end(self) -> list[Usage]:
        running, ended = self._running, []
        self.time = time = max(self.time, running[-1].ends_at)
        while running and running[-1].ends_at <= time:
            ended.append(running.pop().usage)
        return ended
