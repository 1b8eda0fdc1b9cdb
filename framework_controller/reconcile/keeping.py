"""`keepPods`: a finished pod passes from the attempt's ConfigMap to the Framework, and so outlasts the attempt."""

from framework_controller.api import codes
from framework_controller.api.core import Pod
from framework_controller.api.spec import KeepPods
from framework_controller.api.status import FrameworkAttempt, TaskStatus
from framework_controller.reconcile import manifests
from framework_controller.reconcile.children import Kind
from framework_controller.reconcile.plan import Patch
from framework_controller.reconcile.turn import Turn


def is_kept(turn: Turn, pod: Pod) -> bool:
    return pod.finished and not pod.metadata.deleting and pod.metadata.controlled_by(turn.framework.metadata.uid)


def try_to_keep(turn: Turn, owner: FrameworkAttempt, task: TaskStatus, pod: Pod) -> bool:
    """For a task that will not be retried. Returns whether its pod is being kept, rather than to be deleted."""
    framework = turn.framework
    policy = framework.spec.keep_pods
    wanted = policy is KeepPods.ALL or (policy is KeepPods.FAILED and pod.verdict == "Failed")
    paused = owner.completion_status is not None and owner.completion_status.code in codes.PAUSES
    if not (wanted and pod.finished) or paused or task.deletion_pending:
        return False
    if pod.metadata.deleting or framework.metadata.deleting:
        return False
    owners = [{"uid": owner.config_map_uid, "$patch": "delete"}, manifests.owner_framework(framework.metadata)]
    patch = Patch(Kind.POD, pod.metadata.name, pod.metadata.uid, "keep", {"metadata": {"ownerReferences": owners}})
    if (hold := turn.observed.holds.get(patch.key)) and hold.is_final:
        return False  # a policy that forbids the change must not keep the job from completing
    turn.patch(patch)
    return True
