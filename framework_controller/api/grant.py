"""What the queue has decided for one gang."""

from msgspec import Struct

from framework_controller.api.framework import Framework
from framework_controller.api.status import Assignment, FrameworkStatus, GangPhase, State

SPARE = "+spare"  # in an assignment, the room of gang.spareNodes. No role can have this name


class Allocation(Struct, frozen=True, gc=False):
    """From a queue that sees the nodes."""

    nodes: Assignment | None = None  # where its pods are, or are to go. None if there is nothing new to say
    reserved: Assignment | None = None
    nominated: Assignment | None = None  # where it starts when its victims have gone
    is_loose: bool = False  # it is the head, and waits only for nodes that are closer together
    is_preempted: bool = False
    is_reclaimed: bool = False  # for a team that is below its guarantee
    sizes: dict[str, int] | None = None  # of elastic roles, if they are to change
    gives_way: bool = False  # it shrinks for another gang's sake
    may_move: frozenset[str] = frozenset()  # nodes with a signal, for whose tasks there is room elsewhere
    # For a gang that places:
    fits: bool = True
    is_exact: bool = True  # otherwise it claims devices that the queue cannot judge
    awaits_nodes: bool = False  # it does not fit, and shows its pods to an autoscaler
    others_wait: bool = False
    off_limits: frozenset[str] = frozenset()  # nodes that are reserved for a gang ahead of it
    borrows_for_sec: int | None = None  # the deadline for which it may use the head's room


class Explanation(Struct, frozen=True, gc=False):
    """What a waiting gang is to say. Nothing is decided by it."""

    position: int | None  # None if it can never start, as things are
    text: str
    starts_at: float | None = None
    stall: str = ""  # a reason, if waiting will not help


class Grant(Struct, frozen=True, gc=False):
    """Only a gang with the token may create its pods. An empty grant means that nothing is decided yet."""

    has_token: bool = False
    explanation: Explanation | None = None
    allocation: Allocation | None = None
    may_add: dict[str, int] | None = None  # by role, the size up to which tasks added after admission get pods
    barred: frozenset[str] | None = None  # the nodes that it has barred and can do without, if that is known
    # From a queue that does not see the nodes, for the holder of the token:
    is_head: bool = False  # otherwise it has only a short try
    has_senior_elsewhere: bool = False
    others_run: bool = False
    others_hold: bool = False

    @property
    def is_alone(self) -> bool:
        """Such a queue knows that no other gang has any node, so none will make room."""
        return self.has_token and not (self.allocation or self.others_run or self.others_hold)


def wants_turn(framework: Framework, status: FrameworkStatus | None) -> bool:
    if framework.metadata.deleting or not member_total(framework, status):
        return False
    if status is None or status.state is State.CREATION_PENDING:
        return not framework.spec.is_held
    # A later stage queues within its attempt.
    return bool(status.gang and status.gang.phase is GangPhase.WAITING) and not status.attempt_status.completion_status


def member_total(framework: Framework, status: FrameworkStatus | None) -> int:
    """The size of the gang. It leaves out roles that run on from an earlier stage."""
    others = {role.name for role in status.attempt_status.roles if not role.is_member} if status else ()
    return sum(role.task_number for role in framework.spec.task_roles if role.name not in others)


def pod_total(nodes: Assignment) -> int:
    return sum(sum(counts.values()) for counts in nodes.values())


def is_within(part: Assignment, whole: Assignment) -> bool:
    return all(count <= whole.get(role, {}).get(node, 0) for role in part for node, count in part[role].items())
