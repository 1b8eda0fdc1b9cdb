"""The nodes as they will be if each gang runs until its deadline."""

import heapq
import math
from collections.abc import Iterable
from itertools import count

from framework_controller.scheduler.gang import Gang, by_node
from framework_controller.scheduler.placement import Placement
from framework_controller.scheduler.transaction import Transaction


class Forecast:
    def __init__(self, now: Transaction, placements: Iterable[Placement]) -> None:
        self.nodes = now.begin()
        self.time = 0.0
        self._ties = count()
        self._endings = [(each.ends_at, next(self._ties), each.usage) for each in placements if each.ends_at < math.inf]
        heapq.heapify(self._endings)

    def advance_until_room_for(self, gang: Gang) -> bool:
        """Returns False if no known end makes room."""
        while not self.nodes.fits(gang.roles):
            if not self._endings:
                return False
            self.time = max(self.time, self._endings[0][0])
            while self._endings and self._endings[0][0] <= self.time:
                self.nodes.evict(heapq.heappop(self._endings)[2])
        return True

    def start(self, gang: Gang) -> bool:
        """As soon as there is room for it. Returns False if that is not known."""
        if not (self.advance_until_room_for(gang) and (nodes := self.nodes.find(gang.roles))):
            return False
        self.nodes.place(usage := by_node(gang.roles, nodes))
        if gang.run_sec < math.inf:
            heapq.heappush(self._endings, (self.time + gang.run_sec, next(self._ties), usage))
        return True
