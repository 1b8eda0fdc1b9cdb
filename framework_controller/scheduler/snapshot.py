"""All that one decision may know."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from framework_controller.scheduler.capacity import SETTLED_AFTER_SEC, Capacity
from framework_controller.scheduler.gang import Gang


class Snapshot(NamedTuple):
    gangs: Sequence[Gang]
    capacity: Capacity
    now: float

    def valid_until(self, anybody_waits: bool) -> float:
        """The next moment at which time alone may change the decision."""
        moments = [moment for gang in self.gangs for moment in gang.moments]
        if anybody_waits:
            outside = self.capacity.passing.keys() - {gang.id for gang in self.gangs}
            pods = (pod for owner in outside for pod in self.capacity.passing[owner].values())
            moments += (pod.began + SETTLED_AFTER_SEC for pod in pods)
        return min((moment for moment in moments if moment > self.now), default=math.inf)
