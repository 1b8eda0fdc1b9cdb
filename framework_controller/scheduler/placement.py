"""The room that one gang has, or is given."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from framework_controller.api.grant import SPARE
from framework_controller.api.status import Assignment
from framework_controller.scheduler import topology
from framework_controller.scheduler.gang import Gang, GangState, Role, Usage, by_node, joined, total
from framework_controller.scheduler.transaction import Transaction


@dataclass(slots=True, eq=False)
class Placement:
    gang: Gang
    nodes: Assignment
    usage: Usage
    ends_at: float
    unbound: tuple[Role, ...] = ()  # the pods that have no node
    unschedulable: tuple[Role, ...] = ()  # those of them for which no room was found
    awaits_nodes: bool = False  # it shows its pods to an autoscaler
    off_limits: frozenset[str] = frozenset()  # nodes that are reserved for a gang ahead of it
    borrows: bool = False  # it starts in the head's room, since it will end in time
    has_passed_head: bool = False  # it starts by backfill
    is_settled: bool = False  # it runs, with all its pods where it has stored them, and wants no more
    awaits_spare: bool = False  # the gangs that have borrowed it are going

    @property
    def spare_lacking(self) -> int:
        return max(self.gang.spare.pods - sum(self.nodes.get(SPARE, {}).values()), 0) if self.gang.spare else 0

    @property
    def anchors(self) -> set[str]:
        """The nodes that its further pods are to be near."""
        return topology.nodes_of_close_roles(self.gang.roles, self.nodes)

    def keep(self, nodes: Assignment, free: Transaction) -> Usage:
        """Takes that room for its spare, or for pods that had none. Returns what it has taken."""
        more, own = by_node((*self.unschedulable, *filter(None, [self.gang.spare])), nodes), self.usage
        free.place(more)
        self.usage = {**own, **{node: total([(own.get(node, {}), 1), (each, 1)]) for node, each in more.items()}}
        self.nodes = joined(self.nodes, nodes)
        self.unschedulable = beyond(self.unschedulable, nodes)
        return more


def beyond(roles: Sequence[Role], nodes: Assignment) -> tuple[Role, ...]:
    """The pods that have no place among those."""
    lacking: tuple[Role, ...] = ()
    for role in roles:
        if (rest := role.pods - sum(nodes[role.name].values() if role.name in nodes else ())) > 0:
            lacking += (Role(role.name, role.shape, rest),)
    return lacking


def split_off_surplus(placement: Placement) -> list[Placement]:
    """The pods that a gang has given up by shrinking count as a gang that is leaving, so no other goes for them."""
    gang, nodes, surplus, roles = placement.gang, placement.nodes, Assignment(), []
    for span in gang.spans if gang.state is GangState.RUNNING else ():
        bound = Counter(nodes.get(span.role, {}))
        if (excess := bound.total() - span.size) > 0:
            surplus[span.role] = leaving = Counter(list((bound - Counter(span.seats)).elements())[:excess])
            nodes = nodes | {span.role: dict(bound - leaving)}
            roles.append(Role(span.role, span.shape, excess))
    if not surplus:
        return [placement]
    going = by_node(roles, surplus)
    staying = {node: total([(own, 1), (going.get(node, {}), -1)]) for node, own in placement.usage.items()}
    leaver = replace(
        gang, id=f"{gang.id}/surplus", state=GangState.LEAVING, roles=(), spans=(), additions=(), spare=None
    )
    return [replace(placement, nodes=nodes, usage=staying), Placement(leaver, surplus, going, ends_at=0)]
