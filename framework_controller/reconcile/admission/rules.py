"""When a gang gives up an attempt. To yield is to end it with -130, which costs no retry, and to queue again.

Under Volcano or coscheduling there is no yielding, since that scheduler binds all pods or none.
"""

from framework_controller.api import codes
from framework_controller.api.grant import member_total
from framework_controller.api.status import (
    FrameworkOutcome,
    FrameworkStatus,
    GangPhase,
    GangStatus,
    RolePhase,
    TaskStatus,
)
from framework_controller.reconcile.admission import backoff, placement, providers
from framework_controller.reconcile.model.finished import finished_for_good, triggered
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.timing import Recheck
from framework_controller.reconcile.model.verdict import Answer, EndAttempt, ends_with


def lost_pod(inputs: Inputs, status: FrameworkStatus) -> Answer:
    """Behind the gate no work has begun, so a pod that is evicted or rejected there is no failure of the job."""
    if not _placing(inputs, status):
        return None
    for role, task in placement.members(status):
        if not task.deletion_pending and (why := _loss(inputs, task)):
            cause = f"{task.attempt_status.pod_name} was lost during placement ({why})"
            yielded = triggered(codes.YIELDED.outcome(FrameworkOutcome, cause), role, task, cause)
            return EndAttempt(yielded, requeue=backoff.briefly(inputs), obstacle=cause)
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
    return EndAttempt(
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
    admission = providers.of(inputs)
    return admission.preemption(status) if admission and placement.phase(status) is not GangPhase.WAITING else None


def failed_try(inputs: Inputs, status: FrameworkStatus) -> Answer:
    admission, gang = providers.of(inputs), status.gang
    return admission.failed_try(status, gang) if admission and gang and gang.phase is GangPhase.PLACING else None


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
    role = next((each.name for each in spec.task_roles if each.name in running and each.gpus), "")
    if not role:
        return None
    if inputs.now < (due := gang.since.timestamp() + (timeout := spec.gang.placement_timeout_sec)):
        return Recheck(due)
    return ends_with(codes.YIELDED, f"{role} held GPUs while the next stage found no room in {timeout} s")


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
