"""What is free on each node after some changes. Every question of the form "what if" is asked of one of these."""

import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Self

from framework_controller.api.grant import pod_total
from framework_controller.api.resources import GPUS, Amounts
from framework_controller.api.status import Assignment
from framework_controller.scheduler import fitting, packing, seams, topology
from framework_controller.scheduler.fitting import Tally
from framework_controller.scheduler.gang import Role, Usage, add
from framework_controller.scheduler.nodes import NodeIndex
from framework_controller.scheduler.shapes import Constraints, Shape, slots

Rank = Callable[[str], Any]  # of a node. The least is used first, before any score


def _no_rank(node: str) -> int:
    return 0


class Transaction:
    """`begin` one, `place` and `evict` in it, ask what fits, and then go on with it or just drop it."""

    def __init__(self, index: NodeIndex, free: dict[str, Amounts]) -> None:
        self.index = index
        self.free = free  # by node. The values are never changed in place, so a child shares them with its parent
        self.misses: set[tuple[Role, ...]] = set()  # what passed the counts below, and then did not fit
        # How many pods fit in all. Thousands of gangs are turned away by these, without a look at any node.
        self._counts: dict[Shape, int] = {}
        self._counts_by_gpus: dict[tuple[Constraints, int], int] = {}
        self._free_gpus: dict[Constraints, list[Counter[int]]] = {}  # in each domain, how many nodes have so many
        self._are_counts_exact = True  # otherwise they may be too high
        self._tally: Tally | None = None

    @classmethod
    def over(cls, index: NodeIndex, used: Usage) -> Self:
        free = {name: dict(node.allocatable) for name, node in index.nodes.items()}
        for name, amounts in free.items():
            add(amounts, used.get(name, {}), -1)
        return cls(index, free)

    def begin(self, evicting: Iterable[Usage] = ()) -> Self:
        """For thousands, `evicting` is quicker than one `evict` each."""
        shared, free = self.free, dict(self.free)
        for usage in evicting:
            for node, more in usage.items():
                if (own := free.get(node)) is not None:
                    if own is shared[node]:
                        own = free[node] = own.copy()
                    for name, amount in more.items():
                        own[name] = own.get(name, 0) + amount
        return type(self)(self.index, free)

    def place(self, usage: Usage) -> None:
        self._are_counts_exact = False
        self._add(usage, -1)

    def evict(self, usage: Usage) -> None:
        if self.misses or self._counts_by_gpus:
            self.misses = set()
            self._forget_counts()
        self._add(usage, 1)

    def cap(self, most: Usage) -> None:
        """No more than that is free on those nodes."""
        self._are_counts_exact, self._tally = False, None
        for node, ceiling in most.items():
            free = self.free[node]
            self.free[node] = {name: min(free.get(name, 0), ceiling.get(name, 0)) for name in free | ceiling}

    def count(self, shape: Shape, node: str) -> int:
        """How many such pods fit on the node."""
        return slots(self.free[node], shape) if node in self.index.eligible(shape.constraints) else 0

    def may_hold(self, roles: tuple[Role, ...]) -> bool:
        """A quick test, which seldom looks at a node. If it fails, they do not fit."""
        for role in roles:
            shape = role.shape
            if (count := self._counts_by_gpus.get((shape.constraints, shape.gpus))) is None:
                count = self._count_by_gpus(shape.constraints, shape.gpus)
            if count < role.pods or self._counts.get(shape, count) < role.pods:
                return False
        return True

    def fits(self, roles: tuple[Role, ...]) -> bool:
        """To ask this of the same roles after each of many small changes is quick."""
        if not (self._tally and self._tally.roles is roles):
            self._tally = Tally(roles, self.index, self.free)
        return self._tally.is_enough and (self._tally.is_proof or self.find(roles) is not None)

    def find(self, roles: tuple[Role, ...], rank: Rank = _no_rank) -> Assignment | None:
        """Nodes for all of the pods, or None. It places nothing."""
        if not self.may_hold(roles) or roles in self.misses:
            return None
        wanted = sum(role.pods for role in roles)
        # Pods of several sizes sometimes fit only if the largest go to the emptiest nodes.
        # Whether they fit at all must not depend on the rank.
        ways = [(rank, seams.PACKING), (_no_rank, seams.PACKING), (_no_rank, packing.emptiest)]
        for domain in seams.DOMAINS(roles, self.index, self.free, rank):
            for own_rank, order in dict.fromkeys(ways[: 1 if len(roles) == 1 else None]):
                nodes, first, room = fitting.pack(roles, self.index, self.free, domain, own_rank, order)
                if first and domain is self.index.nodes and first.only is None and not first.barred:
                    self._counts[first.shape] = room
                if pod_total(nodes) == wanted:
                    return nodes
        self.misses.add(roles)
        if not self._are_counts_exact:
            self._forget_counts()
        return None

    def find_some(self, roles: Sequence[Role], rank: Rank, anchors: Collection[str] = ()) -> Assignment:
        """Nodes for as many of the pods as fit, near those on which the gang has others."""
        found = (
            fitting.pack(roles, self.index, self.free, domain, rank, seams.PACKING, anchors)[0]
            for domain in topology.around(roles, self.index, anchors)
        )
        return max(found, key=pod_total, default={})

    def _count_by_gpus(self, pod: Constraints, gpus: int) -> int:
        if (domains := self._free_gpus.get(pod)) is None:
            free, eligible = self.free, self.index.eligible(pod)
            groups = (
                (nodes & eligible.keys() for nodes in self.index.domains(pod.within).values())
                if pod.within
                else [eligible]
            )
            domains = self._free_gpus[pod] = [Counter([free[node][GPUS] for node in nodes]) for nodes in groups]
        counts = (sum([left // gpus * times for left, times in nodes.items() if left > 0]) for nodes in domains)
        count = max(counts, default=0) if gpus else sys.maxsize
        self._counts_by_gpus[pod, gpus] = count
        return count

    def _forget_counts(self) -> None:
        self._counts, self._counts_by_gpus, self._free_gpus, self._are_counts_exact = {}, {}, {}, True

    def _add(self, usage: Mapping[str, Amounts], sign: int) -> None:
        for node, amounts in usage.items():
            if before := self.free.get(node):
                self.free[node] = own = before.copy()
                for name, amount in amounts.items():
                    own[name] = own.get(name, 0) + sign * amount
        if self._tally:
            self._tally.recount(usage, self.free)
