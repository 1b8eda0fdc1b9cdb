"""Turn what the other steps have decided into a grant for each gang, and list those that must be stored in order."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from framework_controller.api.grant import Allocation, Grant, is_within
from framework_controller.api.status import Assignment
from framework_controller.scheduler.decision import Write, WriteKind
from framework_controller.scheduler.gang import Gang, GangState, Sizes, nodes_of
from framework_controller.scheduler.ledger import Ledger
from framework_controller.scheduler.placement import Placement
from framework_controller.scheduler.steps.evict import Evictions
from framework_controller.scheduler.steps.grow import Growth
from framework_controller.scheduler.steps.preempt import Nomination
from framework_controller.scheduler.steps.reserve import Reservation
from framework_controller.scheduler.waiter import Waiter, WaitsFor

AS_IT_IS = Grant(allocation=Allocation())


def grant(
    ledger: Ledger,
    evictions: Evictions,
    reservation: Reservation | None,
    nomination: Nomination | None,
    waiters: Sequence[Waiter],
    grown: Mapping[Placement, Growth],
) -> tuple[dict[str, Grant], tuple[Write, ...]]:
    wanting = (
        WaitsFor.ROOM,
        WaitsFor.VICTIMS,
        WaitsFor.OUTSIDERS,
        *[WaitsFor.NODES] * ledger.snapshot.capacity.can_grow,
    )
    others_wait = any(each.cause in wanting for each in waiters)
    grants = {
        each.gang.id: AS_IT_IS if each.is_settled else _of_placement(each, grown.get(each), others_wait)
        for each in ledger.placements
    }
    starts = {each: _start(each.gang, grants[each.gang.id]) for each in ledger.started}
    grants |= {gang.id: AS_IT_IS for gang in ledger.waiting}
    grants |= {gang.id: _as_stored(gang) for gang in ledger.claimants}
    return grants, (
        *(
            Write(WriteKind.EVICTION, each.gang.id, _giving_way(each, sizes, each in evictions.reclaimed))
            for each, sizes in evictions.victims
        ),
        *_releases(ledger, reservation, nomination, waiters),
        *(write for placement, write in starts.items() if not placement.has_passed_head),
        *_reservations(reservation, nomination, any(each.is_loose for each in waiters)),
        *(write for placement, write in starts.items() if placement.has_passed_head),
    )


def _releases(
    ledger: Ledger, reservation: Reservation | None, nomination: Nomination | None, waiters: Sequence[Waiter]
) -> Iterator[Write]:
    """The last head keeps its reservation through a decision that has ended before its turn came."""
    head = reservation.head if reservation else None
    is_cut_short = (nomination and nomination.gang is head) or not (head or ledger.may_start_more)
    starting = {each.gang.id for each in ledger.started if not each.has_passed_head}
    for gang in (each for each in ledger.claimants if each.id not in starting):
        cause = next((each.cause for each in waiters if each.gang.id == gang.id), None)
        is_still_head = gang is ledger.last_head and cause is WaitsFor.ROOM and (gang is head or is_cut_short)
        if not (is_still_head or cause is WaitsFor.VICTIMS):
            yield Write(WriteKind.RESERVATION, gang.id, AS_IT_IS)


def _reservations(reservation: Reservation | None, nomination: Nomination | None, is_loose: bool) -> Iterator[Write]:
    if reservation and not (nomination and nomination.gang is reservation.head):
        head, nodes = reservation.head, reservation.nodes
        if nodes != head.reserved or (is_loose and head.patient_until == math.inf):
            yield Write(WriteKind.RESERVATION, head.id, Grant(allocation=Allocation(reserved=nodes, is_loose=is_loose)))
    if nomination:
        yield Write(WriteKind.RESERVATION, nomination.gang.id, Grant(allocation=Allocation(nominated=nomination.nodes)))


def _start(gang: Gang, token: Grant) -> Write:
    return Write(WriteKind.RESERVATION if gang.reserved or gang.nominated else WriteKind.START, gang.id, token)


def _as_stored(gang: Gang) -> Grant:
    return Grant(allocation=Allocation(reserved=gang.reserved or None, nominated=gang.nominated or None))


def _of_placement(placement: Placement, growth: Growth | None, others_wait: bool) -> Grant:
    gang = placement.gang
    nodes, sizes, may_add = growth or (placement.nodes, None, None)
    if gang.state in (GangState.RUNNING, GangState.LEAVING):
        lacks = placement.unbound or placement.spare_lacking or gang.leaving
        has_news = gang.state is GangState.RUNNING and (lacks or not is_within(nodes, gang.nodes))
        if not (has_news or sizes or gang.additions):
            return AS_IT_IS
        may_move = nodes_of(gang.leaving) if sizes or not placement.unschedulable else frozenset()
        return Grant(
            allocation=Allocation(nodes=_kept(placement, nodes), sizes=sizes, may_move=may_move), may_add=may_add
        )
    allocation = Allocation(
        nodes=_kept(placement, nodes),
        sizes=sizes,
        fits=not (placement.unschedulable or (placement.awaits_nodes and gang.state is not GangState.PLACING)),
        is_exact=all(role.shape.is_exact for role in gang.roles),
        awaits_nodes=placement.awaits_nodes,
        others_wait=others_wait,
        off_limits=placement.off_limits,
        borrows_for_sec=gang.deadline_sec if placement.borrows else None,
    )
    return Grant(has_token=True, allocation=allocation)


def _giving_way(placement: Placement, sizes: Sizes | None, is_reclaimed: bool) -> Grant:
    if sizes is None:
        return Grant(allocation=Allocation(is_preempted=True, is_reclaimed=is_reclaimed))
    seats = {span.role: dict(Counter(filter(None, span.seats[: sizes[span.role]]))) for span in placement.gang.spans}
    return Grant(allocation=Allocation(nodes=placement.nodes | seats, sizes=sizes, gives_way=True))


def _kept(placement: Placement, nodes: Assignment) -> Assignment:
    """A copy, since the capacity's own counts change. A place that it had no right to does not become its own."""
    roles = {
        role: {node: count for node, count in counts.items() if node not in placement.off_limits}
        for role, counts in nodes.items()
    }
    return {role: counts for role, counts in roles.items() if counts}
