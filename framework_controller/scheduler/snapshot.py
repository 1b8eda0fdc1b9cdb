"""All that one decision may know."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from framework_controller import times
from framework_controller.scheduler import guarantees, shapes
from framework_controller.scheduler.capacity import Capacity
from framework_controller.scheduler.gang import Gang
from framework_controller.scheduler.shapes import Shape

_MOST_TERMS = 256  # a pod's event may have to try each, so those of gangs further back are left to the cluster


class Snapshot(NamedTuple):
    gangs: Sequence[Gang]
    capacity: Capacity
    now: float

    @classmethod
    def of(cls, gangs: Iterable[Gang], capacity: Capacity, now: float) -> "Snapshot":
        """Anti-affinity is between pairs, so only here is it known which marks each pod leaves and conflicts with."""
        gangs = list(gangs)
        repelling = sorted((gang for gang in gangs if gang.repulsions), key=attrgetter("seniority"))
        terms = dict.fromkeys(term for gang in repelling for term in gang.repulsions)
        capacity.mark_targets_of(set(islice(terms, _MOST_TERMS)))
        if capacity.of_gangs.holders or capacity.of_pods.holders:
            gangs = [_with_repulsions(gang, capacity) for gang in gangs]
        return cls(guarantees.marked(gangs, capacity) if capacity.sharing.guarantees else gangs, capacity, now)

    def valid_until(self, anybody_waits: bool) -> float:
        """The next moment at which time alone may change the decision."""
        moments = [moment for gang in self.gangs for moment in gang.moments]
        if anybody_waits:
            outside = self.capacity.passing.keys() - {gang.id for gang in self.gangs}
            pods = (pod for owner in outside for pod in self.capacity.passing[owner].values())
            moments += (pod.began + times.SETTLED_POD_SEC for pod in pods)
        return min((moment for moment in moments if moment > self.now), default=math.inf)


def _with_repulsions(gang: Gang, capacity: Capacity) -> Gang:
    version, known = capacity.marked_gangs.get(gang.id, (None, gang))
    if version is gang:
        return known

    def marked(role: str, shape: Shape) -> Shape:
        by_gangs, by_pods = (
            terms.against(gang.namespace, gang.labels.get(role, {})) for terms in (capacity.of_gangs, capacity.of_pods)
        )
        return shapes.repelled(shape, by_gangs, by_pods) if by_gangs or by_pods else shape

    roles = tuple(each._replace(shape=marked(each.name, each.shape)) for each in gang.roles)
    spans = tuple(each._replace(shape=marked(each.role, each.shape)) for each in gang.spans)
    added = tuple(each._replace(shape=marked(each.role, each.shape)) for each in gang.additions)
    is_same = (roles, spans, added) == (gang.roles, gang.spans, gang.additions)
    known = gang if is_same else replace(gang, roles=roles, spans=spans, additions=added)
    capacity.marked_gangs[gang.id] = gang, known
    return known
