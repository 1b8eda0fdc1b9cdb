"""What each namespace may still take."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from framework_controller.api import resources
from framework_controller.api.capacity import Scope
from framework_controller.scheduler.capacity import Capacity
from framework_controller.scheduler.gang import Gang, Role
from framework_controller.scheduler.placement import Placement
from framework_controller.scheduler.shapes import Shape


class Excess(NamedTuple):
    quota: str
    key: str
    needed: int
    left: int
    hard: int


class _Limit(NamedTuple):
    namespace: str
    quota: str
    key: str
    used: int
    hard: int
    scopes: tuple[Scope, ...]


class Quotas:
    def __init__(self, capacity: Capacity, placements: Iterable[Placement]) -> None:
        self._stored = capacity.quotas
        self._limits: dict[str, list[_Limit]] = {}  # by namespace
        self._taken: Counter[_Limit] = Counter()  # beyond what the quota has counted
        self._of_gangs: Counter[_Limit] = Counter()  # what comes back when they end
        self._has_set_aside: set[str] = set()
        for placement in placements if self._stored else ():
            if (namespace := placement.gang.namespace) in self._stored:
                self.take(namespace, _yet_to_be_created(placement, capacity))
                self._of_gangs.update(self._needs(namespace, placement.gang.roles))

    def excess(self, gang: Gang) -> Excess | None:
        if gang.namespace not in self._stored:
            return None
        found = (excess for _, excess in self._excesses(gang))
        return max(found, key=lambda each: each.needed > each.hard, default=None)

    def pods_left(self, namespace: str, shape: Shape) -> int:
        needs = self._needs(namespace, [Role("", shape, 1)])
        return min((self._left(limit) // each for limit, each in needs.items()), default=sys.maxsize)

    def start(self, gang: Gang) -> None:
        self.take(gang.namespace, gang.roles)
        self._of_gangs.update(self._needs(gang.namespace, gang.roles))

    def set_aside(self, gang: Gang) -> None:
        """For the first gang that waits in a namespace, or smaller ones would take its quota for ever."""
        if gang.namespace in self._has_set_aside or gang.namespace not in self._stored:
            return
        if any(each.needed > min(each.left + self._of_gangs[limit], each.hard) for limit, each in self._excesses(gang)):
            return  # the end of other gangs would not help it
        self._has_set_aside.add(gang.namespace)
        self.take(gang.namespace, gang.roles)

    def take(self, namespace: str, roles: Iterable[Role]) -> None:
        self._taken.update(self._needs(namespace, tuple(roles)))

    def _excesses(self, gang: Gang) -> Iterator[tuple[_Limit, Excess]]:
        for limit, needed in self._needs(gang.namespace, gang.roles).items():
            if needed > (left := self._left(limit)):
                yield limit, Excess(limit.quota, limit.key, needed, max(left, 0), limit.hard)

    def _left(self, limit: _Limit) -> int:
        return limit.hard - limit.used - self._taken[limit]

    def _needs(self, namespace: str, roles: Iterable[Role]) -> dict[_Limit, int]:
        needs: dict[_Limit, int] = {}
        for limit in self._limits_of(namespace) if namespace in self._stored else ():
            for _, shape, pods, *_ in roles:
                if (amount := shape.quota.get(limit.key, 0) * pods) and all(_is_in(shape, s) for s in limit.scopes):
                    needs[limit] = needs.get(limit, 0) + amount
        return needs

    def _limits_of(self, namespace: str) -> list[_Limit]:
        if namespace not in self._limits:
            self._limits[namespace] = [
                _Limit(
                    namespace, quota.metadata.name, key, int(used.get(key, 0) * 1000), int(hard * 1000), quota.scopes
                )
                for quota in self._stored[namespace].values()
                for used in [resources.parsed(quota.status.used)]
                for key, hard in resources.parsed(quota.status.hard).items()
            ]
        return self._limits[namespace]


def _yet_to_be_created(placement: Placement, capacity: Capacity) -> Iterator[Role]:
    """A quota counts a pod from its creation, whether it has a node or not."""
    for role in placement.unbound:
        yield role._replace(pods=max(role.pods - capacity.pending[placement.gang.id, role.name], 0))


def _is_in(shape: Shape, scope: Scope) -> bool:
    value = dict(shape.scopes).get(scope.scope_name)
    if scope.operator in ("In", "NotIn"):
        return (value in scope.values) == (scope.operator == "In")
    return (value is not None) == (scope.operator == "Exists")
