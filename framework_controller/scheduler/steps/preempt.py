"""Make room for the head, if gangs that it may preempt are all that is in its way."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from framework_controller.scheduler import victims
from framework_controller.scheduler.gang import Gang, GangState, Sizes
from framework_controller.scheduler.ledger import Ledger
from framework_controller.scheduler.placement import Placement
from framework_controller.scheduler.transaction import Transaction


class Preemption(NamedTuple):
    nodes: Transaction  # as they are when those have given way
    evicted: Sequence[Placement] = ()
    shrunk: Mapping[Placement, Sizes] = {}


def preempt(ledger: Ledger, head: Gang | None) -> Preemption | None:
    if not head:
        return None
    nodes = ledger.nodes.begin(evicting=(p.usage for p in ledger.placements if p.gang.state is GangState.LEAVING))
    if nodes.find(head.roles):
        return Preemption(nodes)
    if not (candidates := [each for each in ledger.placements if victims.may_preempt(head, each.gang)]):
        return None
    if shrunk := victims.shrink(head, nodes, candidates):
        return Preemption(nodes, shrunk=shrunk)
    evicted = victims.evict(head, nodes, candidates)
    return Preemption(nodes, evicted) if evicted else None


def may_be_needless(ledger: Ledger, head: Gang) -> bool:
    """Whether the head fits once those gangs have ended that lack a pod. A pod's end is seen before its job's."""
    ending = (
        each.usage
        for each in ledger.placements
        if each.gang.state is GangState.LEAVING or (each.gang.state is GangState.RUNNING and each.unbound)
    )
    return ledger.nodes.begin(evicting=ending).find(head.roles) is not None
