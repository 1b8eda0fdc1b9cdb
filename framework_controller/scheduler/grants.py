"""From what the steps have decided to what each gang is told."""

from collections import Counter
from collections.abc import Mapping, Sequence

from framework_controller.api.grant import Allocation, Grant, is_within
from framework_controller.api.status import Assignment
from framework_controller.scheduler.gang import GangState, Sizes
from framework_controller.scheduler.ledger import Ledger
from framework_controller.scheduler.placement import Placement
from framework_controller.scheduler.steps.grow import Growth
from framework_controller.scheduler.steps.preempt import Preemption, may_be_needless
from framework_controller.scheduler.steps.reserve import Reservation
from framework_controller.scheduler.waiter import Waiter, WaitsFor

AS_IT_IS = Grant(allocation=Allocation())
_PREEMPTED = Grant(allocation=Allocation(is_preempted=True))


def grants(
    ledger: Ledger,
    waiters: Sequence[Waiter],
    reservation: Reservation | None,
    preemption: Preemption | None,
    grown: Mapping[Placement, Growth],
    started_ahead: int,
) -> tuple[dict[str, Grant], dict[str, Grant]]:
    wanting = (WaitsFor.ROOM, WaitsFor.OUTSIDERS, *[WaitsFor.NODES] * ledger.snapshot.capacity.can_grow)
    others_wait = any(each.cause in wanting for each in waiters)
    given = {each.gang.id: AS_IT_IS for each in waiters}
    given |= {each.gang.id: _of_placement(each, grown.get(each), others_wait) for each in ledger.placements}
    # A stored reservation goes first. So a new one is stored only when all who are ahead have taken their room,
    # and the last one has been given up.
    if not (reservation and (reservation.head is ledger.last_head or not (ledger.last_head or started_ahead))):
        return given, {}
    given[reservation.head.id] = Grant(allocation=Allocation(reserved=reservation.nodes))
    # Nobody is evicted until the reservation is stored. Otherwise a restart could hand the room to another.
    if not (preemption and reservation.head.reserved == reservation.nodes):
        return given, {}
    giving_way = {each.gang.id: _PREEMPTED for each in preemption.evicted}
    giving_way |= {each.gang.id: _shrunk(each, sizes) for each, sizes in preemption.shrunk.items()}
    is_spared = giving_way and may_be_needless(ledger, reservation.head)
    return given | giving_way, {gang: given[gang] for gang in giving_way} if is_spared else {}


def _of_placement(placement: Placement, growth: Growth | None, others_wait: bool) -> Grant:
    gang = placement.gang
    nodes, sizes, may_add = growth or (placement.nodes, None, None)
    if gang.state in (GangState.RUNNING, GangState.LEAVING):
        has_news = gang.state is GangState.RUNNING and (placement.unbound or not is_within(nodes, gang.nodes))
        if not (has_news or sizes or gang.additions):
            return AS_IT_IS
        return Grant(allocation=Allocation(nodes=_kept(placement, nodes), sizes=sizes), may_add=may_add)
    allocation = Allocation(
        nodes=_kept(placement, nodes),
        sizes=sizes,
        fits=not (placement.unschedulable or (placement.awaits_nodes and gang.state is not GangState.PLACING)),
        awaits_nodes=placement.awaits_nodes,
        others_wait=others_wait,
        off_limits=placement.off_limits,
        borrows_for_sec=gang.deadline_sec if placement.borrows else None,
    )
    return Grant(has_token=True, allocation=allocation)


def _shrunk(placement: Placement, sizes: Sizes) -> Grant:
    seats = {span.role: dict(Counter(filter(None, span.seats[: sizes[span.role]]))) for span in placement.gang.spans}
    return Grant(allocation=Allocation(nodes=placement.nodes | seats, sizes=sizes, gives_way=True))


def _kept(placement: Placement, nodes: Assignment) -> Assignment:
    """A copy, since the capacity's own counts change. A place that it had no right to does not become its own."""
    roles = {
        role: {node: count for node, count in counts.items() if node not in placement.off_limits}
        for role, counts in nodes.items()
    }
    return {role: counts for role, counts in roles.items() if counts}
