"""Who gives way so that a gang fits: as few as will do, and nobody unless it then does fit."""

from collections import Counter
from collections.abc import Sequence

from framework_controller.scheduler.gang import Gang, GangState, Role, Sizes, by_node
from framework_controller.scheduler.placement import Placement
from framework_controller.scheduler.transaction import Transaction


def may_preempt(gang: Gang, other: Gang) -> bool:
    """A preemptible gang evicts nobody, so no two gangs can evict each other in turns."""
    if gang.is_preemptible or other.state is GangState.LEAVING:
        return False
    return other.is_preemptible or (gang.may_preempt and other.victim_class < gang.lowest_class)


def shrink(gang: Gang, nodes: Transaction, candidates: Sequence[Placement]) -> dict[Placement, Sizes]:
    """Sizes of elastic gangs with which it fits, or else nothing. The pods that they give up are evicted."""
    elastic = [each for each in candidates if each.gang.spans and each.gang.state is GangState.RUNNING]
    spare = [
        (each, span, [by_node([Role(span.role, span.shape, 1)], {span.role: {node: 1}}) for node in seats])
        for each in sorted(elastic, key=lambda each: each.gang.seniority)
        for span in each.gang.spans
        if all(seats := span.seats[span.least :])
    ]
    trial = nodes.begin(evicting=(usage for *_, pods in spare for usage in pods))
    if not (spare and trial.fits(gang.roles)):
        return {}
    shrunk = {each: {span.role: span.size for span in each.gang.spans} for each in elastic}
    for placement, span, pods in spare:  # each takes back as many as it can; a role loses its highest indexes
        kept = 0
        for usage in pods:
            trial.place(usage)
            if not trial.fits(gang.roles):
                trial.evict(usage)
                break
            kept += 1
        shrunk[placement][span.role] -= len(pods) - kept
    trial.commit()
    return {each: sizes for each, sizes in shrunk.items() if any(sizes[s.role] < s.size for s in each.gang.spans)}


def evict(gang: Gang, nodes: Transaction, candidates: Sequence[Placement]) -> list[Placement]:
    """Whole gangs, of which none could be spared. They are evicted. Nothing, if even all together would not do."""
    cost: Counter[str] = Counter()  # by node. A gang on many nodes costs little on each
    for each in candidates:
        for node in each.usage:
            cost[node] += 1000 // len(each.usage)
    reserved = by_node(gang.roles, gang.reserved)
    without_all = nodes.begin(evicting=(each.usage for each in candidates))
    if not (places := without_all.find(gang.roles, lambda node: (node not in reserved, cost[node]))):
        return []

    cheapest_first, trial = sorted(candidates, key=_loss), nodes.begin()
    for each in cheapest_first:
        trial.evict(each.usage)
        if trial.fits(gang.roles):
            trial.commit()
            return [each]
        trial.place(each.usage)

    wanted = by_node(gang.roles, places).keys()
    in_the_way = [each for each in reversed(cheapest_first) if not wanted.isdisjoint(each.usage)]
    for each in in_the_way:
        trial.evict(each.usage)
    chosen = []
    for each in sorted(in_the_way, key=lambda each: each.gang.gpus):  # sparing small ones first leaves the fewest
        trial.place(each.usage)
        if not trial.fits(gang.roles):
            trial.evict(each.usage)
            chosen.append(each)
    trial.commit()
    return chosen


def _loss(placement: Placement) -> tuple[object, ...]:
    """Least for one that offered to give way, then for a low class, one that has not begun, few GPUs, and youth."""
    gang = placement.gang
    return not gang.is_preemptible, gang.victim_class, gang.state is GangState.RUNNING, gang.gpus, -gang.created[0]
