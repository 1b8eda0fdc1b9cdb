"""What a gang's provider needs: marks on each pod, and for an outside scheduler a PodGroup for each attempt."""

from typing import Protocol

from framework_controller.api import names, quantity, resources
from framework_controller.api.framework import Framework
from framework_controller.api.spec import Gang, GangProvider
from framework_controller.api.status import FrameworkAttempt, State
from framework_controller.pods import manifests
from framework_controller.pods.template import Json
from framework_controller.reconcile.features.gang import coscheduling, gate, volcano
from framework_controller.reconcile.model.children import Kind
from framework_controller.reconcile.model.feature import WantedCompanion


class _Outside(Protocol):
    POD_GROUP: Kind
    SCHEDULER: str

    def group_fields(self, gang: Gang, members: dict[str, int]) -> Json: ...

    def mark_pod(self, metadata: Json, group: str, role: str) -> None: ...


_OUTSIDE: dict[GangProvider, _Outside] = {GangProvider.VOLCANO: volcano, GangProvider.COSCHEDULING: coscheduling}

# To save one node, an autoscaler would evict one pod, and so stop the whole gang.
_NOT_TO_BE_MOVED = {"karpenter.sh/do-not-disrupt": "true", "cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}


def mark_pod(framework: Framework, attempt: FrameworkAttempt, pod: Json, role: str) -> None:
    gang, spec = framework.spec.gang, pod["spec"]
    if gang is None:
        return
    if gang.priority_class_name:
        spec["priorityClassName"] = spec.get("priorityClassName") or gang.priority_class_name
    pod["metadata"]["annotations"] = _NOT_TO_BE_MOVED | pod["metadata"]["annotations"]
    outside = _OUTSIDE.get(gang.provider)
    if scheduler := gang.scheduler_name or spec.get("schedulerName") or (outside and outside.SCHEDULER):
        spec["schedulerName"] = scheduler
    if outside:
        outside.mark_pod(pod["metadata"], _group_name(framework, attempt), role)
    else:
        gate.close(spec, attempt)


def pod_groups(framework: Framework, attempt: FrameworkAttempt) -> list[WantedCompanion]:
    gang = framework.spec.gang
    if gang is None or gang.provider not in _OUTSIDE:
        return []
    outside = _OUTSIDE[gang.provider]
    # The pod of a completed task is gone, and counting it would keep a retried peer from ever being placed.
    live = {
        role.name: sum(task.state is not State.COMPLETED and not task.deletion_pending for task in role.task_statuses)
        for role in attempt.roles
    }
    members = {role.name: live[role.name] for role in framework.spec.task_roles if live.get(role.name)}
    needed = resources.total(
        [
            {name: amount * members[role.name] for name, amount in resources.of_pod(role.task.pod).items()}
            for role in framework.spec.task_roles
            if role.name in members
        ]
    )
    spec = {
        "minMember": max(sum(members.values()), 1),
        "minResources": {name: quantity.text(amount) for name, amount in needed.items()},
        **outside.group_fields(gang, members),
    }
    return [WantedCompanion(outside.POD_GROUP, _group_name(framework, attempt), manifests.owner_attempt(attempt), spec)]


def _group_name(framework: Framework, attempt: FrameworkAttempt) -> str:
    return names.label(framework.metadata.name, f"-{(attempt.config_map_uid or '')[:8]}")
