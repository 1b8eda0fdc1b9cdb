"""A gang that has stored a nomination holds those nodes as if it had started. Here its victims are named.

So are the gangs that have borrowed a spare which is now needed. All are chosen anew in each decision, and
those that are going already count first. So a restart evicts no more.
"""

from dataclasses import replace
from typing import NamedTuple

from framework_controller.scheduler import spares, victims
from framework_controller.scheduler.gang import Gang, GangState, Sizes, nodes_of, pinned
from framework_controller.scheduler.ledger import Ledger
from framework_controller.scheduler.placement import Placement, split_off_surplus
from framework_controller.scheduler.waiter import Waiter, WaitsFor


class Evictions(NamedTuple):
    nominees: list[Waiter]  # those whose nomination holds, and who cannot start yet
    victims: list[tuple[Placement, Sizes | None]]  # each with its new sizes, if it only shrinks
    reclaimed: set[Placement]  # those of them that go for a guarantee


def evict(ledger: Ledger) -> Evictions:
    nominees, giving_way, reclaimed = [], {}, set[Placement]()
    for owner in ledger.with_spares:
        for placement, sizes in spares.recall(ledger, owner):
            giving_way[placement.gang.id] = placement, sizes
            _take_as_leaving(ledger, placement, sizes)
    for gang in sorted((each for each in ledger.claimants if each.nominated), key=lambda each: each.seniority):
        if ledger.quotas.excess(gang) or _start(ledger, gang):
            continue
        now = ledger.snapshot.now
        candidates = [each for each in ledger.weaker_than(gang) if victims.may_preempt_now(gang, each.gang, now)]
        room = victims.make_room(
            pinned(gang.roles, gang.nominated), ledger.without_leavers(), candidates, ledger.snapshot
        )
        if room:
            for placement, sizes in room.victims.items():
                giving_way[placement.gang.id] = placement, sizes
                _take_as_leaving(ledger, placement, sizes)
            reclaimed.update(each for each in room.victims if victims.reclaims(gang, each.gang))
            ledger.hold(gang, room.nodes, ledger.cleared_at(nodes_of(room.nodes)))
            nominees.append(Waiter(gang, WaitsFor.VICTIMS))
    return Evictions(nominees, list(giving_way.values()), reclaimed)


def _start(ledger: Ledger, gang: Gang) -> bool:
    """On its own nodes, or on others that have come free first and are kept for nobody."""
    kept = nodes_of(*(each.nominated or each.reserved for each in ledger.claimants if each is not gang))
    nodes = ledger.nodes.find(pinned(gang.roles, gang.nominated))
    if nodes := nodes or ledger.nodes.find(tuple(role._replace(barred=kept | gang.refused_by) for role in gang.roles)):
        reserved = nodes_of(ledger.last_head.reserved if ledger.last_head else {})
        ledger.start(gang, nodes).borrows = not reserved.isdisjoint(nodes_of(nodes))
    return bool(nodes)


def _take_as_leaving(ledger: Ledger, placement: Placement, sizes: Sizes | None) -> None:
    """So that no other nominee evicts further gangs for room that is coming."""
    gang, gone_at = placement.gang, ledger.snapshot.now + placement.gang.grace_sec
    ledger.placements.remove(placement)
    if sizes is None:
        leaver = replace(gang, state=GangState.LEAVING, spans=(), additions=(), spare=None)
        parts = [replace(placement, gang=leaver, ends_at=gone_at, is_settled=False)]
    else:
        spans = tuple(span._replace(size=sizes[span.role], seats=span.seats[: sizes[span.role]]) for span in gang.spans)
        smaller = replace(gang, spans=spans, additions=(), grows_from=float("inf"))
        parts = split_off_surplus(replace(placement, gang=smaller))
    ledger.placements += parts
    ledger.leavers += (each for each in parts if each.gang.state is GangState.LEAVING)
