"""The queue of a controller that sees the nodes. docs/gangs.md has its rules in words.

It is a pure function of what the gangs have stored and the cluster shows, so a restart changes no decision.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from framework_controller.api.grant import Allocation, Explanation, Grant, is_within
from framework_controller.api.positions import FRONT
from framework_controller.api.status import Assignment
from framework_controller.scheduler import explaining, holding, preempting, shortages, stretching
from framework_controller.scheduler.capacity import SETTLED_AFTER_SEC, Capacity, is_passing
from framework_controller.scheduler.explaining import Waiter, WaitsFor
from framework_controller.scheduler.gang import Gang, Stage, by_node, joined, total
from framework_controller.scheduler.holding import Holder
from framework_controller.scheduler.line import Line
from framework_controller.scheduler.quotas import Quotas
from framework_controller.scheduler.reserving import Reservation, reserve
from framework_controller.scheduler.room import Room

MOST_STARTS = 16  # each costs a look at every node. Those that start cause the next decision, which goes on
_MOST_MISSES = 32  # so does each kind of gang that has enough GPUs for backfill, and lacks something else

AS_IT_IS = Grant(allocation=Allocation())
_PREEMPTED = Grant(allocation=Allocation(is_preempted=True))


@dataclass
class Decision:
    grants: dict[str, Grant] = field(default_factory=dict)  # these three by the gang's id
    explanations: dict[str, Explanation] = field(default_factory=dict)
    respites: dict[str, Grant] = field(default_factory=dict)  # to give first to those who may not need to give way
    valid_until: float = math.inf  # unless something changes sooner


def decide(queue: Iterable[Gang], capacity: Capacity, now: float) -> Decision:
    return _Round(list(queue), capacity, now).decision


class _Round:
    def __init__(self, gangs: list[Gang], capacity: Capacity, now: float) -> None:
        self.decision = Decision()
        self._capacity, self._now = capacity, now
        self._free = Room.free(capacity)
        self._unreserved: Room | None = None  # these two once there is a head
        self._reservation: Reservation | None = None
        self._starts = 0
        self._waiters: dict[str, Waiter] = {}  # by id, in the order of the line

        waiting = [gang for gang in gangs if gang.stage is Stage.WAITING]
        last_head = min((gang for gang in waiting if gang.reserved), key=lambda gang: gang.seniority, default=None)
        started = [gang for gang in gangs if gang.stage is not Stage.WAITING and self._is_before(gang.counts_until)]
        started = [self._held_to_its_word(gang, last_head) if gang.overdraft else gang for gang in started]
        self._ids = {gang.id for gang in (*waiting, *started)}
        for gang in waiting:  # the watch of all pods may still show those of its last attempt
            if not gang.keeps_pods and (stale := capacity.holdings.get(gang.id)):
                self._free.release(stale.amounts)
        self._holders: list[Holder] = []
        self._line = Line(capacity.weights)
        for holder in holding.hold(started, last_head, self._free, capacity):
            if holder.gang.stage is Stage.RETURNING and holder.homeless:  # it waits as any other, and holds nothing
                self._free.release(holder.amounts)
                waiting.append(holder.gang)
            else:
                self._holders += filter(None, (holder, stretching.split_off_surplus(holder)))
                self._line.gpus[holder.gang.queue] += holder.gang.gpus
        self._may_ask_for_nodes = capacity.can_grow and not any(each.awaits_nodes for each in self._holders)
        self._quotas = Quotas(capacity.quotas.values(), self._holders)

        for gang in self._line.for_the_head(waiting, last_head):
            if waiter := self._start_or_wait(gang):
                self._waiters[gang.id] = waiter
        # A stored reservation goes first. So a new one is stored only when all who are ahead have taken their room,
        # and the last one has been given up.
        head = self._reservation and self._reservation.head
        may_store = head is last_head or (last_head is None and not self._starts)
        self._backfill()
        self._resize()
        self._grant(may_store)
        self.decision.explanations = explaining.of(
            self._waiters.values(), self._free, self._reservation, self._holders, now
        )

    def _held_to_its_word(self, gang: Gang, head: Gang | None) -> Gang:
        """While a gang that it has passed is the head, it gives way once its old deadline is reached."""
        if not (gang.overdraft and head and head.created[0] <= gang.overdraft.passed_at):
            return gang
        if self._is_before(gang.overdraft.gives_way_at):
            return replace(gang, ends_at=gang.overdraft.ends_at)
        return replace(gang, is_preemptible=True)

    def _start_or_wait(self, gang: Gang) -> Waiter | None:
        if excess := self._quotas.excess(gang):
            self._quotas.set_aside(gang)
            return Waiter(gang, WaitsFor.QUOTA, excess=excess)
        if self._is_before(gang.rests_until):
            return Waiter(gang, WaitsFor.TIME)
        if misfit := shortages.misfit(gang.roles, self._capacity.index):
            return None if self._asks_for_nodes(gang) else Waiter(gang, WaitsFor.NODES, misfit)
        if self._reservation or self._starts >= MOST_STARTS:
            return Waiter(gang, WaitsFor.ROOM)
        if nodes := self._free.place(gang.roles, gang.avoided.__contains__):
            self._start(gang, nodes)
            return None
        reservation = reserve(gang, self._free, self._emptied, self._holders)
        if not (reservation and reservation.is_imminent) and self._asks_for_nodes(gang):
            return None
        if reservation:
            self._keep(reservation)
            return Waiter(gang, WaitsFor.ROOM)
        # The end of all gangs would not make room for it, so a reservation would only keep GPUs idle.
        if len(gang.roles) == 1 or len(self._waiters) >= FRONT or self._bare.place(gang.roles):
            return Waiter(gang, WaitsFor.OUTSIDERS)
        return Waiter(gang, WaitsFor.NODES, "its pods do not all fit the nodes that they may use, even empty ones")

    def _keep(self, reservation: Reservation) -> None:
        self._reservation, self._unreserved = reservation, self._free.copy()
        for node, needed in by_node(reservation.head.roles, reservation.nodes).items():
            self._unreserved.limit(node, total([(reservation.room.amounts[node], 1), (needed, -1)]))
        self._quotas.set_aside(reservation.head)

    def _backfill(self) -> None:
        if not (self._reservation and self._unreserved):
            return
        head = self._reservation.head
        behind = [each.gang for each in self._waiters.values() if each.cause is WaitsFor.ROOM and each.gang is not head]
        self._free.misses.clear()
        for gang in self._line.for_backfill(behind):
            if self._starts >= MOST_STARTS or len(self._unreserved.misses) + len(self._free.misses) > _MOST_MISSES:
                return
            nodes = self._unreserved.place(gang.roles, gang.avoided.__contains__)
            if borrows := not nodes and self._may_borrow(gang):
                nodes = self._free.place(gang.roles, gang.avoided.__contains__)
            if self._quotas.excess(gang):  # others have started since it was first looked at
                continue
            if nodes:
                self._start(gang, nodes).borrows = borrows and not gang.is_preemptible
            if nodes or self._asks_for_nodes(gang):
                del self._waiters[gang.id]

    def _resize(self) -> None:
        """Growth comes last, so that added pods take nothing that another gang could use now."""
        reservation = self._reservation
        giving_way = (*reservation.victims, *reservation.shrunk) if reservation else ()
        is_all_settled = self._starts < MOST_STARTS and all(
            w.cause is not WaitsFor.TIME for w in self._waiters.values()
        )
        room = self._unreserved or self._free
        adding = (each for each in self._holders if each.gang.additions and each not in giving_way and is_all_settled)
        for holder in sorted(adding, key=lambda each: each.gang.seniority):
            stretching.let_in(holder, room, self._quotas, brings_nodes=self._may_ask_for_nodes and not self._waiters)
        for holder in sorted((each for each in self._holders if each.gang.spans), key=lambda each: each.gang.seniority):
            gang, runs = holder.gang, holder.gang.stage is Stage.RUNNING
            if gang.stage in (Stage.WAITING, Stage.RETURNING):
                holder.sizes = {span.role: span.size for span in gang.spans}
            if runs and holder.homeless:
                holder.sizes = stretching.without_homeless(holder) or None
            is_whole = not (holder.awaits_nodes or (runs and holder.unbound) or holder in giving_way)
            if is_whole and is_all_settled and not self._is_before(gang.grows_from):
                sizes, added = stretching.grow(holder, room, self._quotas)
                if added:
                    holder.sizes, holder.nodes = sizes, joined(holder.nodes, added)

    def _may_borrow(self, gang: Gang) -> bool:
        reservation = self._reservation
        if not reservation or reservation.is_imminent:
            return False
        ends_in_time = reservation.starts_at is not None and self._now + gang.run_sec <= reservation.starts_at
        return ends_in_time or (gang.is_preemptible and preempting.may_preempt(reservation.head, gang))

    def _start(self, gang: Gang, nodes: Assignment, awaits_nodes: bool = False) -> Holder:
        taken = by_node(gang.roles, nodes)
        self._free.take(taken)
        if self._unreserved and not self._may_borrow(gang):
            self._unreserved.take(taken)
        elif self._unreserved:
            for node in taken:
                self._unreserved.limit(node, self._free.amounts[node])
        self._holders.append(Holder(gang, nodes, taken, self._now + gang.run_sec, awaits_nodes=awaits_nodes))
        self._quotas.start(gang)
        self._line.gpus[gang.queue] += gang.gpus
        self._starts += 1
        return self._holders[-1]

    def _asks_for_nodes(self, gang: Gang) -> bool:
        """An autoscaler sees only pods that are pending. One gang at a time shows them, so no two hold a part each."""
        if not self._may_ask_for_nodes or self._is_before(gang.asks_for_nodes_from):
            return False
        # Its pending pods would take whatever comes free, so behind the head it must be for other nodes.
        reserved = [node for counts in self._reservation.nodes.values() for node in counts] if self._reservation else []
        if any(
            not self._capacity.index.eligible(role.shape.constraints).keys().isdisjoint(reserved) for role in gang.roles
        ):
            return False
        self._may_ask_for_nodes = False
        self._start(gang, self._free.place_some(gang.roles, gang.avoided.__contains__), awaits_nodes=True)
        return True

    def _grant(self, may_store_reservation: bool) -> None:
        grants, reservation, victims = self.decision.grants, self._reservation, set()
        shrunk: Mapping[Holder, stretching.Sizes] = {}
        grants.update(dict.fromkeys(self._waiters, AS_IT_IS))
        if reservation and may_store_reservation:
            grants[reservation.head.id] = Grant(allocation=Allocation(reserved=reservation.nodes))
            # Nobody is evicted until the reservation is stored. Otherwise a restart could hand the room to another.
            if reservation.head.reserved == reservation.nodes:
                victims, shrunk = set(reservation.victims), reservation.shrunk
        wanting = (WaitsFor.ROOM, WaitsFor.OUTSIDERS, *[WaitsFor.NODES] * self._capacity.can_grow)
        others_wait = any(each.cause in wanting for each in self._waiters.values())
        for holder in self._holders:
            grants[holder.gang.id] = _PREEMPTED if holder in victims else _grant_of(holder, others_wait)
        for holder, sizes in shrunk.items():
            nodes = stretching.places_at(holder, sizes)
            grants[holder.gang.id] = Grant(allocation=Allocation(nodes=nodes, sizes=sizes, gives_way=True))
        if (
            reservation
            and (victims or shrunk)
            and preempting.may_be_needless(reservation.head, self._free, self._holders)
        ):
            self.decision.respites = {each.gang.id: _grant_of(each, others_wait) for each in (*victims, *shrunk)}

    @cached_property
    def _emptied(self) -> Room:
        """Without any gang, and without those pods of others that may end soon."""
        room = self._free.with_all_of(each.amounts for each in self._holders)
        for owner, pods in self._capacity.passing.items():
            for pod in () if owner in self._ids else pods.values():
                if is_passing(pod, self._now):
                    self._is_before(pod.began + SETTLED_AFTER_SEC)
                    room.release({pod.node: pod.requests})
        return room

    @cached_property
    def _bare(self) -> Room:
        index = self._capacity.index
        return Room(index, {name: node.allocatable for name, node in index.nodes.items()})

    def _is_before(self, moment: float) -> bool:
        """If so, the decision lasts until then at most."""
        if self._now < moment:
            self.decision.valid_until = min(self.decision.valid_until, moment)
        return self._now < moment


def _grant_of(holder: Holder, others_wait: bool) -> Grant:
    gang = holder.gang
    if gang.stage in (Stage.RUNNING, Stage.LEAVING):
        has_news = gang.stage is Stage.RUNNING and (holder.unbound or not is_within(holder.nodes, gang.nodes))
        if not (has_news or holder.sizes or gang.additions):
            return AS_IT_IS
        return Grant(allocation=Allocation(nodes=_kept(holder), sizes=holder.sizes), may_add=holder.may_add)
    allocation = Allocation(
        nodes=_kept(holder),
        sizes=holder.sizes,
        fits=not (holder.homeless or (holder.awaits_nodes and gang.stage is not Stage.PLACING)),
        awaits_nodes=holder.awaits_nodes,
        others_wait=others_wait,
        off_limits=holder.off_limits,
        borrows_for_sec=gang.deadline_sec if holder.borrows else None,
    )
    return Grant(has_token=True, allocation=allocation)


def _kept(holder: Holder) -> Assignment:
    """A copy, since the capacity's own counts change. A place that it had no right to does not become its own."""
    roles = {
        role: {node: count for node, count in counts.items() if node not in holder.off_limits}
        for role, counts in holder.nodes.items()
    }
    return {role: counts for role, counts in roles.items() if counts}
