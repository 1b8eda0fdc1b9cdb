"""The nodes as they will be if each gang runs until its deadline."""

import math
from bisect import insort
from collections.abc import Iterable, Iterator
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
        self._advance_until_gpus_for(gang)
        return self._advance_until_it_fits(gang)

    def start(self, gang: Gang) -> bool:
        """As soon as there is room for it. Returns False if that is not known."""
        self._advance_until_gpus_for(gang)
        nodes = self.nodes.find(gang.roles)  # GPUs are mostly all that it lacks
        if not (nodes or (self._advance_until_it_fits(gang) and (nodes := self.nodes.find(gang.roles)))):
            return False
        self.add(Placement(gang, nodes, by_node(gang.roles, nodes), self.time + gang.run_sec))
        return True

    def _advance_until_it_fits(self, gang: Gang) -> bool:
        running = self._running
        while not self.nodes.fits(gang.roles):
            if not running:
                return False
            self.time = max(self.time, running[-1].ends_at)
            while running and running[-1].ends_at <= self.time:
                self.nodes.evict(running.pop().usage)
        return True

    def _advance_until_gpus_for(self, gang: Gang) -> None:
        """Thousands of gangs may have to end first, so for those it counts nothing but GPUs."""
        self.nodes = self.nodes.begin(evicting=self._ending_for(max(gang.roles, key=lambda role: role.shape.gpus)))

    def _ending_for(self, role: Role) -> Iterator[Usage]:
        if not (each := role.shape.gpus):
            return
        amounts_of, running, last_end = self.nodes.free, self._running, -math.inf
        free = {node: amounts_of[node][GPUS] for node in self.nodes.index.candidates(role)}
        lacking = role.pods - sum([gpus // each for gpus in free.values() if gpus > 0])
        while running and (lacking > 0 or running[-1].ends_at <= last_end):
            last_end = (ended := running.pop()).ends_at
            yield ended.usage
            for node, amounts in ended.usage.items():
                if (before := free.get(node)) is not None:
                    free[node] = after = before + amounts.get(GPUS, 0)
                    if after >= each:
                        lacking -= after // each - max(before, 0) // each
        self.time = max(self.time, last_end)
