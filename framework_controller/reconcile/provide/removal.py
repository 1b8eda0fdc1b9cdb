"""Remove what has ended: pods, the ConfigMap, and at last the Framework itself."""

import re
from collections.abc import Iterator

from framework_controller import times
from framework_controller.agent.protocol import Phase
from framework_controller.api import codes, names
from framework_controller.api.core import Pod
from framework_controller.api.spec import KeepPods, TaskSpec
from framework_controller.api.status import CHILDLESS_STATES, FrameworkAttempt, FrameworkStatus, State, TaskStatus
from framework_controller.pods import manifests
from framework_controller.reconcile import admission
from framework_controller.reconcile.model import retry
from framework_controller.reconcile.model.actions import Action, Delete, DeleteFramework, LookUp, Patch, patch_key
from framework_controller.reconcile.model.children import AnyChild, Cached, Children, Kind
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.ownership import Leftover, leftover
from framework_controller.reconcile.model.timing import Recheck
from framework_controller.reconcile.restart import phases
from framework_controller.reconcile.restart.phases import RunPhase

# Flux and Argo CD put these on what they apply. They would create a deleted Framework again, and so run it again.
_KEPT_IN_GIT = (
    *("kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name"),
    *("argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance"),
)

Needs = Iterator[Action | Recheck]


def of_pods(inputs: Inputs, status: FrameworkStatus, strays: list[Cached[Pod]], spared: set[str]) -> Needs:
    pods, attempt = inputs.children.pods, status.attempt_status
    specs = {} if attempt.completion_status else {role.name: role.task for role in inputs.framework.spec.task_roles}
    for role in attempt.roles:
        for task in inputs.steady.unsteady(role):
            own = task.attempt_status
            if own.completion_status is None or task.state in CHILDLESS_STATES or own.pod_uid in spared:
                continue
            left, cached = leftover(inputs, pods, own.pod_name, own.pod_uid), pods.find(own.pod_name, own.pod_uid)
            if left is Leftover.UNANSWERED_CREATE:
                yield _settling(inputs, pods, own.pod_name)
            elif left is Leftover.CHILD and cached and (pod := cached.latest):
                if _is_to_be_kept(inputs, attempt, task, specs.get(role.name), pod):
                    yield _keeping(inputs, attempt, pod)
                elif inputs.now < (
                    due := max(_deletion_time(inputs, task, pod), _exit_time(inputs, status, task, cached))
                ):
                    yield Recheck(due)
                elif (own.lease and own.lease.has_expired) or (
                    own.node_lost and admission.holds_containers(inputs, status)
                ):
                    yield from _deletion(inputs, Kind.POD, cached, force_after_sec=0)
                else:
                    yield from _deletion(inputs, Kind.POD, cached, role.pod_graceful_deletion_timeout_sec)
    timeouts = {role.name: role.pod_graceful_deletion_timeout_sec for role in attempt.roles}
    for stray in strays:
        role_name = stray.latest.metadata.annotations.get(names.TASKROLE_NAME, "") if stray.latest else ""
        yield from _deletion(inputs, Kind.POD, stray, timeouts.get(role_name), is_stray=True)


def of_config_map(inputs: Inputs, attempt: FrameworkAttempt) -> Needs:
    config_maps, name, uid = inputs.children.config_maps, attempt.config_map_name, attempt.config_map_uid
    left = leftover(inputs, config_maps, name, uid)
    if left is Leftover.UNANSWERED_CREATE:
        yield _settling(inputs, config_maps, name)
    elif left is Leftover.CHILD and (cached := config_maps.find(name, uid)):
        yield from _deletion(inputs, Kind.CONFIG_MAP, cached)


def of_stray_config_maps(inputs: Inputs, status: FrameworkStatus) -> Needs:
    attempt = status.attempt_status
    recorded = None if status.state in CHILDLESS_STATES else attempt.config_map_uid
    for cached in inputs.children.config_maps.named(attempt.config_map_name):
        config_map = cached.existing
        if cached.uid != recorded and config_map and config_map.metadata.controlled_by(inputs.framework.metadata.uid):
            yield from _deletion(inputs, Kind.CONFIG_MAP, cached, is_stray=True)


def of_abandoned_framework(inputs: Inputs) -> Needs:
    if (due := inputs.framework.abandoned_at) and not inputs.framework.metadata.deleting:
        yield Recheck(due) if inputs.now < due else DeleteFramework()


def of_framework(inputs: Inputs, status: FrameworkStatus) -> Needs:
    if inputs.framework.metadata.deleting or inputs.peers.is_awaited:
        return
    own, metadata = inputs.framework.spec.completed_retain_sec, inputs.framework.metadata
    if own is None and any(key in metadata.labels or key in metadata.annotations for key in _KEPT_IN_GIT):
        return
    completed = status.completion_time or status.transition_time
    due = completed.timestamp() + (inputs.settings.completed_retain_sec if own is None else own)
    yield Recheck(due) if inputs.now < due else DeleteFramework()


def _deletion(
    inputs: Inputs, kind: Kind, cached: Cached[AnyChild], force_after_sec: int | None = None, is_stray: bool = False
) -> Needs:
    began = cached.latest.metadata.deletion_began if cached.latest else None
    if began is None and not cached.deletion_asked:
        yield Delete(kind, cached.name, cached.uid, is_stray=is_stray, grace_sec=_grace_without_save(cached))
    elif began is not None and force_after_sec is not None and not cached.deletion_forced:
        due = began + force_after_sec
        yield Recheck(due) if inputs.now < due else Delete(kind, cached.name, cached.uid, force=True)


def _grace_without_save(cached: Cached[AnyChild]) -> int | None:
    """The time to save is for an eviction. With 0, the pod would be gone from the API server while it still runs."""
    seconds = cached.latest.metadata.annotations.get(names.SAVES_ANNOTATION, "") if cached.latest else ""
    return max(int(seconds), 1) if re.fullmatch("[0-9]{1,10}", seconds) else None


def _settling(inputs: Inputs, children: Children[AnyChild], name: str) -> LookUp | Recheck:
    """Once an unanswered create can no longer take effect, ask whether it did."""
    due = inputs.expectations.unanswered[name]
    return Recheck(due) if inputs.now < due else LookUp(children.kind, name, None)


def _deletion_time(inputs: Inputs, task: TaskStatus, pod: Pod) -> float:
    outcome = task.attempt_status.completion_status
    ended_by_itself = outcome is not None and bool(outcome.pod)  # also a pod that is past its limit of restarts
    # If a create of this name had no answer, it may yet arrive. Were the name free then, the task would run twice.
    must_keep_name = ended_by_itself or pod.verdict is not None
    due = inputs.expectations.unanswered.get(pod.metadata.name, 0.0) if must_keep_name else 0.0
    lingers = ended_by_itself and names.LINGER_ANNOTATION in inputs.framework.metadata.annotations
    if lingers and task.state is State.DELETION_PENDING:
        return max(due, task.transition_time.timestamp() + times.LINGER_SEC)
    return due


def _exit_time(inputs: Inputs, status: FrameworkStatus, task: TaskStatus, cached: Cached[Pod]) -> float:
    """An agent holds the pod of a command that has ended. It has been told to exit, so that the pod can be kept."""
    is_exiting = cached.agent and cached.agent.report.phase in (Phase.FAILED, Phase.DUMPED, Phase.ENDING)
    keeps_pods = inputs.framework.spec.keep_pods in (KeepPods.FAILED, KeepPods.ALL)
    if (
        not (is_exiting and keeps_pods and cached.latest and not cached.latest.ending)
        or phases.of(status) is RunPhase.STOPPING
    ):
        return 0
    return task.transition_time.timestamp() + times.AGENT_EXIT_SEC


def _is_to_be_kept(inputs: Inputs, owner: FrameworkAttempt, task: TaskStatus, spec: TaskSpec | None, pod: Pod) -> bool:
    framework = inputs.framework
    policy = framework.spec.keep_pods
    if not ((policy is KeepPods.ALL or (policy is KeepPods.FAILED and pod.verdict == "Failed")) and pod.finished):
        return False
    paused = owner.completion_status is not None and owner.completion_status.code in codes.PAUSES
    if paused or task.deletion_pending or retry.decide_for_task(spec, task):
        return False
    if pod.metadata.deleting or framework.metadata.deleting:
        return False
    # A policy that forbids the change of owner must not keep the job from completing.
    backoff = inputs.expectations.backoffs.get(patch_key("keep", pod.metadata.name))
    return not (backoff and backoff.error.is_rejection)


def _keeping(inputs: Inputs, owner: FrameworkAttempt, pod: Pod) -> Patch:
    owners = [{"uid": owner.config_map_uid, "$patch": "delete"}, manifests.owner_framework(inputs.framework.metadata)]
    return Patch(Kind.POD, pod.metadata.name, pod.metadata.uid, "keep", {"metadata": {"ownerReferences": owners}})
