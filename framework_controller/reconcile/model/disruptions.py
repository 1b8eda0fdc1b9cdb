"""The ways in which Kubernetes itself ends a pod, and how to tell them from the pod's own end."""

from msgspec.structs import replace

from framework_controller import times
from framework_controller.api import codes
from framework_controller.api.core import Condition, Pod
from framework_controller.api.failure_spec import STOPPED_WITH_STORAGE_LIMIT
from framework_controller.api.status import TaskOutcome
from framework_controller.pods import stop_mark

# By the reason of the pod's DisruptionTarget condition. Each of these goes on to delete the pod.
_DELETIONS = {
    "EvictionByEvictionAPI": "evicted from {node}, as by a drain",
    "PreemptionByScheduler": "preempted on {node} by a pod of higher priority",
    "DeletionByTaintManager": "removed from {node} for a taint that it does not tolerate, as when a node is lost",
    "DeletionByPodGC": "lost with {node}, which no longer exists",
}
_BY_KUBELET = "TerminationByKubelet"

# By the pod's own reason. Other rejections, such as SysctlForbidden, come from the template and would recur anywhere.
_SHUTDOWNS = ("Terminated", "Shutdown")
_REJECTIONS = (
    *("NodeShutdown", "NodeAffinity", "NodeName", "NodePorts", "TaintToleration", "VolumeAttachmentLimitExceeded"),
    *("TopologyAffinityError", "SMTAlignmentError"),
)


def ended_by_itself(pod: Pod) -> bool:
    """Given the first state in which a pod was finished or being deleted: did its containers end first?"""
    began, disruption = pod.metadata.deletion_began, _disruption(pod)
    if pod.verdict is None or (disruption and disruption.reason != _BY_KUBELET):
        return False
    if began is None:
        return True
    if pod.finished_at is None or disruption:
        return False
    # The server gives a finished pod no grace. But a kubelet that has stopped a pod also takes its grace away,
    # and the server then dates the deletion anew. Times are whole seconds.
    margin = 1 if pod.metadata.deletion_grace_period_seconds else times.KUBELET_DELAY_SEC
    return began - pod.finished_at.timestamp() >= margin


def with_eviction(pod: Pod, why: str) -> Pod:
    """A pod that is evicted for its own storage limit, and exits 0, looks like any success. `why` is from its Event."""
    ends = (container.state.terminated for container in pod.own_containers)
    is_marked = any(end and stop_mark.MARK in end.message for end in ends)
    if not why and is_marked and pod.verdict == "Succeeded" and not _disruption(pod):
        why = STOPPED_WITH_STORAGE_LIMIT
    if not why or pod.status.reason or (_disruption(pod) and not by_node(pod)):
        return pod
    return replace(pod, status=replace(pod.status, phase="Failed", reason="Evicted", message=why))


def of_deleted(pod: Pod | None) -> TaskOutcome:
    """For a pod that someone else deleted, or is about to."""
    disruption = pod and _disruption(pod)
    if not (pod and disruption):
        return codes.POD_DELETED.outcome(TaskOutcome, "The pod was deleted by someone else")
    how = _DELETIONS.get(disruption.reason, "disrupted on {node}").format(node=_node(pod))
    details = ": ".join(filter(None, (disruption.reason, disruption.message)))
    return codes.POD_DELETED.outcome(TaskOutcome, f"The pod was {how} ({details})".removesuffix(" ()"))


def by_node(pod: Pod) -> TaskOutcome | None:
    """If its kubelet stopped or rejected a pod, the containers' exit codes say nothing: a trainer may even exit 0."""
    reason, disruption = pod.status.reason, _disruption(pod)
    why = pod.status.message or (disruption.message if disruption else "") or reason
    if reason in _REJECTIONS:
        return codes.POD_REJECTED.outcome(TaskOutcome, f"The pod was rejected by {_node(pod)} ({reason}): {why}")
    if disruption and pod.verdict == "Succeeded" and _ended_before(pod, disruption):
        return None
    if reason in _SHUTDOWNS or disruption:
        return codes.POD_STOPPED.outcome(TaskOutcome, f"The pod was stopped by {_node(pod)}: {why}".removesuffix(": "))
    return None


def _disruption(pod: Pod) -> Condition | None:
    condition = pod.condition("DisruptionTarget")
    return condition if condition and condition.status == "True" else None


def _ended_before(pod: Pod, disruption: Condition) -> bool:
    """Sidecars count too, since the kubelet waits for them before it reports."""
    ends = [container.state.terminated for container in pod.containers]
    finishes = [end.finished_at for end in ends if end and end.finished_at]
    if not (disruption.last_transition_time and finishes) or len(finishes) < len(ends):
        return False
    return (disruption.last_transition_time - max(finishes)).total_seconds() >= times.KUBELET_DELAY_SEC


def _node(pod: Pod) -> str:
    return f"the node {pod.spec.node_name}" if pod.spec.node_name else "its node"
