"""Find out what is free, once room has been kept for every pod that a started gang lacks."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from framework_controller.scheduler.gang import Gang, GangState
from framework_controller.scheduler.ledger import Ledger
from framework_controller.scheduler.placement import Placement, split_off_surplus
from framework_controller.scheduler.quotas import Quotas
from framework_controller.scheduler.shares import Line, Loads
from framework_controller.scheduler.snapshot import Snapshot
from framework_controller.scheduler.started import place
from framework_controller.scheduler.transaction import Transaction


def account(snapshot: Snapshot) -> Ledger:
    gangs, capacity, now = snapshot
    free = Transaction.over(capacity.index, capacity.used)
    waiting, started, settled, held = list[Gang](), list[Gang](), list[Placement](), defaultdict[Line, int](int)
    for gang in gangs:
        holding = capacity.holdings.get(gang.id)
        if holding and (known := holding.settled) and known.gang is gang and now < gang.slice_ends_at:
            settled.append(known)
            held[gang.line] += gang.gpus
        elif gang.state is GangState.WAITING:
            waiting.append(_without_old_refusal(gang, now) if gang.refusal else gang)
            if holding and not gang.keeps_pods:  # the watch of all pods still shows those of its last attempt
                free.evict(holding.amounts)
        elif now < gang.counts_until:
            started.append(gang)
    claimants = [gang for gang in waiting if gang.reserved or gang.nominated]
    head = min((gang for gang in claimants if gang.reserved), key=lambda gang: gang.seniority, default=None)
    started = [_held_to_its_deadline(gang, claimants, now) if gang.overdraft else gang for gang in started]
    started = [_in_its_turn(gang, now) if gang.moments else gang for gang in started]

    placements = list[Placement]()
    for placement in place(started, settled, claimants, free, capacity):
        if placement.is_settled:
            settled.append(placement)
            held[placement.gang.line] += placement.gang.gpus
        elif placement.gang.state is GangState.RETURNING and placement.unschedulable:  # it waits as any other
            free.evict(placement.usage)
            waiting.append(placement.gang)
            if placement.gang.reserved or placement.gang.nominated:
                claimants.append(placement.gang)
        else:
            placements += split_off_surplus(placement) if placement.gang.spans else [placement]
            held[placement.gang.line] += placement.gang.gpus
    leavers = [each for each in placements if each.gang.state is GangState.LEAVING or _intrudes(each)]
    is_asking, placements = any(each.awaits_nodes for each in placements), settled + placements
    loads = Loads.of(capacity.sharing, capacity.history, now, held)
    quotas = Quotas(capacity, placements)
    return Ledger(snapshot, free, placements, quotas, loads, waiting, claimants, head, is_asking, leavers)


def _intrudes(placement: Placement) -> bool:
    """Such a gang yields as soon as it sees that."""
    return not placement.off_limits.isdisjoint(placement.usage)


def _in_its_turn(gang: Gang, now: float) -> Gang:
    """A gang runs on past its slice until another needs its room."""
    if now < gang.slice_ends_at or gang.state is GangState.LEAVING:
        return gang
    return replace(gang, is_overtime=True, protected_until=0, ends_at=max(gang.ends_at, now + gang.grace_sec))


def _without_old_refusal(gang: Gang, now: float) -> Gang:
    return gang if gang.refusal and now < gang.refusal.counts_until else replace(gang, refusal=None)


def _held_to_its_deadline(gang: Gang, claimants: Sequence[Gang], now: float) -> Gang:
    """While a gang that it has passed has a claim to nodes, it gives way once its old deadline is reached."""
    if not (gang.overdraft and any(each.created[0] <= gang.overdraft.passed_at for each in claimants)):
        return gang
    if now < gang.overdraft.gives_way_at:
        return replace(gang, ends_at=gang.overdraft.ends_at)
    return replace(gang, is_preemptible=True, protected_until=0)
