"""The room of gangs that have started: what their pods take, and nodes for the pods that they lack."""

from collections import Counter
from collections.abc import Iterable, Sequence, Set
from dataclasses import replace

from framework_controller.api.grant import is_within
from framework_controller.api.resources import Amounts
from framework_controller.scheduler import spares
from framework_controller.scheduler.capacity import Capacity, Holding
from framework_controller.scheduler.gang import Gang, GangState, Role, Usage, add, by_node, nodes_of, total
from framework_controller.scheduler.placement import Placement, beyond
from framework_controller.scheduler.shapes import slots
from framework_controller.scheduler.transaction import Rank, Transaction
from framework_controller.scheduler.victims import may_preempt

_NO_PODS = Holding()


def place(
    gangs: Sequence[Gang],
    settled: Sequence[Placement],
    claimants: Sequence[Gang],
    free: Transaction,
    capacity: Capacity,
) -> list[Placement]:
    """Takes their room out of `free`. The claimants have stored a reservation or a nomination."""
    placements = [_with_its_pods(gang, free, capacity) for gang in gangs]
    unsettled = [each for each in placements if not each.is_settled]
    lacking = [each for each in unsettled if each.unschedulable]
    lacking.sort(key=lambda each: (each.gang.state is GangState.PLACING, each.gang.seniority))
    claims = (
        _claims(claimants, [*settled, *placements])
        if lacking and lacking[0].gang.state is not GangState.PLACING
        else []
    )
    for placement in lacking:  # all of them first, so that none is given another's place
        _keep_own_places(placement, free, claims)
    with_spares = sorted((each for each in unsettled if each.gang.spare), key=_seniority)
    if with_spares:
        spares.hold(with_spares, (each for each in (*settled, *placements) if each.gang.is_preemptible), free)

    may_await = capacity.can_grow
    for placement in sorted((each for each in unsettled if each.gang.state is GangState.PLACING), key=_seniority):
        gang = placement.gang
        if may_await and not gang.has_all_places:
            placement.awaits_nodes, may_await = True, False
        ahead = () if placement.awaits_nodes else (c.reserved for c in claimants if c.seniority < gang.seniority)
        placement.off_limits = nodes_of(*ahead, *(each.nominated for each in claimants)) - nodes_of(gang.nodes)
    nominated, reserved = nodes_of(*(c.nominated for c in claimants)), nodes_of(*(c.reserved for c in claimants))
    for placement in lacking:
        if placement.unschedulable:
            _find_other_places(placement, free, lambda node: (node in nominated, node in reserved))
    for placement in with_spares:
        spares.refill(placement, free, nominated | reserved)
    return placements


def _with_its_pods(gang: Gang, free: Transaction, capacity: Capacity) -> Placement:
    holding = capacity.holdings.get(gang.id, _NO_PODS)
    if gang.state is GangState.RETURNING:  # its pods have gone, and the watch of all pods is behind
        free.evict(holding.amounts)
        holding = _NO_PODS
    # A template can be edited to name a class that no pod has, and that admission would refuse.
    if (classes := holding.classes) and not gang.is_guest and (true_class := min(classes)[1]) < gang.victim_class:
        gang = replace(gang, victim_class=true_class)
    pods = holding.pods  # of those that are to move, each lacks its next place
    pods = (
        pods | {role: dict(Counter(pods.get(role)) - Counter(own)) for role, own in gang.leaving.items()}
        if gang.leaving
        else pods
    )
    unbound = beyond(gang.roles, pods)
    placement = Placement(gang, pods, holding.amounts, gang.ends_at, unbound, unbound)
    is_steady = gang.state is GangState.RUNNING and not (
        unbound
        or gang.spans
        or gang.additions
        or gang.spare
        or gang.leaving
        or (gang.moments and _has_other_moments(gang))
    )
    if is_steady and holding is not _NO_PODS and (pods == gang.nodes or is_within(pods, gang.nodes)):
        placement.is_settled, holding.settled = True, placement
    return placement


def _has_other_moments(gang: Gang) -> bool:
    """Neither the end of its protection nor that of its slice changes its room."""
    return any(each not in (gang.protected_until, gang.slice_ends_at) for each in gang.moments)


def _claims(claimants: Sequence[Gang], placements: Sequence[Placement]) -> list[Usage]:
    """What others need of the room that is free: gangs that are being placed, with them nominees, and then the head."""
    nominees, levels = [gang for gang in claimants if gang.nominated], []
    others = [each for each in placements if each.gang.state is not GangState.RUNNING or nominees]
    for gangs in ([], nominees, claimants):
        wanted = [by_node(gang.roles, gang.nominated or gang.reserved) for gang in gangs]
        nodes = {node for each in wanted for node in each}
        parts: list[tuple[Usage, int]] = [(each, 1) for each in wanted]
        for each in others:
            state = each.gang.state
            if state is GangState.LEAVING or any(may_preempt(gang, each.gang) for gang in gangs if gang.nominated):
                parts.append((_on(nodes, each.usage), -1))  # that much is coming
            elif state is GangState.PLACING:
                places = by_node(each.gang.roles, each.gang.nodes)
                parts += (places, 1), (_on(places.keys(), each.usage), -1)
        levels.append(_summed(parts))
    return levels


def _on(nodes: Set[str], usage: Usage) -> Usage:
    return {node: amounts for node, amounts in usage.items() if node in nodes}


def _summed(parts: Iterable[tuple[Usage, int]]) -> Usage:
    summed: dict[str, Amounts] = {}
    for usage, sign in parts:
        for node, amounts in usage.items():
            add(summed.setdefault(node, {}), amounts, sign)
    return summed


def _keep_own_places(placement: Placement, free: Transaction, claims: Sequence[Usage]) -> None:
    """A gang's places include those of tasks that ended long ago. It takes last those that others count on."""
    for respected in range(len(claims), -1, -1):
        for role in placement.unschedulable:
            placement.keep({role.name: _own_places(placement, role, free, claims[:respected])}, free)


def _own_places(placement: Placement, role: Role, free: Transaction, claims: Sequence[Usage]) -> dict[str, int]:
    """As many as the role lacks, of those that are free and leave enough for each claim."""
    gang = placement.gang
    shunned = () if gang.state is GangState.PLACING else gang.avoided
    wanted, held, counts = role.pods, placement.nodes.get(role.name, {}), {}
    for node, count in gang.nodes.get(role.name, {}).items():
        count = min(count - held.get(node, 0), wanted)
        if count > 0 and node not in shunned and (count := min(count, free.count(role.shape, node))):
            rooms = (total([(free.free[node], 1), (each[node], -1)]) for each in claims if node in each)
            if (count := min([count, *(slots(room, role.shape) for room in rooms)])) > 0:
                counts[node] = count
                wanted -= count
    return counts


def _find_other_places(placement: Placement, free: Transaction, claim_to: Rank) -> None:
    avoided = placement.gang.avoided
    roles = [role._replace(barred=placement.off_limits) for role in placement.unschedulable]
    placement.keep(free.find_some(roles, lambda node: (claim_to(node), node in avoided), placement.anchors), free)


def _seniority(placement: Placement) -> tuple[object, ...]:
    return placement.gang.seniority
