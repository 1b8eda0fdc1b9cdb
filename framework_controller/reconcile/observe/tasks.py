"""What one task's pod shows."""

from collections.abc import Iterator

from msgspec import UNSET

from framework_controller.api import codes, names, nodes
from framework_controller.api.core import Pod
from framework_controller.api.spec import TaskSpec
from framework_controller.api.status import FrameworkAttempt, FrameworkStatus, State, TaskOutcome, TaskStatus
from framework_controller.reconcile.model import disruptions, endings
from framework_controller.reconcile.model.actions import TaskAttemptId
from framework_controller.reconcile.model.children import Cached, Presence
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.ownership import awaits_watch
from framework_controller.reconcile.model.statuses import with_attempt, with_outcome, with_run_time

_NEVER_SEEN = codes.POD_NEVER_SEEN.outcome(TaskOutcome, "The pod was created, but the watch never showed it")


def observe(
    inputs: Inputs, owner: FrameworkAttempt, task: TaskStatus, spec: TaskSpec | None, all_must_go: bool
) -> TaskStatus:
    attempt, pods = task.attempt_status, inputs.children.pods
    if attempt.pod_uid:
        cached = pods.find(attempt.pod_name, attempt.pod_uid)
    else:
        cached = pods.adoptable(attempt.pod_name, lambda pod: _is_pod_of(owner, task, pod))
    if cached is None:
        refusals = inputs.expectations.refusals
        if refusals and not attempt.pod_uid and (refusal := refusals.get(TaskAttemptId(task.instance_uid, attempt.id))):
            return with_outcome(task, refusal, inputs.stamp)
        return task
    if cached.latest:
        task = _with_pod(task, cached.latest)
        is_lost = bool(nodes.trouble_of(cached.latest, inputs.nodes))
        if is_lost != bool(attempt.node_lost):
            task = with_attempt(task, node_lost=is_lost or UNSET)
    return task if attempt.completion_status else _with_progress(inputs, task, cached, spec, all_must_go)


def is_running(task: TaskStatus) -> bool:
    return task.attempt_status.run_time is not None and task.attempt_status.completion_status is None


def watch_deadlines(inputs: Inputs, status: FrameworkStatus) -> Iterator[float]:
    """When pods that the watch has not shown will be given up on."""
    for task in inputs.steady.all_unsteady(status.attempt_status):
        if task.state is State.CREATION_REQUESTED and (deadline := _watch_deadline(inputs, task)) > inputs.now:
            yield deadline


def _with_progress(
    inputs: Inputs, task: TaskStatus, cached: Cached[Pod], spec: TaskSpec | None, all_must_go: bool
) -> TaskStatus:
    classifier, pod, ending = inputs.settings.classifier, cached.latest, cached.first_ending
    if ending and (own := endings.of(cached, classifier)):
        return with_outcome(task, own.outcome, ending.finished_at or inputs.stamp)
    if ending or pod is None or cached.presence is Presence.GONE:
        return task if all_must_go else with_outcome(task, disruptions.of_deleted(ending or pod), inputs.stamp)
    limit = spec.max_container_restarts if spec else None
    if isinstance(limit, int) and (crash := classifier.past_restart_limit(pod, limit)):
        ended_at = pod.finished_at if pod.spec.restart_policy == "Never" else None
        return with_outcome(task, crash, ended_at or inputs.stamp)
    if awaits_watch(task.state, cached):
        is_overdue = task.state is State.CREATION_REQUESTED and inputs.now >= _watch_deadline(inputs, task)
        return with_outcome(task, _NEVER_SEEN, inputs.stamp) if is_overdue else task
    if pod.status.phase == "Running" and task.attempt_status.run_time is None:
        return with_run_time(task, inputs.stamp)
    return task


def _watch_deadline(inputs: Inputs, task: TaskStatus) -> float:
    return task.transition_time.timestamp() + inputs.settings.creation_timeout_sec


def _is_pod_of(owner: FrameworkAttempt, task: TaskStatus, pod: Pod) -> bool:
    annotations = pod.metadata.annotations
    return (
        pod.metadata.controlled_by(owner.config_map_uid)
        and annotations.get(names.TASK_UID) == task.instance_uid
        and annotations.get(names.TASK_ATTEMPT_ID) == str(task.attempt_status.id)
    )


def _with_pod(task: TaskStatus, pod: Pod) -> TaskStatus:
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
