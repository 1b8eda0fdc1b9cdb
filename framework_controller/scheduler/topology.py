"""Keep a gang's pods close together in the network.

A gang that requires a domain is tried in one after another. Any gang prefers the fewest *leaves*, the narrowest domains
that there are, such as racks. That only orders the nodes, so it never decides whether a gang fits.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from framework_controller.api.network import Place
from framework_controller.api.resources import GPUS
from framework_controller.api.status import Assignment
from framework_controller.scheduler.gang import Role, Usage
from framework_controller.scheduler.node import Node
from framework_controller.scheduler.shapes import Constraints, slots

if TYPE_CHECKING:
    from framework_controller.scheduler.nodes import NodeIndex


# A node with room for some pods of a role, of which the least is used first: its merit, which is its rank and score and
# counts for more than nearness, how full it is, its name, and the number of pods.
Offer = tuple[tuple[Any, int], tuple[int, ...], str, int]


def allows(pod: Constraints, node: Node) -> bool:
    """The cluster's scheduler, too, takes a node without the label to be in no domain."""
    return not pod.within or pod.within in node.labels


def required_level(roles: Iterable[Role]) -> str:
    return next((level for role in roles if (level := role.shape.constraints.within)), "")


def domains(
    roles: Sequence[Role], index: NodeIndex, free: Usage, rank: Callable[[str], Any]
) -> Iterable[Collection[str]]:
    """Those that may hold the gang: first the one with the best nodes, and among equals the fullest."""
    if not (level := required_level(roles)):
        return [index.nodes]
    confined = [(role, index.candidates(role)) for role in roles if role.shape.constraints.within]
    gpus, found = sum(role.shape.gpus * role.pods for role, _ in confined), []
    for nodes in index.domains(level).values():
        if gpus > (room := sum([left for node in nodes if (left := free[node][GPUS]) > 0])):
            continue
        needed = [_best_merits(role, nodes, scores, free, rank) for role, scores in confined]
        if all(needed):
            found.append((needed, room, min(nodes), nodes))
    return [nodes for *_, nodes in sorted(found)]


def around(roles: Sequence[Role], index: NodeIndex, anchors: Collection[str]) -> Iterable[Collection[str]]:
    """The domains that are open to further pods of a gang which has some on those nodes."""
    if not (level := required_level(roles)):
        return [index.nodes]
    own = Counter(filter(None, (index.domain_of(node, level) for node in sorted(anchors))))
    return [index.domains(level).get(own.most_common(1)[0][0], ())] if own else index.domains(level).values()


def close_roles(roles: Sequence[Role]) -> Sequence[Role]:
    return [role for role in roles if role.shape.gpus] or roles


def nodes_of_close_roles(roles: Sequence[Role], nodes: Assignment) -> set[str]:
    confined = [role for role in roles if role.shape.constraints.within]
    return {node for role in confined or close_roles(roles) for node in nodes.get(role.name, ())}


def size_in_pods_of(lead: Role, roles: Sequence[Role]) -> int:
    """A master and its workers are one group to the network."""
    if not lead.shape.gpus:
        return sum(role.pods for role in roles)
    return math.ceil(sum(role.shape.gpus * role.pods for role in roles) / lead.shape.gpus)


def nearness(offers: Sequence[Offer], pods: int, index: NodeIndex, anchors: Collection[str]) -> dict[Place, int]:
    """The order in which to fill the leaves, for offers that are sorted."""
    leaves = index.leaves
    enough = next((at for at, total in enumerate(accumulate(each[3] for each in offers)) if total >= pods), -1)
    least = offers[enough][0]  # nodes of more merit are taken wherever they are, and those of less not at all
    equals, room = [each for each in offers if each[0] == least], defaultdict[Place, int](int)
    for _, _, node, count in equals:
        room[leaves[node]] += count
    taken = (*sorted(anchors), *(node for merit, _, node, _ in offers[:enough] if merit != least))
    if not (chosen := list(dict.fromkeys(leaves[node] for node in taken if node in leaves))):
        # For one pod, a whole node that stays free is worth more than a whole rack.
        fullest = (leaves[node] for _, packing, node, _ in equals if packing[0] == equals[0][1][0])
        chosen = _cover({leaf: room[leaf] for leaf in fullest} if pods == 1 else room, pods, 0)
    shared = {leaf[:depth] for leaf in chosen for depth in range(len(leaf) + 1)}
    others = sorted(
        set(leaves.values()).difference(chosen),
        key=lambda leaf: (-sum([leaf[:depth] in shared for depth in range(len(leaf))]), -room[leaf], leaf),
    )
    return {leaf: position for position, leaf in enumerate((*chosen, *others))}


def is_loose(roles: Sequence[Role], nodes: Assignment, index: NodeIndex, most_share: float) -> bool:
    """Whether it is in more leaves than an empty cluster would need, and takes no more than that share of all room."""
    if not index.leaves or (used := len({index.leaves[node] for node in nodes_of_close_roles(roles, nodes)})) < 2:
        return False
    lead = max(close := close_roles(roles), key=lambda role: role.shape.gpus)
    sizes, pods = index.leaf_sizes(lead.shape), size_in_pods_of(lead, close)
    return pods <= most_share * sum(sizes) and pods <= sum(sizes[: used - 1])


def _best_merits(
    role: Role, nodes: Iterable[str], scores: Mapping[str, int], free: Usage, rank: Callable[[str], Any]
) -> list[tuple[Any, int]]:
    """Of the nodes that the role would take in a domain, the worst first. Empty if it does not fit there."""
    most = dict(role.only or ())
    offers = sorted(
        ((rank(node), -scores[node]), min(pods, most.get(node, pods)))
        for node in nodes
        if node in scores and (pods := slots(free[node], role.shape))
    )
    merits = [merit for merit, pods in offers for _ in range(min(pods, role.pods))][: role.pods]
    return merits[::-1] if len(merits) == role.pods else []


def _cover(room: dict[Place, int], pods: int, depth: int) -> list[Place]:
    """Few leaves that hold so many pods. At each level the largest domains go whole, until one holds the rest."""
    if len(room) == 1:
        return list(room)
    parts: dict[Place, dict[Place, int]] = {}
    for leaf, count in room.items():
        parts.setdefault(leaf[: depth + 1], {})[leaf] = count
    by_size, chosen = sorted((sum(each.values()), name) for name, each in parts.items()), list[Place]()
    while by_size and by_size[-1][0] < pods:
        size, name = by_size.pop()
        chosen, pods = [*chosen, *parts[name]], pods - size

    def covers() -> Iterator[tuple[int, int, int, list[Place]]]:
        for size, name in by_size:
            if size >= pods:
                cover = _cover(parts[name], pods, depth + 1)
                yield len(cover), sum(map(room.__getitem__, cover)), size, cover

    return [*chosen, *min(covers())[-1]] if by_size else chosen
