"""The ConfigMap of a Framework's attempt, and the pod of a task's."""

import re

import msgspec

from framework_controller.api import names
from framework_controller.api.core import Metadata
from framework_controller.api.spec import TaskRole
from framework_controller.api.status import FrameworkAttempt, RoleStatus, TaskStatus
from framework_controller.pods import stop_mark
from framework_controller.pods.template import (
    Json,
    add_variables,
    containers,
    objects,
    part,
    plain_variables,
    without_nulls,
)

_LABEL_KEYS = (names.FRAMEWORK_NAME, names.TASKROLE_NAME, names.TASK_INDEX)
_PLACEHOLDER_KEYS = (*_LABEL_KEYS, names.FRAMEWORK_NAMESPACE, names.CONFIGMAP_NAME, names.POD_NAME)
_PLACEHOLDER = re.compile(rb"\{\{(%s)\}\}" % "|".join(_PLACEHOLDER_KEYS).encode())

# A template pasted from a live pod has these, and the server refuses to create a pod with some of them.
_SERVER_OWNED = ("uid", "resourceVersion", "managedFields", "deletionTimestamp", "deletionGracePeriodSeconds")


def config_map(framework: Metadata, attempt: FrameworkAttempt) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {
            "name": attempt.config_map_name,
            "namespace": framework.namespace,
            "labels": {names.FRAMEWORK_NAME: framework.name},
            "annotations": _attempt_identity(framework, attempt),
            "ownerReferences": [owner_framework(framework)],
            "finalizers": ["foregroundDeletion"],
        },
    }


def draft_pod(
    framework: Metadata, attempt: FrameworkAttempt, role: RoleStatus, task: TaskStatus, template: Json
) -> Json:
    """The template with the task's identity. Options may add to it before `finish_pod`."""
    identity = _task_identity(framework, attempt, role, task)
    filled = _fill_placeholders(template, identity)
    metadata = _pod_metadata(filled, identity)
    owners = objects(metadata, "ownerReferences", "metadata.")
    metadata["ownerReferences"] = [
        *({**owner, "controller": False} if owner.get("controller") else owner for owner in owners),
        owner_attempt(attempt),
    ]
    filled.pop("status", None)
    # Misplaced keys go along, so that the server warns of them.
    return filled | {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": part(filled, "spec", dict, "")}


def finish_pod(pod: Json) -> Json:
    spec, annotations = pod["spec"], pod["metadata"]["annotations"]
    spec["restartPolicy"] = spec.get("restartPolicy") or "Never"
    add_variables(spec, _variables({key: annotations[key] for key in names.IDENTITY_ANNOTATIONS}))
    if spec.get("containers"):
        stop_mark.add(spec)
    for container, _ in containers(spec):
        container["terminationMessagePolicy"] = container.get("terminationMessagePolicy") or "FallbackToLogsOnError"
    return pod


def trial_pod(namespace: str, framework: str, role: TaskRole) -> Json:
    """For a dry run: the role's first pod, with nothing added that would shift the paths in the server's answer."""
    identity = dict.fromkeys(names.IDENTITY_ANNOTATIONS, "0") | {
        names.FRAMEWORK_NAMESPACE: namespace,
        names.FRAMEWORK_NAME: framework,
        names.CONFIGMAP_NAME: names.config_map_name(framework),
        names.TASKROLE_NAME: role.name,
        names.POD_NAME: names.pod_name(framework, role.name, 0),
    }
    filled = _fill_placeholders(role.task.pod, identity)
    spec = {"restartPolicy": "Never"} | part(filled, "spec", dict, "")
    return {"apiVersion": "v1", "kind": "Pod", "metadata": _pod_metadata(filled, identity), "spec": spec}


def of_role(namespace: str, framework: str, role: str, template: Json) -> Json:
    """What all pods of a role have in common. The placeholders for a single task's values stay."""
    labels = {names.FRAMEWORK_NAME: framework, names.TASKROLE_NAME: role}
    more = {names.FRAMEWORK_NAMESPACE: namespace, names.CONFIGMAP_NAME: names.config_map_name(framework)}
    filled = _fill_placeholders(template, labels | more)
    part(part(filled, "metadata", dict, ""), "labels", dict, "metadata.").update(labels)
    return filled


def owner_framework(framework: Metadata) -> Json:
    return _controller(names.API_VERSION, names.KIND, framework.name, framework.uid)


def owner_attempt(attempt: FrameworkAttempt) -> Json:
    return _controller("v1", "ConfigMap", attempt.config_map_name, attempt.config_map_uid or "")


def pod_metadata(
    framework: Metadata, attempt: FrameworkAttempt, role: RoleStatus, task: TaskStatus, template: Json
) -> Json:
    identity = _task_identity(framework, attempt, role, task)
    return _pod_metadata(_fill_placeholders(template, identity), identity)


def _attempt_identity(framework: Metadata, attempt: FrameworkAttempt) -> dict[str, str]:
    return {
        names.FRAMEWORK_NAMESPACE: framework.namespace,
        names.FRAMEWORK_NAME: framework.name,
        names.CONFIGMAP_NAME: attempt.config_map_name,
        names.FRAMEWORK_UID: framework.uid,
        names.FRAMEWORK_ATTEMPT_ID: str(attempt.id),
    }


def _task_identity(
    framework: Metadata, attempt: FrameworkAttempt, role: RoleStatus, task: TaskStatus
) -> dict[str, str]:
    return {
        **_attempt_identity(framework, attempt),
        names.FRAMEWORK_ATTEMPT_INSTANCE_UID: attempt.instance_uid or "",
        names.CONFIGMAP_UID: attempt.config_map_uid or "",
        names.TASKROLE_NAME: role.name,
        names.TASKROLE_UID: role.instance_uid,
        names.TASK_INDEX: str(task.index),
        names.TASK_UID: task.instance_uid,
        names.TASK_ATTEMPT_ID: str(task.attempt_status.id),
        names.POD_NAME: task.attempt_status.pod_name,
    }


def _variables(identity: dict[str, str]) -> list[Json]:
    return [
        *plain_variables(identity),
        {"name": names.POD_UID, "valueFrom": {"fieldRef": {"fieldPath": "metadata.uid"}}},
        {"name": names.TASK_ATTEMPT_INSTANCE_UID, "value": f"{identity[names.TASK_ATTEMPT_ID]}_$({names.POD_UID})"},
    ]


def _fill_placeholders(template: Json, identity: dict[str, str]) -> Json:
    """A deep copy. The values are validated names and numbers, so they need no escaping in JSON."""
    text = _PLACEHOLDER.sub(
        lambda match: identity.get(match[1].decode(), match[0].decode()).encode(), msgspec.json.encode(template)
    )
    filled = msgspec.json.decode(text, type=Json)
    return without_nulls(filled) if b":null" in text else filled


def _pod_metadata(template: Json, identity: dict[str, str]) -> Json:
    metadata = part(template, "metadata", dict, "")
    return {
        **{key: value for key, value in metadata.items() if key not in _SERVER_OWNED},
        "name": identity[names.POD_NAME],
        "namespace": identity[names.FRAMEWORK_NAMESPACE],
        "labels": part(metadata, "labels", dict, "metadata.") | {key: identity[key] for key in _LABEL_KEYS},
        "annotations": part(metadata, "annotations", dict, "metadata.") | identity,
    }


def _controller(api_version: str, kind: str, name: str, uid: str) -> Json:
    return {
        "apiVersion": api_version,
        "kind": kind,
        "name": name,
        "uid": uid,
        "controller": True,
        "blockOwnerDeletion": True,
    }
