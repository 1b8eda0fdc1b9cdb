"""The room of gangs that have started: what their pods take, and what is kept for the pods that they lack."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from framework_controller.api.resources import Amounts
from framework_controller.api.status import Assignment
from framework_controller.scheduler.capacity import Capacity, Holding
from framework_controller.scheduler.gang import Gang, Role, Stage, add, by_node, joined, total
from framework_controller.scheduler.room import Room, slots

_NO_PODS = Holding()


@dataclass(slots=True, eq=False)
class Holder:
    gang: Gang
    nodes: Assignment
    amounts: Mapping[str, Amounts]  # by node
    ends_at: float
    unbound: tuple[Role, ...] = ()  # the pods that have no node
    homeless: tuple[Role, ...] = ()  # those of them for which no room is kept
    awaits_nodes: bool = False
    off_limits: frozenset[str] = frozenset()
    sizes: dict[str, int] | None = None  # of its elastic roles, if they are to change
    may_add: dict[str, int] | None = None  # the sizes up to which added tasks get room
    borrows: bool = False  # it starts in the head's room, since it will end in time

    def keep(self, nodes: Assignment, free: Room) -> None:
        taken = by_node(self.homeless, nodes)
        free.take(taken)
        mine = self.amounts
        self.amounts = {**mine, **{node: total([(mine.get(node, {}), 1), (more, 1)]) for node, more in taken.items()}}
        self.nodes = joined(self.nodes, nodes)
        self.homeless = _beyond(self.homeless, nodes)


def hold(gangs: Sequence[Gang], head: Gang | None, free: Room, capacity: Capacity) -> list[Holder]:
    """Takes their room out of `free`. `head` is the gang that has stored a reservation."""
    holders = [_with_its_pods(gang, free, capacity) for gang in gangs]
    lacking = [each for each in holders if each.homeless]
    lacking.sort(key=lambda each: (each.gang.stage is Stage.PLACING, each.gang.seniority))
    claims = _claims(head, holders) if lacking and lacking[0].gang.stage is not Stage.PLACING else []
    for holder in lacking:  # all of them first, so that none is given another's place
        _keep_own_places(holder, free, claims)

    reserved = frozenset(node for counts in head.reserved.values() for node in counts) if head else frozenset()
    may_await = capacity.can_grow
    for holder in sorted((each for each in holders if each.gang.stage is Stage.PLACING), key=_seniority):
        gang = holder.gang
        if may_await and not gang.has_all_places:
            holder.awaits_nodes, may_await = True, False
        elif head and head.seniority < gang.seniority:
            holder.off_limits = reserved.difference(*gang.nodes.values())
    for holder in lacking:
        if holder.homeless:
            _find_other_places(holder, free, reserved)
    return holders


def _with_its_pods(gang: Gang, free: Room, capacity: Capacity) -> Holder:
    holding = capacity.holdings.get(gang.id, _NO_PODS)
    if gang.stage is Stage.RETURNING:  # its pods have gone, and the watch of all pods is behind
        free.release(holding.amounts)
        holding = _NO_PODS
    # A template can be edited to name a class that no pod has, and that admission would refuse.
    if (classes := +holding.classes) and (true_class := min(classes)[1]) < gang.victim_class:
        gang = replace(gang, victim_class=true_class)
    unbound = _beyond(gang.roles, holding.pods)
    return Holder(gang, holding.pods, holding.amounts, gang.ends_at, unbound, unbound)


def _claims(head: Gang | None, holders: Sequence[Holder]) -> list[dict[str, Amounts]]:
    """By node, what others need of the room that is free: the gangs that are being placed, and these with the head."""
    placing: dict[str, Amounts] = {}
    for holder in (each for each in holders if each.gang.stage is Stage.PLACING):
        for node, needed in by_node(holder.gang.roles, holder.gang.nodes).items():
            placing[node] = total([(placing.get(node, {}), 1), (needed, 1), (holder.amounts.get(node, {}), -1)])
    both = by_node(head.roles, head.reserved) if head else {}
    for holder in (each for each in holders if each.gang.stage is Stage.LEAVING):
        for node in holder.amounts.keys() & both.keys():
            add(both[node], holder.amounts[node], -1)
    for node, needed in placing.items():
        add(both.setdefault(node, {}), needed)
    return [placing, both]


def _keep_own_places(holder: Holder, free: Room, claims: Sequence[Mapping[str, Amounts]]) -> None:
    """A gang's places include those of tasks that ended long ago. It takes last those that others count on."""
    for respected in range(len(claims), -1, -1):
        for role in holder.homeless:
            holder.keep({role.name: _own_places(holder, role, free, claims[:respected])}, free)


def _own_places(holder: Holder, role: Role, free: Room, claims: Sequence[Mapping[str, Amounts]]) -> dict[str, int]:
    """As many as the role lacks, of those that are free and leave enough for each claim."""
    gang = holder.gang
    shunned = () if gang.stage is Stage.PLACING else gang.avoided
    wanted, held, counts = role.pods, holder.nodes.get(role.name, {}), {}
    for node, count in gang.nodes.get(role.name, {}).items():
        count = min(count - held.get(node, 0), wanted)
        if count > 0 and node not in shunned and (count := min(count, free.count(role.shape, [node]))):
            rooms = (total([(free.amounts[node], 1), (each[node], -1)]) for each in claims if node in each)
            if (count := min([count, *(slots(room, role.shape) for room in rooms)])) > 0:
                counts[node] = count
                wanted -= count
    return counts


def _find_other_places(holder: Holder, free: Room, reserved: frozenset[str]) -> None:
    avoided = holder.gang.avoided
    holder.keep(
        free.place_some(holder.homeless, lambda node: (node in reserved, node in avoided), holder.off_limits), free
    )


def _beyond(roles: Sequence[Role], nodes: Assignment) -> tuple[Role, ...]:
    return tuple(
        Role(role.name, role.shape, rest)
        for role in roles
        if (rest := role.pods - sum(nodes[role.name].values() if role.name in nodes else ())) > 0
    )


def _seniority(holder: Holder) -> tuple[object, ...]:
    return holder.gang.seniority
