"""Which nodes a gang's pods go to."""

import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from framework_controller.api.network import Place
from framework_controller.api.resources import GPUS, Amounts
from framework_controller.api.status import Assignment
from framework_controller.scheduler import topology
from framework_controller.scheduler.gang import Role, Usage, add
from framework_controller.scheduler.nodes import NodeIndex
from framework_controller.scheduler.shapes import Shape, slots
from framework_controller.scheduler.topology import Offer


def pack(
    roles: Sequence[Role],
    index: NodeIndex,
    free: Usage,
    domain: Collection[str],
    rank: Callable[[str], Any],
    order: Callable[[Amounts], Any],
    anchors: Collection[str] = (),
) -> tuple[Assignment, Role | None, int]:
    """Nodes for as many pods as fit. Also the role that went first, and for how many of its pods there was room.

    `domain` binds the roles that are confined to one. `anchors` is where the gang's other pods are.
    """
    left, nodes, first, room = dict(free), Assignment(), None, 0
    close, nearness = topology.close_roles(roles), None
    for role in sorted(roles, key=lambda role: _difficulty(role, index)):
        shape, wanted, least, scores = role.shape, role.pods, role.shape.gpus or -sys.maxsize, index.candidates(role)
        if shape.constraints.within:
            scores = {node: scores[node] for node in domain if node in scores}
        offers = sorted(
            [
                ((rank(node), -score), order(amounts), node, fitting)
                for node, score in scores.items()
                if (amounts := left[node])[GPUS] >= least and (fitting := slots(amounts, shape))
            ]
        )
        if not first:
            first, room = role, sum(offer[-1] for offer in offers)
        if index.leaves and offers and not nearness and role in close:
            nearness = topology.nearness(offers, topology.size_in_pods_of(role, close), index, anchors)
        if nearness:
            offers = _nearest_first(offers, nearness, index)
        counts: dict[str, int] = {}
        most, taken = dict(role.only or ()), _Taken(shape, index, left) if shape.conflicts else None
        for *_, node, fitting in offers:
            if not wanted:
                break
            count = min(fitting, wanted, most.get(node, wanted))
            if count := taken.take(node, count) if taken else count:
                counts[node], wanted, left[node] = count, wanted - count, dict(left[node])
                add(left[node], shape.usage, -count)
        nodes |= {role.name: counts} if counts else {}
    return nodes, first, room


def _nearest_first(offers: list[Offer], nearness: Mapping[Place, int], index: NodeIndex) -> list[Offer]:
    leaves = index.leaves
    return sorted(offers, key=lambda offer: (offer[0], nearness[leaves[offer[2]]]))


def _difficulty(role: Role, index: NodeIndex) -> tuple[int, ...]:
    """The roles with the least choice go first."""
    requests, choice = role.shape.requests, len(index.eligible(role.shape.constraints))
    return choice, -requests[GPUS], -requests.get("cpu", 0), -requests.get("memory", 0)


class _Taken:
    """The nodes, zones and so on in which a pod would meet one that it cannot be with."""

    def __init__(self, shape: Shape, index: NodeIndex, free: Usage) -> None:
        self._nodes = index.nodes
        self._keys = {key for key, _ in shape.conflicts}
        self._own_keys = {key for key, mark in shape.conflicts if mark in shape.usage}  # its pods exclude each other
        self._taken = {
            domain
            for key, mark in shape.conflicts
            for node, amounts in free.items()
            if amounts.get(mark, 0) < 0
            for domain in self._domains(node, [key])
        }

    def take(self, node: str, pods: int) -> int:
        """How many of those pods may go to the node."""
        if not self._taken.isdisjoint(self._domains(node, self._keys)):
            return 0
        self._taken.update(own := self._domains(node, self._own_keys))
        return 1 if own else pods

    def _domains(self, node: str, keys: Iterable[str]) -> list[tuple[str, str]]:
        labels = self._nodes[node].labels
        return [(key, labels[key] if key else node) for key in keys if not key or key in labels]


class Tally:
    """How many pods of each role would fit if it were alone. It is recounted only on the nodes that change."""

    def __init__(self, roles: tuple[Role, ...], index: NodeIndex, free: Usage) -> None:
        self.roles = roles
        level = topology.required_level(roles)
        self.is_proof = len(roles) == 1 and not roles[0].shape.conflicts  # that the roles fit
        self._domains = {node: name for name, nodes in index.domains(level).items() for node in nodes} if level else {}
        self._confined = {at: Counter[Place]() for at, role in enumerate(roles) if role.shape.constraints.within}
        self._slots = [dict.fromkeys(index.candidates(role), 0) for role in roles]  # by node
        self._most = [dict(role.only or ()) for role in roles]
        self._lacks = [role.pods for role in roles]
        self.recount(free, free)

    @property
    def is_enough(self) -> bool:
        if max(self._lacks, default=0) > 0:
            return False
        domains = [
            {name for name, pods in own.items() if pods >= self.roles[at].pods} for at, own in self._confined.items()
        ]
        return not domains or bool(set.intersection(*domains))

    def recount(self, nodes: Iterable[str], free: Usage) -> None:
        for position, known in enumerate(self._slots):
            shape, most = self.roles[position].shape, self._most[position]
            least, by_domain = shape.gpus or -sys.maxsize, self._confined.get(position)
            for node in nodes:
                if node in known:
                    fitting = slots(amounts, shape) if (amounts := free[node])[GPUS] >= least else 0
                    fitting = min(fitting, most[node]) if most else fitting
                    self._lacks[position] += known[node] - fitting
                    if by_domain is not None:
                        by_domain[self._domains[node]] += fitting - known[node]
                    known[node] = fitting
