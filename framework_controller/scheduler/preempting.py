"""Choose the gangs that give way to the head: whole ones, as few as will do, and only if the head then fits."""

from collections import Counter
from collections.abc import Sequence

from framework_controller.scheduler.gang import Gang, Stage, by_node
from framework_controller.scheduler.holding import Holder
from framework_controller.scheduler.room import Room, Trial


def may_preempt(head: Gang, other: Gang) -> bool:
    """A preemptible gang evicts nobody, so no two gangs can evict each other in turns."""
    if head.is_preemptible or other.stage is Stage.LEAVING:
        return False
    return other.is_preemptible or (head.may_preempt and other.victim_class < head.lowest_class)


def victims(head: Gang, room: Room, candidates: Sequence[Holder]) -> list[Holder]:
    """None of them could be spared. Empty if even all candidates together would not do."""
    without_all = room.with_all_of(each.amounts for each in candidates)
    cost: Counter[str] = Counter()  # by node. A gang on many nodes costs little on each
    for each in candidates:
        for node in each.amounts:
            cost[node] += 1000 // len(each.amounts)
    reserved = by_node(head.roles, head.reserved)
    nodes = without_all.place(head.roles, lambda node: (node not in reserved, cost[node]))
    if nodes is None:
        return []

    cheapest_first, trial = sorted(candidates, key=_loss), Trial(room.copy(), head.roles)
    for each in cheapest_first:
        trial.release(each.amounts)
        if trial.fits:
            return [each]
        trial.take(each.amounts)

    wanted = by_node(head.roles, nodes).keys()
    in_the_way = [each for each in cheapest_first if not wanted.isdisjoint(each.amounts)]
    for each in in_the_way:
        trial.release(each.amounts)
    chosen = []
    in_the_way.reverse()
    for each in sorted(in_the_way, key=lambda each: each.gang.gpus):  # sparing small ones first leaves the fewest
        trial.take(each.amounts)
        if not trial.fits:
            trial.release(each.amounts)
            chosen.append(each)
    return chosen


def may_be_needless(head: Gang, free: Room, holders: Sequence[Holder]) -> bool:
    """Whether the head fits once those gangs have ended that lack a pod. A pod's end is seen before its job's."""
    ending = (
        each.amounts
        for each in holders
        if each.gang.stage is Stage.LEAVING or (each.gang.stage is Stage.RUNNING and each.unbound)
    )
    return free.with_all_of(ending).place(head.roles) is not None


def _loss(holder: Holder) -> tuple[object, ...]:
    """Least for one that offered to give way, then for a low class, one that has not begun, few GPUs, and youth."""
    gang = holder.gang
    return not gang.is_preemptible, gang.victim_class, gang.stage is Stage.RUNNING, gang.gpus, -gang.created[0]
