"""Volcano's scheduler, or the coscheduling plugin. It binds all pods of a PodGroup or none, and keeps the queue.

So there is no gate and no yielding. Each attempt has its own PodGroup.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from framework_controller.api import names, quantity, resources
from framework_controller.api.framework import Framework
from framework_controller.api.spec import Gang, GangProvider
from framework_controller.api.status import FrameworkAttempt, FrameworkStatus, GangPhase, GangStatus, State
from framework_controller.pods import manifests
from framework_controller.pods.template import Json
from framework_controller.reconcile.admission import waiting
from framework_controller.reconcile.admission.interface import Admission
from framework_controller.reconcile.model.blocker import Blocker
from framework_controller.reconcile.model.children import Kind
from framework_controller.reconcile.model.feature import Member, WantedCompanion


class _Scheduler(NamedTuple):
    name: str
    kind: Kind
    group_fields: Callable[[Gang, dict[str, int]], Json]  # given the tasks of each role
    pod_marks: Callable[[str, str], tuple[str, dict[str, str]]]  # given its group and role: where they go, and which


def _volcano_fields(gang: Gang, members: dict[str, int]) -> Json:
    priority = {"priorityClassName": gang.priority_class_name} if gang.priority_class_name else {}
    return {"minTaskMember": members, "queue": gang.queue, **priority}


_SCHEDULERS = {
    GangProvider.VOLCANO: _Scheduler(
        "volcano",
        Kind.VOLCANO_POD_GROUP,
        _volcano_fields,
        lambda group, role: ("annotations", {"scheduling.k8s.io/group-name": group, "volcano.sh/task-spec": role}),
    ),
    GangProvider.COSCHEDULING: _Scheduler(
        "scheduler-plugins-scheduler",
        Kind.COSCHEDULING_POD_GROUP,
        lambda gang, _: {"scheduleTimeoutSeconds": gang.placement_timeout_sec},
        lambda group, _: ("labels", {"scheduling.x-k8s.io/pod-group": group}),
    ),
}


class PodGroups(Admission):
    def has_turn(self, gang: GangStatus) -> bool:
        return True

    def requirements(self, status: FrameworkStatus) -> Iterator[WantedCompanion]:
        yield _pod_group(self.inputs.framework, self.spec, status.attempt_status)

    def change_pod(self, member: Member, pod: Json) -> None:
        scheduler = _SCHEDULERS[self.spec.provider]
        pod["spec"]["schedulerName"] = pod["spec"].get("schedulerName") or scheduler.name
        group = _group_name(self.inputs.framework, member.status.attempt_status)
        where, marks = scheduler.pod_marks(group, member.role.name)
        pod["metadata"][where] |= marks

    def blocker(self, status: FrameworkStatus, gang: GangStatus) -> Blocker:
        if gang.phase is GangPhase.PLACING:
            return waiting.placing(self.inputs, status, gang)
        return waiting.queued(self.inputs, status, self.spec, gang)


def _pod_group(framework: Framework, gang: Gang, attempt: FrameworkAttempt) -> WantedCompanion:
    scheduler = _SCHEDULERS[gang.provider]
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
        **scheduler.group_fields(gang, members),
    }
    return WantedCompanion(scheduler.kind, _group_name(framework, attempt), manifests.owner_attempt(attempt), spec)


def _group_name(framework: Framework, attempt: FrameworkAttempt) -> str:
    return names.label(framework.metadata.name, f"-{(attempt.config_map_uid or '')[:8]}")
