"""One task's way through the state machine: `observe` reads its pod, `advance` acts on what was read."""

from msgspec.structs import replace

from framework_controller.api import codes, names
from framework_controller.api.core import Pod
from framework_controller.api.spec import TaskSpec
from framework_controller.api.status import (
    CHILDLESS_STATES,
    FrameworkAttempt,
    RoleStatus,
    State,
    TaskAttempt,
    TaskOutcome,
    TaskStatus,
)
from framework_controller.reconcile import evidence, keeping, lifecycle, retry
from framework_controller.reconcile.children import Presence
from framework_controller.reconcile.failures import crash_loop, ended_by_itself
from framework_controller.reconcile.lifecycle import end, move, with_attempt
from framework_controller.reconcile.plan import TaskRetried
from framework_controller.reconcile.turn import Turn

LINGER_SEC = 4

_DELETED = codes.POD_DELETED.outcome(TaskOutcome, "The pod was deleted by someone else")
_NEVER_SEEN = codes.POD_NEVER_SEEN.outcome(TaskOutcome, "The pod was created, but the watch never showed it")


def new_task(turn: Turn, role_name: str, index: int, uid: str) -> TaskStatus:
    name = names.pod_name(turn.framework.metadata.name, role_name, index)
    attempt = TaskAttempt(id=0, start_time=turn.stamp, pod_name=name)
    return TaskStatus(
        index=index, instance_uid=uid, start_time=turn.stamp, transition_time=turn.stamp, attempt_status=attempt
    )


def observe(turn: Turn, owner: FrameworkAttempt, role: str, task: TaskStatus, spec: TaskSpec | None) -> TaskStatus:
    if task.state in CHILDLESS_STATES:
        return task
    seen = _observe(turn, owner, task, spec)
    if seen.attempt_status.completion_status is not task.attempt_status.completion_status:
        evidence.note_failure(turn, role, seen, None)
    return seen


def _observe(turn: Turn, owner: FrameworkAttempt, task: TaskStatus, spec: TaskSpec | None) -> TaskStatus:
    attempt = task.attempt_status
    sighting = lifecycle.locate(
        turn, turn.observed.pods, attempt.pod_name, attempt.pod_uid, lambda pod: _is_pod_of(owner, task, pod)
    )
    if sighting is None:
        refusal = None if attempt.pod_uid else turn.observed.refusals.get((task.instance_uid, attempt.id))
        return end(turn, task, refusal) if refusal else task
    if sighting.latest:
        task = _record_pod(task, sighting.latest)
    if attempt.completion_status:
        return task

    ending = sighting.first_ending
    if ending and ended_by_itself(ending):
        return end(turn, task, turn.settings.classifier.outcome(ending), ending.finished_at)
    if ending or sighting.presence is Presence.GONE:
        # If the ConfigMap has just gone, so have its pods, and nobody deleted this one in particular.
        return task if owner.completion_status else end(turn, task, _DELETED)
    limit = spec.max_container_restarts if spec else None
    if isinstance(limit, int) and sighting.latest and (outcome := crash_loop(sighting.latest, limit)):
        return end(turn, task, outcome)
    if lifecycle.awaits_watch(task, sighting):
        return lifecycle.await_watch(turn, task, _NEVER_SEEN)
    phase = sighting.latest.status.phase if sighting.latest else "Unknown"
    if phase == "Unknown" and task.state is State.RUNNING:
        return task
    return move(turn, task, State.RUNNING if phase == "Running" else State.PREPARING)


def advance(
    turn: Turn, owner: FrameworkAttempt, role: RoleStatus, task: TaskStatus, spec: TaskSpec | None
) -> TaskStatus:
    """Remove the pod of an attempt that is over, then retry or complete. Without a spec there is no retry."""
    attempt = task.attempt_status
    if attempt.completion_status is None or task.state is State.COMPLETED:
        return task
    decision = retry.decide(spec.retry_policy, task) if spec and not task.deletion_pending else None
    if task.state is not State.ATTEMPT_COMPLETED:
        task = _part_with_pod(turn, owner, role, task, may_keep=decision is None)
    if task.state is not State.ATTEMPT_COMPLETED:
        return task
    if decision is None or spec is None:
        return move(turn, task, State.COMPLETED)
    task = retry.schedule(turn, task, decision)
    if turn.framework.metadata.deleting or not retry.is_due(turn, task):
        return task
    turn.notify(TaskRetried(role, task))
    counts = retry.counts_after(task, decision)
    if spec.retry_policy.avoid_failed_nodes:
        task = evidence.with_failed_node(task)
    if task.run_time is None and attempt.completion_status.pod and attempt.completion_status.pod.containers:
        task = replace(task, has_run=True)
    following = TaskAttempt(id=counts.total_retried_count, start_time=turn.stamp, pod_name=attempt.pod_name)
    return move(turn, replace(task, retry_policy_status=counts, attempt_status=following), State.CREATION_PENDING)


def _part_with_pod(
    turn: Turn, owner: FrameworkAttempt, role: RoleStatus, task: TaskStatus, may_keep: bool
) -> TaskStatus:
    """Takes the task to AttemptCompleted once its pod is gone, or finished and kept."""
    attempt, pods = task.attempt_status, turn.observed.pods
    sighting = pods.find(attempt.pod_name, attempt.pod_uid or "")
    pod, uid = sighting.latest if sighting else None, attempt.pod_uid
    if sighting and pod and sighting.present:
        if keeping.is_kept(turn, pod):
            uid = None
        elif (may_keep and keeping.try_to_keep(turn, owner, task, pod)) or _lingers(turn, task):
            return task
    task = lifecycle.dispose(turn, task, pods, attempt.pod_name, uid, role.pod_graceful_deletion_timeout_sec)
    outcome = attempt.completion_status
    if task.state is State.ATTEMPT_COMPLETED and outcome and outcome.code == codes.ATTEMPT_ENDED.number:
        evidence.note_failure(turn, role.name, task, pod)
    return task


def _is_pod_of(owner: FrameworkAttempt, task: TaskStatus, pod: Pod) -> bool:
    annotations = pod.metadata.annotations
    return (
        pod.metadata.controlled_by(owner.config_map_uid)
        and annotations.get(names.TASK_UID) == task.instance_uid
        and annotations.get(names.TASK_ATTEMPT_ID) == str(task.attempt_status.id)
    )


def _record_pod(task: TaskStatus, pod: Pod) -> TaskStatus:
    attempt = task.attempt_status
    # A pod that is being torn down gives up its address; the status keeps it.
    ip, host_ip = pod.status.pod_ip or attempt.pod_ip or "", pod.status.host_ip or attempt.pod_host_ip or ""
    uid, node = pod.metadata.uid, pod.spec.node_name
    if (uid, node, ip, host_ip) == (attempt.pod_uid, attempt.pod_node_name, attempt.pod_ip, attempt.pod_host_ip):
        return task
    instance_uid = names.instance_uid(attempt.id, uid)
    return with_attempt(
        task, pod_uid=uid, instance_uid=instance_uid, pod_node_name=node, pod_ip=ip, pod_host_ip=host_ip
    )


def _lingers(turn: Turn, task: TaskStatus) -> bool:
    outcome = task.attempt_status.completion_status
    if names.LINGER_ANNOTATION not in turn.framework.metadata.annotations or not (outcome and outcome.pod):
        return False
    return task.state is State.DELETION_PENDING and not turn.reached(task.transition_time.timestamp() + LINGER_SEC)
