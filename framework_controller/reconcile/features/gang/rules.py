"""When a gang gives up an attempt. To yield is to end it with -130, which costs no retry, and to queue again.

Under Volcano or coscheduling there is no yielding, since that scheduler binds all pods or none.
"""

from dataclasses import dataclass

from framework_controller.api import codes, resources
from framework_controller.api.grant import member_total
from framework_controller.api.status import (
    BlockedBy,
    FrameworkOutcome,
    FrameworkStatus,
    GangPhase,
    GangStatus,
    RolePhase,
    TaskStatus,
)
from framework_controller.reconcile.features.gang import placement, setbacks
from framework_controller.reconcile.features.gang.placement import REFUSED_PATIENCE_SEC, SILENT_PATIENCE_SEC
from framework_controller.reconcile.features.gang.setbacks import Setback
from framework_controller.reconcile.model.finished import finished_for_good, triggered
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.timing import Recheck
from framework_controller.reconcile.model.verdict import Answer, Verdict, ends_with


@dataclass(frozen=True)
class Yield(Verdict):
    setback: Setback
    obstacle: str


def lost_pod(inputs: Inputs, status: FrameworkStatus) -> Answer:
    """Behind the gate no work has begun, so a pod that is evicted or rejected there is no failure of the job."""
    if not _placing(inputs, status):
        return None
    for role, task in placement.members(status):
        if why := _loss(inputs, task):
            cause = f"{task.attempt_status.pod_name} was lost during placement ({why})"
            yielded = triggered(codes.YIELDED.outcome(FrameworkOutcome, cause), role, task, cause)
            return Yield(yielded, Setback.REST, cause)
    return None


def broken(inputs: Inputs, status: FrameworkStatus) -> Answer:
    """A member that fails for good before it could start fails the gang, whatever its role's policy would tolerate."""
    spec = inputs.framework.spec
    if spec.gang is None or placement.phase(status) is not GangPhase.PLACING:
        return None
    members = {role.name for role in status.attempt_status.roles if role.is_member}
    lost = [
        each
        for role in spec.task_roles
        if role.name in members
        for each in finished_for_good(inputs, role, status)
        if not each.outcome.succeeded and (spec.has_gate or not each.task.attempt_status.pod_node_name)
    ]
    if not lost:
        return None
    return Verdict(
        min(lost, key=lambda each: each.order).as_framework_outcome("The gang cannot start without this task")
    )


def withdrawn(inputs: Inputs, status: FrameworkStatus) -> Answer:
    """A gang that has the token, and will create no more pods, must pass it on."""
    if not _placing(inputs, status):
        return None
    framework = inputs.framework
    if not member_total(framework, status):
        return ends_with(codes.YIELDED, "The gang was scaled to no tasks during placement")
    if framework.metadata.deleting:
        return ends_with(codes.YIELDED, "The Framework was deleted during placement")
    if framework.spec.is_held and status.attempt_status.config_map_uid is None:
        return ends_with(codes.YIELDED, "The gang was held or suspended before it had created anything")
    return None


def preempted(inputs: Inputs, status: FrameworkStatus) -> Answer:
    """The message names no gang, since that may be another namespace's."""
    spec, allocation = inputs.framework.spec.gang, inputs.grant.allocation
    if not (spec and allocation and allocation.is_preempted) or placement.phase(status) is GangPhase.WAITING:
        return None
    winner = "another gang, since it is preemptible" if spec.preemptible else "a gang of a higher PriorityClass"
    backfill, deadline = status.gang and status.gang.backfill, inputs.framework.spec.active_deadline_sec
    if backfill and (deadline is None or deadline > backfill.deadline_sec):
        winner = f"another gang; it had passed the queue with a deadline of {backfill.deadline_sec} s, since extended"
    return ends_with(codes.PREEMPTED, f"It gave way to {winner}")


def intrusion(inputs: Inputs, status: FrameworkStatus) -> Answer:
    """A pod that is not pinned may be bound anywhere. The gate keeps it from starting in the head's room."""
    allocation = inputs.grant.allocation
    if not (allocation and allocation.off_limits and _placing(inputs, status)):
        return None
    takes_room = {role.name for role in inputs.framework.spec.task_roles if resources.of_pod(role.task.pod)}
    for attempt in (task.attempt_status for role, task in placement.members(status) if role in takes_room):
        if attempt.pod_node_name in allocation.off_limits:
            cause = f"{attempt.pod_name} was bound to {attempt.pod_node_name}, which is reserved for another gang"
            return Yield(codes.YIELDED.outcome(FrameworkOutcome, cause), Setback.FAILED_TRY, cause)
    return None


def no_room(inputs: Inputs, status: FrameworkStatus) -> Answer:
    spec, gang = inputs.framework.spec.gang, _placing(inputs, status)
    if not (spec and gang) or placement.is_whole(inputs, status, gang):
        return None
    # One that is blocked holds no node, and the queue passes it over, so it has nothing to yield.
    if gang.blocked_by is BlockedBy.OTHER or (gang.blocked_by and inputs.grant.allocation):
        return None
    if not gang.blocked_by and not placement.has_pods(status):
        return Recheck(placement.blocked_at(inputs, gang)) if inputs.framework.spec.has_builtin_gang else None
    obstacle = placement.obstacle(inputs, status)
    patience = placement.last_progress(gang) + (REFUSED_PATIENCE_SEC if obstacle else SILENT_PATIENCE_SEC)
    found = setbacks.limits(inputs, spec, status, gang, is_refused=obstacle is not None)
    limits = [(max(moment, patience), setback) for moment, setback in found]
    setback = next((setback for moment, setback in limits if moment <= inputs.now), None)
    if setback is None:
        return Recheck(min(moment for moment, _ in limits)) if limits else None
    obstacle = obstacle or placement.silence(inputs, status)
    cause = f"{placement.tally(inputs, status, gang)}: {obstacle}"
    return Yield(codes.YIELDED.outcome(FrameworkOutcome, cause), setback, obstacle)


def stranded_member(inputs: Inputs, status: FrameworkStatus) -> Answer:
    """A member that cannot come back would leave the rest holding their nodes for nothing."""
    spec, gang = inputs.framework.spec.gang, status.gang
    if not (spec and gang and inputs.framework.spec.has_gate and gang.phase is GangPhase.ADMITTED):
        return None
    retries = [
        attempt
        for task in status.attempt_status.tasks
        if (attempt := task.attempt_status).id > 0
        and not (attempt.pod_node_name or attempt.completion_status)
        and task.start_time <= gang.since  # a task that a later scale-up added is no member
    ]
    if not retries:
        return None
    oldest = min(retries, key=lambda attempt: attempt.start_time)
    if inputs.now < (due := oldest.start_time.timestamp() + spec.placement_timeout_sec):
        return Recheck(due)
    return ends_with(codes.YIELDED, f"the retry of {oldest.pod_name} found no node in {spec.placement_timeout_sec} s")


def waits_with_gpus(inputs: Inputs, status: FrameworkStatus) -> Answer:
    """Two gangs could each hold what the other needs. In the next attempt that role is placed with its stage."""
    spec, gang = inputs.framework.spec, status.gang
    if not (spec.gang and gang and gang.phase is GangPhase.WAITING):
        return None
    running = {role.name for role in status.attempt_status.roles if role.phase is RolePhase.RUNS_ON}
    holder = next((each.name for each in spec.task_roles if each.name in running and resources.gpus(each.task.pod)), "")
    if not holder:
        return None
    if inputs.now < (due := gang.since.timestamp() + (timeout := spec.gang.placement_timeout_sec)):
        return Recheck(due)
    return ends_with(codes.YIELDED, f"{holder} held GPUs while the next stage found no room in {timeout} s")


def _loss(inputs: Inputs, task: TaskStatus) -> str:
    attempt = task.attempt_status
    if outcome := attempt.completion_status:
        return outcome.phrase if codes.TRANSIENT in (outcome.type.attributes or ()) else ""
    node = inputs.nodes.get(attempt.pod_node_name or "") if attempt.node_lost else None
    return f"the node {attempt.pod_node_name} {node.trouble}" if node and node.has_kubelet else ""


def _placing(inputs: Inputs, status: FrameworkStatus) -> GangStatus | None:
    """The status of a gated gang that has its turn."""
    gang = status.gang
    return gang if gang and gang.phase is GangPhase.PLACING and inputs.framework.spec.has_gate else None
