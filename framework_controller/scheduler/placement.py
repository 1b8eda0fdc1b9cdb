"""The room of one gang that has started: what its pods take, and what is kept for the pods that it lacks."""

from dataclasses import dataclass

from framework_controller.api.status import Assignment
from framework_controller.scheduler.gang import Gang, Role, Usage


@dataclass(slots=True, eq=False)
class Placement:
    gang: Gang
    nodes: Assignment
    usage: Usage
    ends_at: float
    unbound: tuple[Role, ...] = ()  # the pods that have no node
    unschedulable: tuple[Role, ...] = ()  # those of them for which no room was found
    awaits_nodes: bool = False  # it shows its pods to an autoscaler
    off_limits: frozenset[str] = frozenset()  # nodes that are reserved for a gang ahead of it
    borrows: bool = False  # it starts in the head's room, since it will end in time
