"""The sizes of gangs that run. They grow, by an edit or since they are elastic, only into what all others leave.

An elastic gang waits as if it had its least size.
"""

import dataclasses
from collections import Counter
from collections.abc import Sequence

from framework_controller.api.status import Assignment
from framework_controller.scheduler.gang import Gang, Role, Stage, by_node, joined
from framework_controller.scheduler.holding import Holder
from framework_controller.scheduler.quotas import Quotas
from framework_controller.scheduler.room import Room, Trial

Sizes = dict[str, int]  # by role


def without_homeless(holder: Holder) -> Sizes:
    """For a gang that runs, and has found no room for some pods. Empty unless it can do without all of them."""
    lacking = {role.name: role.pods for role in holder.homeless}
    spans = [span for span in holder.gang.spans if span.size - span.least >= lacking.get(span.role, span.size)]
    return {span.role: span.size - lacking[span.role] for span in spans} if len(spans) == len(lacking) else {}


def grow(holder: Holder, room: Room, quotas: Quotas) -> tuple[Sizes, Assignment]:
    """Its sizes with all that fits, and the places of the added pods. It takes those out of the room and the quota."""
    gang, sizes, added = holder.gang, {}, Assignment()
    for span in gang.spans:
        count, nodes = _take(gang, Role(span.role, span.shape, span.most - span.size), room, quotas)
        sizes[span.role], added = span.size + count, added | nodes
    return sizes, added


def let_in(holder: Holder, room: Room, quotas: Quotas, brings_nodes: bool) -> None:
    """Gives room to added tasks. With `brings_nodes` the rest get their pods too, for an autoscaler to see."""
    for role, shape, indexes in holder.gang.additions:
        count, nodes = _take(holder.gang, Role(role, shape, len(indexes)), room, quotas)
        if count := len(indexes) if brings_nodes else count:
            holder.may_add = (holder.may_add or {}) | {role: indexes[count - 1] + 1}
            holder.nodes = joined(holder.nodes, nodes)


def _take(gang: Gang, wanted: Role, room: Room, quotas: Quotas) -> tuple[int, Assignment]:
    more = wanted._replace(pods=min(wanted.pods, quotas.pods_left(gang.namespace, wanted.shape)))
    nodes = room.place_some([more], gang.avoided.__contains__) if more.pods > 0 else {}
    count = sum(nodes.get(more.name, {}).values())
    room.take(by_node([more], nodes))
    quotas.take(gang.namespace, [more._replace(pods=count)])
    return count, nodes


def make_room(head: Gang, room: Room, candidates: Sequence[Holder]) -> dict[Holder, Sizes]:
    """Sizes with which the head fits and nobody is evicted, or else nothing. It releases the room that is given up."""
    elastic = [each for each in candidates if each.gang.spans and each.gang.stage is Stage.RUNNING]
    if not elastic:
        return {}
    trial, shrunk = (
        Trial(room.copy(), head.roles),
        {each: {s.role: s.size for s in each.gang.spans} for each in elastic},
    )
    spare = [
        (each, span, [by_node([Role(span.role, span.shape, 1)], {span.role: {node: 1}}) for node in seats])
        for each in sorted(elastic, key=lambda each: each.gang.seniority)
        for span in each.gang.spans
        if all(seats := span.seats[span.least :])
    ]
    for *_, pods in spare:
        for amounts in pods:
            trial.release(amounts)
    if not trial.fits:
        return {}
    for holder, span, pods in spare:  # each takes back as many as it can; a role loses its highest indexes
        kept = 0
        for amounts in pods:
            trial.take(amounts)
            if not trial.fits:
                trial.release(amounts)
                break
            kept += 1
        shrunk[holder][span.role] -= len(pods) - kept
        for amounts in pods[kept:]:
            room.release(amounts)
    return {each: sizes for each, sizes in shrunk.items() if any(sizes[s.role] < s.size for s in each.gang.spans)}


def places_at(holder: Holder, sizes: Sizes) -> Assignment:
    """Those that it keeps when it gives way."""
    return holder.nodes | {s.role: dict(Counter(filter(None, s.seats[: sizes[s.role]]))) for s in holder.gang.spans}


def split_off_surplus(holder: Holder) -> Holder | None:
    """The pods of a gang that has just shrunk become a holder that is leaving, so nobody else is evicted for them."""
    gang, surplus, roles = holder.gang, Assignment(), []
    for span in gang.spans if gang.stage is Stage.RUNNING else ():
        bound = Counter(holder.nodes.get(span.role, {}))
        if (excess := bound.total() - span.size) > 0:
            surplus[span.role] = leaving = Counter(list((bound - Counter(span.seats)).elements())[:excess])
            holder.nodes = holder.nodes | {span.role: dict(bound - leaving)}
            roles.append(Role(span.role, span.shape, excess))
    if not surplus:
        return None
    amounts = by_node(roles, surplus)
    holder.amounts = {
        node: {name: amount - amounts.get(node, {}).get(name, 0) for name, amount in own.items()}
        for node, own in holder.amounts.items()
    }
    leaver = dataclasses.replace(gang, id=f"{gang.id}/surplus", stage=Stage.LEAVING, roles=(), spans=(), additions=())
    return Holder(leaver, surplus, amounts, ends_at=0)
