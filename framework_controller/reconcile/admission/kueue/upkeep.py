"""Create the Workload, tell Kueue how the job goes, and give the quota back. That is done only once no pod is left."""

from collections.abc import Iterator

from framework_controller.api import backoff, kueue, names
from framework_controller.api.grant import wants_turn
from framework_controller.api.kueue import Workload
from framework_controller.api.spec import Gang
from framework_controller.api.status import CHILDLESS_STATES, FrameworkStatus, GangPhase, State
from framework_controller.pods.template import Json
from framework_controller.reconcile.admission import placement
from framework_controller.reconcile.admission.kueue import idleness
from framework_controller.reconcile.admission.kueue import workload as workloads
from framework_controller.reconcile.blockers import requests as request_blockers
from framework_controller.reconcile.model.actions import Action, Create, Delete, Patch
from framework_controller.reconcile.model.blocker import Blocker, clock_time, one_line
from framework_controller.reconcile.model.children import ChildCache, Kind
from framework_controller.reconcile.model.expectations import is_live_pod
from framework_controller.reconcile.model.inputs import Inputs

# After these it queues again at once. After the others Kueue says when.
_REQUEUED_AT_ONCE = ("Preempted", "NodeFailures")

_Condition = tuple[bool, str, str]  # whether it holds, its reason and its message


def requests(inputs: Inputs, gang: Gang, status: FrameworkStatus) -> Iterator[Action | Blocker]:
    framework, workload = inputs.framework, workloads.own(inputs)
    is_empty = status.state in CHILDLESS_STATES or placement.phase(status) is GangPhase.WAITING
    is_empty = is_empty or idleness.is_idle(status)
    if workload is None:
        needs_pods = not is_empty or idleness.wants_quota_again(status)
        is_at_work = needs_pods and not (status.attempt_status.completion_status or framework.metadata.deleting)
        if (is_at_work and framework.spec.task_total) or wants_turn(framework, status):
            yield _creation(inputs, gang)
    elif workload.metadata.labels.get(names.FRAMEWORK_NAME) != framework.metadata.name:  # the watch selects that
        yield _patch(workload, "label", {"metadata": {"labels": {names.FRAMEWORK_NAME: framework.metadata.name}}})
    elif status.state is State.COMPLETED:
        yield from _finish(inputs, workload, status)
    elif is_empty and _is_unwanted(inputs, workload, status):
        if kueue.FINALIZER in workload.metadata.finalizers:
            yield _release(workload)
        elif not workload.metadata.deleting:
            yield Delete(Kind.WORKLOAD, workload.metadata.name, workload.metadata.uid)
    elif workload.has("Evicted"):
        if is_empty and workload.has("QuotaReserved"):
            yield _requeue(inputs, workload)
    elif workload.has("Admitted"):
        yield from _readiness(inputs, workload, status)


def of_orphans(children: ChildCache, framework_uid: str | None) -> Iterator[Patch]:
    """For the Workloads of Frameworks that have gone, and whose pods have gone since."""
    for workload in workloads.everyone(children):
        metadata = workload.metadata
        owner = metadata.labels.get(kueue.JOB_UID_LABEL, "")
        is_orphan = owner != framework_uid and metadata.deleting and kueue.FINALIZER in metadata.finalizers
        if is_orphan and not any(is_live_pod(cached.existing, owner) for cached in children.pods):
            yield _release(workload)


def _creation(inputs: Inputs, gang: Gang) -> Create | Blocker:
    name = workloads.name_of(inputs.framework)
    if inputs.children.seen(Kind.WORKLOAD).is_taken(name):
        return request_blockers.name_taken(Kind.WORKLOAD, name)
    manifest = workloads.manifest(inputs, gang)
    return manifest if isinstance(manifest, Blocker) else Create(Kind.WORKLOAD, name, manifest)


def _is_unwanted(inputs: Inputs, workload: Workload, status: FrameworkStatus) -> bool:
    """Its pod sets cannot be edited, so another size needs another Workload."""
    framework = inputs.framework
    if idleness.is_idle(status):
        pauses = not idleness.wants_quota_again(status)
    else:
        pauses = framework.spec.is_held or backoff.is_long(status)
    is_over = framework.metadata.deleting or workload.metadata.deleting or workload.has("Finished")
    return pauses or is_over or not workloads.is_exact(workload, framework.spec)


def _finish(inputs: Inputs, workload: Workload, status: FrameworkStatus) -> Iterator[Patch]:
    if not workload.has("Finished") and (outcome := status.attempt_status.completion_status):
        yield _set(inputs, workload, {"Finished": (True, outcome.type.name, one_line(outcome.summary))})
    elif kueue.FINALIZER in workload.metadata.finalizers:
        yield _release(workload)


def _requeue(inputs: Inputs, workload: Workload) -> Patch:
    eviction = workload.condition("Evicted")
    reason, message = eviction.get("reason", ""), eviction.get("message", "")
    conditions = {
        "QuotaReserved": (False, "Pending", message),
        "Admitted": (False, "NoReservation", "The workload has no reservation"),
        "Requeued": (reason in _REQUEUED_AT_ONCE, reason, message),
        "PodsReady": (False, "WaitForStart", "It has no pods"),
    }
    return _set(inputs, workload, conditions, admission=None)


def _readiness(inputs: Inputs, workload: Workload, status: FrameworkStatus) -> Iterator[Patch]:
    """Kueue evicts a Workload whose pods are not ready in time."""
    attempt = status.attempt_status
    over = sum(task.state is State.COMPLETED and not task.deletion_pending for task in attempt.present_tasks)
    is_ready = int((status.ready_tasks or "0/").partition("/")[0]) + over >= inputs.framework.spec.task_total
    # As a job ends, its pods stop being ready one by one. That is no news for Kueue.
    is_failing = not is_ready and status.state is not State.RUNNING and not attempt.completion_status
    if is_ready and not attempt.completion_status and not workload.has("PodsReady"):
        has_recovered = workload.condition("PodsReady").get("reason") == "WaitForRecovery"
        yield _set(
            inputs, workload, {"PodsReady": (True, "Recovered" if has_recovered else "Started", "All are ready")}
        )
    elif is_failing and workload.has("PodsReady"):
        yield _set(inputs, workload, {"PodsReady": (False, "WaitForRecovery", "The Framework is being retried")})


def _set(inputs: Inputs, workload: Workload, conditions: dict[str, _Condition], **fields: None) -> Patch:
    stamp = {"lastTransitionTime": clock_time(inputs.now), "observedGeneration": workload.metadata.generation}
    others = [each for each in workload.status.conditions if each.get("type") not in conditions]
    ours = [
        {"type": name, "status": str(holds), "reason": reason, "message": message, **stamp}
        for name, (holds, reason, message) in conditions.items()
    ]
    return _patch(workload, "report", {"status": {"conditions": others + ours, **fields}})


def _release(workload: Workload) -> Patch:
    others = [each for each in workload.metadata.finalizers if each != kueue.FINALIZER]
    return _patch(workload, "release", {"metadata": {"finalizers": others}})


def _patch(workload: Workload, purpose: str, patch: Json) -> Patch:
    """Only of the version that was seen, since it replaces lists that Kueue writes too."""
    metadata = patch.get("metadata", {}) | {"resourceVersion": workload.metadata.resource_version}
    return Patch(Kind.WORKLOAD, workload.metadata.name, workload.metadata.uid, purpose, patch | {"metadata": metadata})
