"""Who has what while a decision is being made. `account` opens it, and each later step enters what it hands out."""

from collections.abc import Set
from dataclasses import dataclass, field
from functools import cached_property

from framework_controller.api.resources import GPUS
from framework_controller.api.status import Assignment
from framework_controller.scheduler.capacity import is_passing
from framework_controller.scheduler.gang import Gang, GangState, Role, by_node, nodes_of
from framework_controller.scheduler.placement import Placement
from framework_controller.scheduler.quotas import Quotas
from framework_controller.scheduler.shares import Loads
from framework_controller.scheduler.snapshot import Snapshot
from framework_controller.scheduler.transaction import Transaction

MOST_STARTS = 16  # each costs a look at every node. Those that start cause the next decision, which goes on
MOST_MISSES = 32  # so does each kind of gang that has enough GPUs, and lacks something else


@dataclass
class Ledger:
    snapshot: Snapshot
    nodes: Transaction  # what is free
    placements: list[Placement]
    quotas: Quotas
    loads: Loads
    waiting: list[Gang]  # as the decision begins
    claimants: list[Gang]  # those of them that have stored a reservation or a nomination
    last_head: Gang | None  # the oldest with a reservation
    is_asking_for_nodes: bool  # some gang shows its pods to an autoscaler
    leavers: list[Placement]  # those of the placements whose pods are going
    started: list[Placement] = field(default_factory=list)

    @property
    def may_start_more(self) -> bool:
        """A start within a guarantee changes which gangs are within it, so it is the last."""
        return len(self.started) < MOST_STARTS and not (self.started and self.started[-1].gang.is_guaranteed)

    @cached_property
    def nominated_nodes(self) -> frozenset[str]:
        return nodes_of(*(gang.nominated for gang in self.claimants))

    @property
    def with_spares(self) -> list[Placement]:
        return [*self._had_spares, *(each for each in self.started if each.gang.spare)]

    @cached_property
    def _had_spares(self) -> list[Placement]:
        return [each for each in self.placements if each.gang.spare and each.gang.state is not GangState.WAITING]

    def start(self, gang: Gang, nodes: Assignment) -> Placement:
        self.started.append(placement := self.hold(gang, nodes, self.snapshot.now))
        return placement

    def hold(self, gang: Gang, nodes: Assignment, starts_at: float) -> Placement:
        """For a gang that starts later, this leaves less than nothing free until its victims have gone."""
        placement = Placement(gang, nodes, by_node(gang.roles, nodes), starts_at + gang.run_sec)
        self.nodes.place(placement.usage)
        self.quotas.start(gang)
        self.loads.add(gang.line, gang.gpus)
        self.placements.append(placement)
        return placement

    def without_leavers(self) -> Transaction:
        return self.nodes.begin(evicting=(each.usage for each in self.leavers))

    def cleared_at(self, nodes: Set[str]) -> float:
        """When the gangs that are leaving those nodes will have gone."""
        return max([self.snapshot.now, *(each.ends_at for each in self.leavers if not nodes.isdisjoint(each.usage))])

    def weaker_than(self, gang: Gang) -> list[Placement]:
        """All that it could ever preempt."""
        weak = [
            p
            for p in self.placements
            if p.gang.is_preemptible
            or p.gang.is_overtime
            or p.gang.victim_class < gang.lowest_class
            or (gang.is_guaranteed and any(each.get(GPUS) for each in p.usage.values()))
        ]
        leavers = set(self.leavers)
        return [each for each in weak if each not in leavers]

    @cached_property
    def emptied(self) -> Transaction:
        """Without any gang, and without those pods of others that may end soon. No start changes that."""
        capacity, now = self.snapshot.capacity, self.snapshot.now
        placed, waiting = {each.gang.id for each in self.placements}, {gang.id for gang in self.waiting}
        staying = capacity.holdings.keys() - placed - {gang.id for gang in self.waiting if not gang.keeps_pods}
        nodes = Transaction.over(capacity.index, capacity.used_by_others)
        for owner in staying:
            nodes.place(capacity.holdings[owner].amounts)
        pods = (pod for owner in capacity.passing.keys() - placed - waiting for pod in capacity.passing[owner].values())
        return nodes.begin(evicting=(capacity.usage_of(pod) for pod in pods if is_passing(pod, now)))

    def fits_bare_nodes(self, roles: tuple[Role, ...]) -> bool:
        return self._bare.find(roles) is not None

    @cached_property
    def _bare(self) -> Transaction:
        return Transaction.over(self.nodes.index, {})
