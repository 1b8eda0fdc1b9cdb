"""A gang, as `decide` sees it."""

import functools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple

from framework_controller.api.conflicts import Repulsion
from framework_controller.api.resources import Amounts
from framework_controller.api.status import Assignment
from framework_controller.scheduler import order
from framework_controller.scheduler.shapes import Shape

Usage = Mapping[str, Amounts]  # by node
Sizes = dict[str, int]  # by role


class GangState(Enum):
    WAITING = auto()
    RETURNING = auto()  # it waits for a retry, in the room that it had
    PLACING = auto()
    RUNNING = auto()  # or between two attempts, and keeping its room
    LEAVING = auto()  # its pods are going, and it needs no more


class Role(NamedTuple):
    name: str
    shape: Shape
    pods: int  # that need room
    only: tuple[tuple[str, int], ...] | None = None  # the nodes that they may use, and how many pods each may take
    barred: frozenset[str] = frozenset()


class Span(NamedTuple):
    """The sizes between which an elastic role may move."""

    role: str
    shape: Shape
    least: int
    most: int
    size: int  # until it has the token, its least
    seats: tuple[str, ...] = ()  # the node of each task, by index; empty for one that has none


class Addition(NamedTuple):
    """Tasks that an edit has added to a role since its admission, and that have no pod."""

    role: str
    shape: Shape
    indexes: tuple[int, ...]


class Overdraft(NamedTuple):
    """Of a gang whose deadline was extended after it had passed the head on the strength of that deadline."""

    passed_at: float
    gives_way_at: float  # when the old deadline is reached
    ends_at: float  # and its pods would have gone


class Refusal(NamedTuple):
    """The cluster's scheduler has refused pods for which there seemed to be room."""

    nodes: frozenset[str]
    is_everywhere: bool  # so often that other nodes are not worth an eviction either
    counts_until: float


@dataclass(slots=True)
class Gang:
    """It is never changed. A frozen class would take several times as long to make."""

    id: str
    roles: tuple[Role, ...]
    state: GangState = GangState.WAITING
    namespace: str = ""
    queue: str = "default"
    team: str = ""
    priority: int = 0
    created: tuple[float, str] = (0, "")  # the time, and a name to break ties
    lowest_class: int = 0  # of its pods' PriorityClasses: by this it goes first, and preempts
    victim_class: int = 0  # the lowest of its pods with GPUs, if it has any: by this it is preempted
    may_preempt: bool = True  # its PriorityClass may forbid that
    is_preemptible: bool = False
    is_guaranteed: bool = False  # it is within its team's guaranteed GPUs. Only a snapshot knows
    run_sec: float = math.inf  # at most, from its start until its room is free again
    ends_at: float = math.inf  # at the latest, once it has started
    nodes: Assignment = field(default_factory=dict)  # these three are as it has stored them
    reserved: Assignment = field(default_factory=dict)
    nominated: Assignment = field(default_factory=dict)
    refusal: Refusal | None = None
    labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # of each role's pods
    repulsions: tuple[Repulsion, ...] = ()
    grace_sec: float = 0
    avoided: frozenset[str] = frozenset()  # nodes on which it has failed
    counts_until: float = math.inf  # between attempts: a pod that is stuck must not keep other room idle for good
    backoff_until: float = 0
    asks_for_nodes_from: float = 0
    keeps_pods: bool = False  # while it waits, roles of an earlier stage run on
    spans: tuple[Span, ...] = ()
    may_resize: bool = False  # now, since it runs and is not about to end
    grows_from: float = 0
    additions: tuple[Addition, ...] = ()
    deadline_sec: int | None = None
    overdraft: Overdraft | None = None
    slice_ends_at: float = math.inf
    is_overtime: bool = False  # its slice is over, so it gives way to any gang that does not stand below it
    protection_sec: float = 0  # for this long after a start, nobody preempts it
    protected_until: float = 0  # once it has been given room
    was_cut_short: bool = False  # it was last preempted before a step, so not even a guarantee does
    patient_until: float = math.inf  # it waits no longer for nodes that are closer together
    unsaved_since: float = math.inf  # what it has done since would be lost with its pods
    leaving: Assignment = field(default_factory=dict)  # its pods that are to move off a sick node
    barred: frozenset[str] = frozenset()  # nodes that its shapes exclude, after faults
    spare: Role | None = None  # while it waits, that is one of its roles too
    is_guest: bool = False  # it is no gang of this queue's, and only asks for room to move to

    # These follow from the rest. Every decision reads them of every gang.
    gpus: int = field(init=False, compare=False)
    line: tuple[str, str] = field(init=False, compare=False)
    rank: tuple[float, ...] = field(init=False, compare=False)  # across lines; the least goes first
    precedence: tuple[float, ...] = field(init=False, compare=False)  # within its line, but for age
    seniority: tuple[float | str, ...] = field(init=False, compare=False)  # with age
    moments: tuple[float, ...] = field(init=False, compare=False)  # when time alone changes its standing

    def __post_init__(self) -> None:
        self.gpus = sum(role.shape.gpus * role.pods for role in self.roles)
        if self.spare and self.spare not in self.roles:  # its queue pays for it
            self.gpus += self.spare.shape.gpus * self.spare.pods
        self.line = _shared((self.queue, self.team))
        self.rank, self.precedence = _shared(order.across_lines(self)), _shared(order.within_a_line(self))
        self.seniority = *self.precedence, *self.created
        overdrawn = self.overdraft.gives_way_at if self.overdraft else 0
        refused = self.refusal.counts_until if self.refusal else 0
        moments: tuple[float, ...] = (
            self.counts_until,
            self.backoff_until,
            self.asks_for_nodes_from,
            self.grows_from,
            overdrawn,
            refused,
        )
        moments += self.slice_ends_at, self.protected_until, self.patient_until
        self.moments = tuple(each for each in moments if 0 < each < math.inf)

    @property
    def refused_by(self) -> frozenset[str]:
        return self.refusal.nodes if self.refusal else frozenset()

    def unsaved_gpu_sec(self, now: float) -> float:
        return self.gpus * max(now - self.unsaved_since, 0)

    def dislikes(self, node: str) -> bool:
        return node in self.avoided or bool(self.refusal and node in self.refusal.nodes)

    @property
    def has_all_places(self) -> bool:
        return all(sum(self.nodes.get(role.name, {}).values()) >= role.pods for role in self.roles)


@functools.lru_cache(4096)
def _shared(key: tuple[Any, ...]) -> tuple[Any, ...]:
    """Thousands of gangs have equal keys, which are quicker to compare and look up if they are one object."""
    return key


def add(amounts: Amounts, more: Amounts, times: int = 1) -> None:
    for name, amount in more.items():
        amounts[name] = amounts.get(name, 0) + amount * times


def total(parts: Iterable[tuple[Amounts, int]]) -> Amounts:
    summed: Amounts = {}
    for amounts, times in parts:
        add(summed, amounts, times)
    return summed


def joined(nodes: Assignment, more: Assignment) -> Assignment:
    return nodes | {role: total([(nodes.get(role, {}), 1), (counts, 1)]) for role, counts in more.items()}


def by_node(roles: Iterable[Role], nodes: Assignment) -> dict[str, Amounts]:
    """What so many pods take of each node."""
    taken: dict[str, Amounts] = {}
    for role in roles:
        for node, count in nodes.get(role.name, {}).items():
            add(taken.setdefault(node, {}), role.shape.usage, count)
    return taken


def nodes_of(*assignments: Assignment) -> frozenset[str]:
    return frozenset(node for each in assignments for counts in each.values() for node in counts)


def pinned(roles: Iterable[Role], nodes: Assignment) -> tuple[Role, ...]:
    return tuple(role._replace(only=tuple(nodes.get(role.name, {}).items())) for role in roles)
