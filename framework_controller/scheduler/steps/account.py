"""Find out what is free, once room has been kept for every pod that a started gang lacks."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from framework_controller.api.grant import is_within
from framework_controller.api.resources import Amounts
from framework_controller.api.status import Assignment
from framework_controller.scheduler.capacity import Capacity, Holding
from framework_controller.scheduler.fitting import slots
from framework_controller.scheduler.gang import Gang, GangState, Role, Usage, add, by_node, joined, nodes_of, total
from framework_controller.scheduler.ledger import Ledger
from framework_controller.scheduler.placement import Placement, split_off_surplus
from framework_controller.scheduler.quotas import Quotas
from framework_controller.scheduler.snapshot import Snapshot
from framework_controller.scheduler.transaction import Rank, Transaction

_NO_PODS = Holding()


def account(snapshot: Snapshot) -> Ledger:
    gangs, capacity, now = snapshot
    free = Transaction.over(capacity.index, capacity.used)
    waiting, started, settled, shares = list[Gang](), list[Gang](), list[Placement](), defaultdict[str, int](int)
    for gang in gangs:
        known = capacity.holdings.get(gang.id, _NO_PODS).settled
        if known and known.gang is gang:
            settled.append(known)
            shares[gang.queue] += gang.gpus
        elif gang.state is GangState.WAITING:
            waiting.append(_without_old_refusal(gang, now) if gang.refusal else gang)
        elif now < gang.counts_until:
            started.append(gang)
    claimants = [gang for gang in waiting if gang.reserved or gang.nominated]
    head = min((gang for gang in claimants if gang.reserved), key=lambda gang: gang.seniority, default=None)
    started = [_held_to_its_deadline(gang, claimants, now) if gang.overdraft else gang for gang in started]
    for gang in waiting:  # the watch of all pods may still show those of its last attempt
        if not gang.keeps_pods and (stale := capacity.holdings.get(gang.id)):
            free.evict(stale.amounts)

    placements = list[Placement]()
    for placement in _place(started, claimants, free, capacity):
        if placement.gang.state is GangState.RETURNING and placement.unschedulable:  # it waits as any other
            free.evict(placement.usage)
            waiting.append(placement.gang)
        else:
            placements += split_off_surplus(placement) if placement.gang.spans else [placement]
            shares[placement.gang.queue] += placement.gang.gpus
    leavers = [each for each in placements if each.gang.state is GangState.LEAVING or _intrudes(each)]
    is_asking, placements = any(each.awaits_nodes for each in placements), settled + placements
    return Ledger(snapshot, free, placements, Quotas(capacity, placements), shares, waiting, head, is_asking, leavers)


def _intrudes(placement: Placement) -> bool:
    """Such a gang yields as soon as it sees that."""
    return not placement.off_limits.isdisjoint(placement.usage)


def _without_old_refusal(gang: Gang, now: float) -> Gang:
    return gang if gang.refusal and now < gang.refusal.counts_until else replace(gang, refusal=None)


def _held_to_its_deadline(gang: Gang, claimants: Sequence[Gang], now: float) -> Gang:
    """While a gang that it has passed has a claim to nodes, it gives way once its old deadline is reached."""
    if not (gang.overdraft and any(each.created[0] <= gang.overdraft.passed_at for each in claimants)):
        return gang
    if now < gang.overdraft.gives_way_at:
        return replace(gang, ends_at=gang.overdraft.ends_at)
    return replace(gang, is_preemptible=True)


def _place(gangs: Sequence[Gang], claimants: Sequence[Gang], free: Transaction, capacity: Capacity) -> list[Placement]:
    """Takes their room out of `free`. The claimants have stored a reservation or a nomination."""
    placements = [_with_its_pods(gang, free, capacity) for gang in gangs]
    lacking = [each for each in placements if each.unschedulable]
    lacking.sort(key=lambda each: (each.gang.state is GangState.PLACING, each.gang.seniority))
    claims = _claims(claimants, placements) if lacking and lacking[0].gang.state is not GangState.PLACING else []
    for placement in lacking:  # all of them first, so that none is given another's place
        _keep_own_places(placement, free, claims)

    may_await = capacity.can_grow
    for placement in sorted((each for each in placements if each.gang.state is GangState.PLACING), key=_seniority):
        gang = placement.gang
        if may_await and not gang.has_all_places:
            placement.awaits_nodes, may_await = True, False
        ahead = () if placement.awaits_nodes else (c.reserved for c in claimants if c.seniority < gang.seniority)
        placement.off_limits = nodes_of(*ahead, *(each.nominated for each in claimants)) - nodes_of(gang.nodes)
    nominated, reserved = nodes_of(*(c.nominated for c in claimants)), nodes_of(*(c.reserved for c in claimants))
    for placement in lacking:
        if placement.unschedulable:
            _find_other_places(placement, free, lambda node: (node in nominated, node in reserved))
    return placements


def _with_its_pods(gang: Gang, free: Transaction, capacity: Capacity) -> Placement:
    holding = capacity.holdings.get(gang.id, _NO_PODS)
    if gang.state is GangState.RETURNING:  # its pods have gone, and the watch of all pods is behind
        free.evict(holding.amounts)
        holding = _NO_PODS
    # A template can be edited to name a class that no pod has, and that admission would refuse.
    if (classes := holding.classes) and (true_class := min(classes)[1]) < gang.victim_class:
        gang = replace(gang, victim_class=true_class)
    unbound = _beyond(gang.roles, holding.pods)
    placement = Placement(gang, holding.pods, holding.amounts, gang.ends_at, unbound, unbound)
    is_steady = gang.state is GangState.RUNNING and not (unbound or gang.spans or gang.additions or gang.moments)
    if is_steady and holding is not _NO_PODS and is_within(holding.pods, gang.nodes):
        placement.is_settled, holding.settled = True, placement
    return placement


def _claims(claimants: Sequence[Gang], placements: Sequence[Placement]) -> list[Usage]:
    """What others need of the room that is free: gangs that are being placed, with them nominees, and then the head."""
    placing = [each for each in placements if each.gang.state is GangState.PLACING]
    unbound = [(usage, sign) for each in placing for usage, sign in _unbound_usage(each)]
    leaving = [each.usage for each in placements if each.gang.state is GangState.LEAVING]
    nominated = [by_node(gang.roles, gang.nominated) for gang in claimants]
    levels = []
    for wanted in ([], nominated, [*nominated, *(by_node(gang.roles, gang.reserved) for gang in claimants)]):
        nodes = {node for each in wanted for node in each}
        coming = [({node: each[node] for node in each.keys() & nodes}, -1) for each in leaving]
        levels.append(_summed([*unbound, *((each, 1) for each in wanted), *coming]))
    return levels


def _unbound_usage(placement: Placement) -> list[tuple[Usage, int]]:
    places = by_node(placement.gang.roles, placement.gang.nodes)
    return [(places, 1), ({node: placement.usage[node] for node in placement.usage.keys() & places.keys()}, -1)]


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
            _keep(placement, {role.name: _own_places(placement, role, free, claims[:respected])}, free)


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
    _keep(placement, free.find_some(roles, lambda node: (claim_to(node), node in avoided)), free)


def _keep(placement: Placement, nodes: Assignment, free: Transaction) -> None:
    more, own = by_node(placement.unschedulable, nodes), placement.usage
    free.place(more)
    placement.usage = {**own, **{node: total([(own.get(node, {}), 1), (each, 1)]) for node, each in more.items()}}
    placement.nodes = joined(placement.nodes, nodes)
    placement.unschedulable = _beyond(placement.unschedulable, nodes)


def _beyond(roles: Sequence[Role], nodes: Assignment) -> tuple[Role, ...]:
    return tuple(
        Role(role.name, role.shape, rest)
        for role in roles
        if (rest := role.pods - sum(nodes[role.name].values() if role.name in nodes else ())) > 0
    )


def _seniority(placement: Placement) -> tuple[object, ...]:
    return placement.gang.seniority
