"""Volcano's scheduler."""

from framework_controller.api.spec import Gang
from framework_controller.reconcile.template import Json

API_VERSION = "scheduling.volcano.sh/v1beta1"
SCHEDULER = "volcano"


def group_fields(gang: Gang, members: dict[str, int]) -> Json:
    priority = {"priorityClassName": gang.priority_class_name} if gang.priority_class_name else {}
    return {"minTaskMember": members, "queue": gang.queue, **priority}


def mark_pod(metadata: Json, group: str, role: str) -> None:
    metadata["annotations"] |= {"scheduling.k8s.io/group-name": group, "volcano.sh/task-spec": role}
