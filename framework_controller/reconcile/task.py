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
from framework_controller.reconcile import lifecycle, manifests, retry
from framework_controller.reconcile.children import Kind, Presence
from framework_controller.reconcile.failures import ended_by_itself
from framework_controller.reconcile.lifecycle import end, move, with_attempt
from framework_controller.reconcile.plan import Create, TaskRetried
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


def observe(turn: Turn, owner: FrameworkAttempt, task: TaskStatus) -> TaskStatus:
    if task.state in CHILDLESS_STATES:
        return task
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
    if lifecycle.awaits_watch(task, sighting):
        return lifecycle.await_watch(turn, task, _NEVER_SEEN)
    phase = sighting.latest.status.phase if sighting.latest else "Unknown"
    if phase == "Unknown" and task.state is State.RUNNING:
        return task
    return move(turn, task, State.RUNNING if phase == "Running" else State.PREPARING)


def advance(turn: Turn, role: RoleStatus, task: TaskStatus, spec: TaskSpec | None) -> TaskStatus:
    """Remove the pod of an attempt that is over, then retry or complete. Without a spec there is no retry."""
    attempt = task.attempt_status
    if attempt.completion_status is None or task.state is State.COMPLETED:
        return task
    if task.state is not State.ATTEMPT_COMPLETED and not _lingers(turn, task):
        timeout = role.pod_graceful_deletion_timeout_sec
        task = lifecycle.dispose(turn, task, turn.observed.pods, attempt.pod_name, attempt.pod_uid, timeout)
    if task.state is not State.ATTEMPT_COMPLETED:
        return task

    decision = retry.decide(spec.retry_policy, task) if spec and not task.deletion_pending else None
    if decision is None:
        return move(turn, task, State.COMPLETED)
    task = retry.schedule(turn, task, decision)
    if turn.framework.metadata.deleting or not retry.is_due(turn, task):
        return task
    turn.notify(TaskRetried(role, task))
    counts = retry.counts_after(task, decision)
    following = TaskAttempt(id=counts.total_retried_count, start_time=turn.stamp, pod_name=attempt.pod_name)
    return move(turn, replace(task, retry_policy_status=counts, attempt_status=following), State.CREATION_PENDING)


def launch(turn: Turn, owner: FrameworkAttempt, role: RoleStatus, spec: TaskSpec) -> RoleStatus:
    """Create missing pods. Until the server has accepted one, ask for just one, so a bad template costs little."""
    group = f"role {role.name}"
    proven = group not in turn.observed.holds and any(task.attempt_status.pod_uid for task in role.task_statuses)
    for position, task in enumerate(role.task_statuses):
        attempt = task.attempt_status
        if task.state is not State.CREATION_PENDING:
            continue
        if not lifecycle.may_create(turn, turn.observed.pods, attempt.pod_name, group):
            continue
        try:
            manifest = manifests.pod(turn.framework.metadata, owner, role, task, spec.pod)
        except manifests.BadTemplate as error:
            failed = end(turn, task, codes.POD_INVALID.outcome(TaskOutcome, f"Failed to create the pod: {error}"))
            tasks = role.task_statuses
            return replace(role, task_statuses=(*tasks[:position], failed, *tasks[position + 1 :]))
        turn.act(Create(Kind.POD, attempt.pod_name, manifest, group, (task.instance_uid, attempt.id)))
        if not proven:
            break
    return role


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
