"""What is free on each node, and how a gang's pods are packed into it."""

import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

from framework_controller.api.grant import pod_total
from framework_controller.api.resources import GPUS, Amounts
from framework_controller.api.status import Assignment
from framework_controller.scheduler.capacity import Capacity
from framework_controller.scheduler.gang import Role, add
from framework_controller.scheduler.nodes import NodeIndex
from framework_controller.scheduler.shapes import Constraints, Shape

Rank = Callable[[str], Any]  # of a node. The least is used first, and among equals the fullest


def slots(amounts: Amounts, shape: Shape) -> int:
    """How many such pods fit."""
    most = sys.maxsize
    for name, amount in shape.requests.items():  # GPUs come first, and are what lacks most often
        if amount and (fitting := amounts.get(name, 0) // amount) < most:
            if fitting <= 0:
                return 0
            most = fitting
    return most


def _no_rank(node: str) -> int:
    return 0


class Room:
    def __init__(self, index: NodeIndex, amounts: dict[str, Amounts]) -> None:
        self.index = index
        self.amounts = amounts  # by node. The values are never changed in place, so copies share them
        # How many pods fit in all. Thousands of gangs are turned away by these, without a look at any node.
        self._counts: dict[Shape, int] = {}
        self._counts_by_gpus: dict[tuple[Constraints, int], int] = {}
        self._are_counts_exact = True  # otherwise they may be too high
        self.misses: set[tuple[Role, ...]] = set()  # what passed those, and then did not fit

    @classmethod
    def free(cls, capacity: Capacity) -> "Room":
        amounts = {name: dict(node.allocatable) for name, node in capacity.index.nodes.items()}
        for name, own in amounts.items():
            add(own, capacity.used.get(name, {}), -1)
        return cls(capacity.index, amounts)

    def copy(self) -> "Room":
        return Room(self.index, dict(self.amounts))

    def take(self, taken: Mapping[str, Amounts]) -> None:
        self._are_counts_exact = False
        self._add(taken, -1)

    def release(self, freed: Mapping[str, Amounts]) -> None:
        if self.misses or self._counts or self._counts_by_gpus:
            self.misses, self._counts, self._counts_by_gpus = set(), {}, {}
        self._add(freed, 1)

    def with_all_of(self, freed: Iterable[Mapping[str, Amounts]]) -> "Room":
        """A copy with those released. For thousands, this is quicker than one by one."""
        amounts = {node: own.copy() for node, own in self.amounts.items()}
        for node, more in chain.from_iterable(each.items() for each in freed):
            if node in amounts:
                add(amounts[node], more)
        return Room(self.index, amounts)

    def limit(self, node: str, most: Amounts) -> None:
        self._are_counts_exact = False
        self.amounts[node] = {name: min(amount, most.get(name, 0)) for name, amount in self.amounts[node].items()}

    def count(self, shape: Shape, nodes: Iterable[str] | None = None) -> int:
        """How many such pods fit: in all, or on those nodes."""
        eligible = self.index.eligible(shape.constraints)
        names = eligible if nodes is None else (node for node in nodes if node in eligible)
        return sum(slots(self.amounts[node], shape) for node in names)

    def place(self, roles: tuple[Role, ...], rank: Rank = _no_rank) -> Assignment | None:
        """Room for all of the pods, or None. It takes nothing."""
        if not all(map(self._may_hold, roles)) or roles in self.misses:
            return None
        wanted = sum(role.pods for role in roles)
        # Pods of several sizes sometimes fit only if the largest go to the emptiest nodes.
        # Whether they fit at all must not depend on the rank.
        ways = [(rank, True), (_no_rank, True), (_no_rank, False)] if len(roles) > 1 else [(rank, True)]
        for own_rank, fullest_first in dict.fromkeys(ways):
            if pod_total(nodes := self._pack(roles, own_rank, (), fullest_first)) == wanted:
                return nodes
        self.misses.add(roles)
        if not self._are_counts_exact:
            self._counts, self._counts_by_gpus, self._are_counts_exact = {}, {}, True
        return None

    def place_some(self, roles: Sequence[Role], rank: Rank, barred: Collection[str] = ()) -> Assignment:
        return self._pack(roles, rank, barred, fullest_first=True)

    def _may_hold(self, role: Role) -> bool:
        shape = role.shape
        if (key := (shape.constraints, shape.gpus)) not in self._counts_by_gpus:
            self._counts_by_gpus[key] = self.count(Shape({GPUS: shape.gpus}, {}, shape.constraints))
        if self._counts_by_gpus[key] < role.pods:
            return False
        return self._counts.get(shape, role.pods) >= role.pods

    def _pack(self, roles: Sequence[Role], rank: Rank, barred: Collection[str], fullest_first: bool) -> Assignment:
        left, sign = dict(self.amounts), 1 if fullest_first else -1
        nodes: Assignment = {}
        for position, role in enumerate(sorted(roles, key=self._difficulty)):
            shape, wanted = role.shape, role.pods
            offers = [
                (rank(node), -score, sign * amounts[GPUS], sign * amounts.get("cpu", 0), node, fitting)
                for node, score in self.index.eligible(shape.constraints).items()
                if (fitting := slots(amounts := left[node], shape)) and node not in barred
            ]
            if position == 0 and not barred:
                self._counts[shape] = sum(offer[-1] for offer in offers)
            counts: dict[str, int] = {}
            for *_, node, fitting in sorted(offers):
                if not wanted:
                    break
                counts[node] = min(fitting, wanted)
                wanted -= counts[node]
                left[node] = dict(left[node])
                add(left[node], shape.requests, -counts[node])
            nodes |= {role.name: counts} if counts else {}
        return nodes

    def _difficulty(self, role: Role) -> tuple[int, ...]:
        """The roles with the least choice go first."""
        requests = role.shape.requests
        choice = len(self.index.eligible(role.shape.constraints))
        return choice, -requests[GPUS], -requests.get("cpu", 0), -requests.get("memory", 0)

    def _add(self, by_node: Mapping[str, Amounts], sign: int) -> None:
        for node, amounts in by_node.items():
            if before := self.amounts.get(node):
                self.amounts[node] = own = before.copy()
                for name, amount in amounts.items():
                    own[name] = own.get(name, 0) + sign * amount


class Trial:
    """Whether one gang fits a room that changes a little at a time. It keeps count, and seldom has to pack."""

    def __init__(self, room: Room, roles: tuple[Role, ...]) -> None:
        self.room = room
        self._roles = roles
        self._slots = [dict.fromkeys(room.index.eligible(role.shape.constraints), 0) for role in roles]  # by node
        self._lacks = [role.pods for role in roles]
        self._recount(room.amounts)

    @property
    def fits(self) -> bool:
        return max(self._lacks) <= 0 and (len(self._roles) == 1 or self.room.place(self._roles) is not None)

    def release(self, freed: Mapping[str, Amounts]) -> None:
        self.room.release(freed)
        self._recount(freed)

    def take(self, taken: Mapping[str, Amounts]) -> None:
        self.room.take(taken)
        self._recount(taken)

    def _recount(self, nodes: Iterable[str]) -> None:
        for position, known in enumerate(self._slots):
            shape = self._roles[position].shape
            for node in nodes:
                if node in known:
                    fitting = slots(self.room.amounts[node], shape)
                    self._lacks[position] += known[node] - fitting
                    known[node] = fitting
