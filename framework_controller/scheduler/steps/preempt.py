"""Nominate the first gang that would fit if gangs gave way that it may preempt. Behind the head it must not delay that.

One is nominated in each decision, since choosing victims is costly. Storing it causes the next.

A gang that preempts stores a nomination of its own, and does not stay the head. Any number can then preempt while the
head waits, and no gang that comes later takes the cleared room.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from framework_controller import times
from framework_controller.api.status import Assignment
from framework_controller.scheduler import line, victims
from framework_controller.scheduler.gang import Gang, GangState, by_node, nodes_of, total
from framework_controller.scheduler.ledger import MOST_MISSES, MOST_STARTS, Ledger
from framework_controller.scheduler.placement import Placement
from framework_controller.scheduler.steps.reserve import Reservation
from framework_controller.scheduler.transaction import Transaction
from framework_controller.scheduler.waiter import Waiter, WaitsFor


class Nomination(NamedTuple):
    gang: Gang
    nodes: Assignment


class _Prospect(NamedTuple):
    """The nodes for a gang that may preempt these candidates."""

    candidates: list[Placement]
    if_all_go: Transaction
    if_none_goes: Transaction
    if_ending_gangs_end: Transaction


def preempt(
    ledger: Ledger, reservation: Reservation | None, waiters: Sequence[Waiter]
) -> tuple[Nomination | None, float]:
    """Also returns when to look again, if a preemption has been put off."""
    # The head stands highest, so these are all that any gang may preempt.
    weak = ledger.weaker_than(reservation.head) if reservation else []
    if not (reservation and weak):
        return None, math.inf
    ending, look_again_at, fitting = _ending(ledger), math.inf, 0
    cleared_at = max(ledger.cleared_at(nodes_of(reservation.nodes)), ledger.snapshot.now + _longest_grace(weak))
    prospects: dict[object, _Prospect] = {}
    has_overtime = any(each.gang.is_overtime for each in weak)
    has_guarantees = reservation.head.is_guaranteed or any(each.gang.is_guaranteed for each in weak)
    for gang in _contenders(ledger, reservation.head, waiters):
        kept = None if gang is reservation.head or reservation.lends_to(gang, cleared_at) else reservation
        kind = gang.lowest_class, gang.may_preempt, bool(gang.refusal and gang.refusal.is_everywhere), kept is None
        standing = (gang.line, gang.precedence) if has_overtime else has_guarantees and (gang.team, gang.is_guaranteed)
        if (prospect := prospects.get((kind, standing))) is None:
            candidates = [each for each in weak if victims.may_preempt_now(gang, each.gang, ledger.snapshot.now)]
            prospect = prospects[kind, standing] = _prospect(ledger, candidates, list(ending), kept)
        roles = tuple(role._replace(barred=gang.refused_by) for role in gang.roles) if gang.refusal else gang.roles
        if (
            not prospect.candidates
            or len(prospect.if_all_go.misses) > MOST_MISSES
            or not prospect.if_all_go.find(roles)
        ):
            continue
        if places := prospect.if_ending_gangs_end.find(roles):
            # It needs no victim, and those behind it cannot count on that room.
            look_again_at = min([look_again_at, *ending.values()])
            for each in () if gang is reservation.head else prospect[1:]:
                each.place(by_node(roles, places))
            if (fitting := fitting + 1) > MOST_STARTS:
                break
            continue
        shunning = tuple(role._replace(barred=role.barred | gang.avoided) for role in roles)  # where it has failed
        for each_way in dict.fromkeys((shunning, roles)):
            if room := victims.make_room(each_way, prospect.if_none_goes, prospect.candidates, ledger.snapshot):
                return Nomination(gang, room.nodes), math.inf
    return None, look_again_at


def _contenders(ledger: Ledger, head: Gang, waiters: Sequence[Waiter]) -> Iterator[Gang]:
    yield head
    behind = (each.gang for each in waiters if each.cause is WaitsFor.ROOM and each.gang is not head)
    yield from line.for_backfill([gang for gang in behind if not gang.is_preemptible], ledger.loads)


def _prospect(
    ledger: Ledger, candidates: list[Placement], ending: list[Placement], kept: Reservation | None
) -> _Prospect:
    none_goes = ledger.without_leavers()
    all_go, ending_end = (none_goes.begin(evicting=(p.usage for p in each)) for each in (candidates, ending))
    if kept:
        # What the head needs of the victims' room is taken out beforehand, so that no eviction can free it.
        uncapped = {node: all_go.free[node] for node in kept.spare}
        all_go.cap(kept.spare)
        ending_end.cap(kept.spare)
        none_goes.place({node: total([(free, 1), (all_go.free[node], -1)]) for node, free in uncapped.items()})
    return _Prospect(candidates, all_go, none_goes, ending_end)


def _ending(ledger: Ledger) -> dict[Placement, float]:
    """Gangs that have just lost a pod, and until when they may turn out to have ended. A pod's end is seen first."""
    capacity, now = ledger.snapshot.capacity, ledger.snapshot.now
    lacking = (each for each in ledger.placements if each.unbound and each.gang.state is GangState.RUNNING)
    until = {each: capacity.lost_pod_at(each.gang.id) + times.END_OF_JOB_SEC for each in lacking}
    return {each: moment for each, moment in until.items() if now < moment}


def _longest_grace(placements: Sequence[Placement]) -> float:
    return max(each.gang.grace_sec for each in placements)
