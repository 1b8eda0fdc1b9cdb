"""Who gives way so that a gang fits: as few as will do, and nobody unless it then does fit."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from framework_controller.api.status import Assignment
from framework_controller.scheduler import budgets
from framework_controller.scheduler.gang import Gang, GangState, Role, Sizes, Usage, by_node, nodes_of
from framework_controller.scheduler.placement import Placement
from framework_controller.scheduler.snapshot import Snapshot
from framework_controller.scheduler.transaction import Transaction

_Roles = tuple[Role, ...]


class Preemption(NamedTuple):
    nodes: Assignment
    victims: dict[Placement, Sizes | None]  # each with its new sizes, if it only shrinks


def may_preempt(gang: Gang, other: Gang) -> bool:
    """A preemptible gang evicts none within its slice, so no two gangs can evict each other in quick turns."""
    if other.state is GangState.LEAVING or (gang.refusal and gang.refusal.is_everywhere):
        return False
    if other.is_guaranteed and other.team != gang.team:
        return False
    if reclaims(gang, other):
        return True
    if other.is_overtime and _stands_as_high(gang, other):
        return True
    is_weaker = other.is_preemptible or (gang.may_preempt and other.victim_class < gang.lowest_class)
    return is_weaker and not gang.is_preemptible


def reclaims(gang: Gang, other: Gang) -> bool:
    """A guarantee outranks any class, since an author can name the class that she likes."""
    return (
        gang.is_guaranteed
        and gang.may_preempt
        and not (other.is_guaranteed or other.is_guest or other.team == gang.team)
    )


def may_run_on(other: Gang, gang: Gang) -> bool:
    """Past its slice, whose end that gang therefore cannot count on."""
    return other.slice_ends_at < math.inf and other.state is not GangState.LEAVING and not _stands_as_high(gang, other)


def _stands_as_high(gang: Gang, other: Gang) -> bool:
    return gang.precedence <= other.precedence if gang.line == other.line else gang.rank <= other.rank


def may_preempt_now(gang: Gang, other: Gang, now: float) -> bool:
    return (now >= other.protected_until or _overrides_protection(gang, other)) and may_preempt(gang, other)


def safe_until(other: Gang, gang: Gang, now: float) -> float:
    """From that gang. One that waits has all of its protection before it."""
    until = now + other.protection_sec if other.state is GangState.WAITING else other.protected_until
    return now if until <= now or _overrides_protection(gang, other) else until


def _overrides_protection(gang: Gang, other: Gang) -> bool:
    return reclaims(gang, other) and not other.was_cut_short


def counts_on_preempting(gang: Gang, other: Gang) -> bool:
    """One that was refused may still preempt on other nodes, but its plans do not rest on that."""
    return not gang.refusal and may_preempt(gang, other)


def make_room(
    roles: _Roles, nodes: Transaction, candidates: Sequence[Placement], snapshot: Snapshot
) -> Preemption | None:
    """Elastic gangs shrink if that is enough. Otherwise whole gangs go, of which none could be spared."""
    if places := nodes.find(roles):
        return Preemption(places, {})
    usable = {node for role in roles for node in nodes.index.candidates(role)}
    candidates = sorted(
        (each for each in candidates if not usable.isdisjoint(each.usage)), key=lambda each: _loss(each, snapshot.now)
    )
    rooms = (
        _shrink(roles, nodes, pool) or _evict(roles, nodes, pool, snapshot.now) for pool in _pools(candidates, snapshot)
    )
    return next(filter(None, rooms), None)


def _pools(candidates: list[Placement], snapshot: Snapshot) -> Iterator[list[Placement]]:
    """First those that could all go without breaking a PodDisruptionBudget, then those that could alone, then all."""
    last = list[Placement]()
    for pool in (*budgets.within_budgets(candidates, snapshot.capacity), candidates):
        if len(pool) > len(last):
            yield (last := pool)


def _shrink(roles: _Roles, nodes: Transaction, candidates: Sequence[Placement]) -> Preemption | None:
    elastic = [each for each in candidates if each.gang.spans and each.gang.may_resize]
    spare = [
        (each, span, [by_node([Role(span.role, span.shape, 1)], {span.role: {node: 1}}) for node in seats])
        for each in sorted(elastic, key=lambda each: each.gang.seniority)
        for span in each.gang.spans
        if all(seats := span.seats[span.least :])
    ]
    if not spare or not (trial := nodes.begin(evicting=(each for *_, pods in spare for each in pods))).fits(roles):
        return None
    shrunk: dict[Placement, Sizes] = {}
    for placement, span, pods in spare:  # each takes back as many as it can; a role loses its highest indexes
        kept = next((index for index, usage in enumerate(pods) if not _spare(roles, trial, usage)), len(pods))
        if kept < len(pods):
            shrunk.setdefault(placement, {each.role: each.size for each in placement.gang.spans})
            shrunk[placement][span.role] -= len(pods) - kept
    return Preemption(trial.find(roles) or {}, dict(shrunk))


def _evict(roles: _Roles, nodes: Transaction, cheapest_first: Sequence[Placement], now: float) -> Preemption | None:
    """One gang if that is enough, unless several that stand no higher would lose less together."""
    unsaved = {each: each.gang.unsaved_gpu_sec(now) for each in cheapest_first}
    cost: Counter[str] = Counter()  # by node. A gang on many nodes costs little on each
    for each in cheapest_first:
        for node in each.usage:
            cost[node] += int(1000 * (1 + unsaved[each])) // len(each.usage)
    if not (places := nodes.begin(evicting=(each.usage for each in cheapest_first)).find(roles, cost.__getitem__)):
        return None
    if not (one := _one_victim(roles, nodes, cheapest_first)):
        return _several_victims(roles, nodes, places, unsaved)
    (victim,) = one.victims
    cheaper = {each: unsaved[each] for each in cheapest_first[: cheapest_first.index(victim)]}
    if not (unsaved[victim] and cheaper):
        return one
    places = nodes.begin(evicting=(each.usage for each in cheaper)).find(roles, cost.__getitem__)
    several = places and _several_victims(roles, nodes, places, cheaper)
    return several if several and sum(map(unsaved.__getitem__, several.victims)) < unsaved[victim] else one


def _one_victim(roles: _Roles, nodes: Transaction, cheapest_first: Sequence[Placement]) -> Preemption | None:
    trial = nodes.begin()
    for each in cheapest_first:
        trial.evict(each.usage)
        if trial.fits(roles):
            return Preemption(trial.find(roles) or {}, {each: None})
        trial.place(each.usage)
    return None


def _several_victims(
    roles: _Roles, nodes: Transaction, places: Assignment, unsaved: dict[Placement, float]
) -> Preemption:
    # Anti-affinity within a zone can put a gang in the way that has none of those nodes.
    wanted, is_local = nodes_of(places), not any(role.shape.conflicts for role in roles)
    in_the_way = [each for each in reversed(unsaved) if not (is_local and wanted.isdisjoint(each.usage))]
    trial = nodes.begin(evicting=(each.usage for each in in_the_way))
    in_the_way.sort(key=lambda each: (-unsaved[each], each.gang.gpus))  # sparing small ones first leaves the fewest
    chosen = [each for each in in_the_way if not _spare(roles, trial, each.usage)]
    return Preemption(trial.find(roles) or places, dict.fromkeys(chosen))


def _spare(roles: _Roles, trial: Transaction, usage: Usage) -> bool:
    """Puts back what was evicted, unless the roles would then no longer fit."""
    trial.place(usage)
    if not (fits := trial.fits(roles)):
        trial.evict(usage)
    return fits


def _loss(placement: Placement, now: float) -> tuple[object, ...]:
    """Least for one that offered to give way, then for a low class, little unsaved work, few GPUs, and youth."""
    gang = placement.gang
    standing = not (gang.is_preemptible or gang.is_overtime), gang.victim_class, gang.state is GangState.RUNNING
    return *standing, gang.unsaved_gpu_sec(now), gang.gpus, -gang.created[0]
