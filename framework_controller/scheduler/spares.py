"""`gang.spareNodes`: room that is kept for a gang on other nodes than its own, and lent to preemptible gangs.

A gang waits for its spare as for one more role. From then on it is part of its placement, though no pod is there.
"""

from collections.abc import Iterable, Sequence, Set

from framework_controller.api.grant import SPARE
from framework_controller.scheduler import victims
from framework_controller.scheduler.gang import Gang, GangState, Role, Sizes, Usage, by_node, nodes_of, pinned
from framework_controller.scheduler.ledger import Ledger
from framework_controller.scheduler.nodes import NodeIndex
from framework_controller.scheduler.placement import Placement
from framework_controller.scheduler.shapes import slots
from framework_controller.scheduler.transaction import Transaction


def wanted(roles: Sequence[Role], count: int, index: NodeIndex) -> Role | None:
    """So many nodes' worth of the largest pods, but no more than the gang has."""
    role = max(roles, key=lambda each: (each.shape.gpus, each.shape.requests.get("cpu", 0), each.pods))
    on_one = max((slots(amounts, role.shape) for amounts, _ in index.sizes(role.shape.constraints)), default=0)
    return Role(SPARE, role.shape, min(count * on_one, role.pods)) if on_one else None


def hold(placements: Sequence[Placement], borrowers: Iterable[Placement], free: Transaction) -> None:
    """A gang's own pods come first. The rest is kept where it is free or lent, which may leave less than nothing."""
    without_borrowers = free.begin(evicting=(each.usage for each in borrowers))
    for placement in placements:
        stored, spare = placement.gang.nodes.get(SPARE, {}), placement.gang.spare
        assert spare
        there = [role._replace(only=tuple((node, role.pods) for node in stored)) for role in placement.unschedulable]
        without_borrowers.place(placement.keep(free.find_some(there, lambda _: 0, placement.anchors), free))
        role = spare._replace(only=tuple(stored.items()), barred=nodes_of(placement.nodes))
        without_borrowers.place(
            placement.keep(without_borrowers.find_some([role], lambda _: 0, placement.anchors), free)
        )


def refill(placement: Placement, free: Transaction, claimed: Set[str]) -> None:
    if (spare := placement.gang.spare) and (lack := placement.spare_lacking) and not placement.unschedulable:
        own = nodes_of({role: counts for role, counts in placement.nodes.items() if role != SPARE})
        role = spare._replace(pods=lack, barred=own | claimed | placement.off_limits)
        placement.keep(free.find_some([role], placement.gang.dislikes, placement.anchors), free)


def borrow(ledger: Ledger, gang: Gang, room: Transaction) -> Placement | None:
    """Starts a preemptible gang, if it fits into `room` together with others' spares."""
    if not (gang.is_preemptible and (spares := [_usage(each) for each in ledger.with_spares])):
        return None
    nodes = room.begin(evicting=spares).find(gang.roles, gang.dislikes)
    return ledger.start(gang, nodes) if nodes else None


def recall(ledger: Ledger, placement: Placement) -> list[tuple[Placement, Sizes | None]]:
    """The borrowers that must go, for a running gang whose pods find no other room."""
    gang, held = placement.gang, placement.nodes.get(SPARE, {})
    if not (gang.spare and held and placement.unschedulable and gang.state is GangState.RUNNING):
        return []
    needed = gang.spare._replace(pods=min(sum(role.pods for role in placement.unschedulable), sum(held.values())))
    room = ledger.without_leavers().begin(evicting=[_usage(placement)])
    borrowers = [each for each in ledger.weaker_than(gang) if each.gang.is_preemptible]
    cleared = victims.make_room(pinned([needed], placement.nodes), room, borrowers, ledger.snapshot)
    # While some are still on their way out, an elastic gang does not shrink.
    placement.awaits_spare = bool(cleared) and not ledger.nodes.begin(evicting=[_usage(placement)]).find(
        pinned([needed], placement.nodes)
    )
    return list(cleared.victims.items()) if cleared else []


def _usage(placement: Placement) -> Usage:
    return by_node([placement.gang.spare], placement.nodes) if placement.gang.spare else {}
