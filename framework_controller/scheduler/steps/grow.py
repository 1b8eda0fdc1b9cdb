"""Give what all others have left to gangs that an edit has enlarged, and then to elastic ones.

An elastic gang waits as if it had its least size.
"""

from collections.abc import Sequence
from typing import NamedTuple

from framework_controller.api.status import Assignment
from framework_controller.scheduler import autoscaler
from framework_controller.scheduler.gang import GangState, Role, Sizes, by_node, joined
from framework_controller.scheduler.ledger import Ledger
from framework_controller.scheduler.placement import Placement
from framework_controller.scheduler.transaction import Transaction
from framework_controller.scheduler.waiter import Waiter, WaitsFor


class Growth(NamedTuple):
    nodes: Assignment  # with those of the added pods
    sizes: Sizes | None = None  # of its elastic roles, if they are to change
    may_add: Sizes | None = None  # the sizes up to which tasks that an edit has added get pods


def grow(ledger: Ledger, room: Transaction | None, waiters: Sequence[Waiter]) -> dict[Placement, Growth]:
    """Nothing grows without `room`, or while a gang that is yet to have its turn may need that."""
    grown: dict[Placement, Growth] = {}
    if not (resizable := [each for each in ledger.placements if each.gang.additions or each.gang.spans]):
        return grown
    if not ledger.may_start_more or any(each.cause is WaitsFor.BACKOFF for each in waiters):
        room = None
    nominees = {each.gang.id for each in waiters if each.cause is WaitsFor.VICTIMS}
    by_seniority = sorted((p for p in resizable if p.gang.id not in nominees), key=lambda each: each.gang.seniority)
    for placement in by_seniority:
        if placement.gang.additions and room:
            grown[placement] = _with_additions(ledger, placement, room, autoscaler.is_free(ledger) and not waiters)
    for placement in (each for each in by_seniority if each.gang.spans):
        gang = placement.gang
        growth = grown.get(placement, Growth(placement.nodes))._replace(sizes=_sizes_without_growth(placement))
        is_whole = not (placement.awaits_nodes or (gang.state is GangState.RUNNING and placement.unbound))
        if room and is_whole and ledger.snapshot.now >= gang.grows_from:
            growth = _at_largest(ledger, placement, growth, room)
        grown[placement] = growth
    return grown


def _sizes_without_growth(placement: Placement) -> Sizes | None:
    """One that runs, and has found no room for some pods, shrinks if it can do without all of them."""
    gang = placement.gang
    if gang.state in (GangState.WAITING, GangState.RETURNING):
        return {span.role: span.size for span in gang.spans}
    if placement.awaits_spare:
        return None
    lacking = {role.name: role.pods for role in placement.unschedulable if gang.state is GangState.RUNNING}
    spans = [span for span in gang.spans if span.role in lacking and span.size - span.least >= lacking[span.role]]
    return (
        {span.role: span.size - lacking[span.role] for span in spans} if spans and len(spans) == len(lacking) else None
    )


def _at_largest(ledger: Ledger, placement: Placement, growth: Growth, room: Transaction) -> Growth:
    sizes, added = {}, Assignment()
    for span in placement.gang.spans:
        count, nodes = _take(ledger, placement, Role(span.role, span.shape, span.most - span.size), room)
        sizes[span.role], added = span.size + count, added | nodes
    return growth._replace(nodes=joined(growth.nodes, added), sizes=sizes) if added else growth


def _with_additions(ledger: Ledger, placement: Placement, room: Transaction, brings_nodes: bool) -> Growth:
    """With `brings_nodes` those that find no room get their pods too, for an autoscaler to see."""
    nodes, may_add = placement.nodes, {}
    for role, shape, indexes in placement.gang.additions:
        count, more = _take(ledger, placement, Role(role, shape, len(indexes)), room)
        if count := len(indexes) if brings_nodes else count:
            nodes, may_add[role] = joined(nodes, more), indexes[count - 1] + 1
    return Growth(nodes, may_add=may_add or None)


def _take(ledger: Ledger, placement: Placement, wanted: Role, room: Transaction) -> tuple[int, Assignment]:
    """As many of those pods as the nodes and the quota allow."""
    gang = placement.gang
    more = wanted._replace(pods=min(wanted.pods, ledger.quotas.pods_left(gang.namespace, wanted.shape)))
    nodes = room.find_some([more], gang.dislikes, placement.anchors) if more.pods > 0 else {}
    count = sum(nodes.get(more.name, {}).values())
    room.place(by_node([more], nodes))
    ledger.quotas.take(gang.namespace, [more._replace(pods=count)])
    return count, nodes
