"""The ConfigMap of a Framework's attempt, and the pod of a task's."""

import re
from typing import Any, TypeVar

import msgspec

from framework_controller.api import names
from framework_controller.api.core import Metadata
from framework_controller.api.status import FrameworkAttempt, RoleStatus, TaskStatus

Json = dict[str, Any]
Shape = TypeVar("Shape", list[Any], Json)

_LABEL_KEYS = (names.FRAMEWORK_NAME, names.TASKROLE_NAME, names.TASK_INDEX)
_PLACEHOLDER_KEYS = (*_LABEL_KEYS, names.FRAMEWORK_NAMESPACE, names.CONFIGMAP_NAME, names.POD_NAME)
_PLACEHOLDER = re.compile(rb"\{\{(%s)\}\}" % "|".join(_PLACEHOLDER_KEYS).encode())

# A template pasted from a live pod has these, and the server refuses to create a pod with some of them.
_SERVER_OWNED = ("uid", "resourceVersion", "managedFields", "deletionTimestamp", "deletionGracePeriodSeconds")


class BadTemplate(Exception):
    """A part of the template that must be added to has the wrong shape."""


def config_map(framework: Metadata, attempt: FrameworkAttempt) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {
            "name": attempt.config_map_name,
            "namespace": framework.namespace,
            "labels": {names.FRAMEWORK_NAME: framework.name},
            "annotations": _attempt_identity(framework, attempt),
            "ownerReferences": [_controller(names.API_VERSION, names.KIND, framework.name, framework.uid)],
            "finalizers": ["foregroundDeletion"],
        },
    }


def pod(framework: Metadata, attempt: FrameworkAttempt, role: RoleStatus, task: TaskStatus, template: Json) -> Json:
    identity = _task_identity(framework, attempt, role, task)
    filled = _fill_placeholders(template, identity)
    metadata = _pod_metadata(filled, identity)
    owners = _objects(metadata, "ownerReferences", "metadata.")
    metadata["ownerReferences"] = [
        *({**owner, "controller": False} if owner.get("controller") else owner for owner in owners),
        _controller("v1", "ConfigMap", attempt.config_map_name, identity[names.CONFIGMAP_UID]),
    ]
    spec = _part(filled, "spec", dict, "")
    spec["restartPolicy"] = spec.get("restartPolicy") or "Never"
    variables = _variables(identity)
    for key in ("initContainers", "containers"):
        for position, container in enumerate(_objects(spec, key, "spec.")):
            container["env"] = variables + _part(container, "env", list, f"spec.{key}[{position}].")
            container["terminationMessagePolicy"] = container.get("terminationMessagePolicy") or "FallbackToLogsOnError"
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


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
        *({"name": key, "value": value} for key, value in identity.items()),
        {"name": names.POD_UID, "valueFrom": {"fieldRef": {"fieldPath": "metadata.uid"}}},
        {"name": names.TASK_ATTEMPT_INSTANCE_UID, "value": f"{identity[names.TASK_ATTEMPT_ID]}_$({names.POD_UID})"},
    ]


def _fill_placeholders(template: Json, identity: dict[str, str]) -> Json:
    """A deep copy. The values are validated names and numbers, so they need no escaping in JSON."""
    text = _PLACEHOLDER.sub(lambda match: identity[match[1].decode()].encode(), msgspec.json.encode(template))
    return msgspec.json.decode(text, type=Json)


def _pod_metadata(template: Json, identity: dict[str, str]) -> Json:
    metadata = _part(template, "metadata", dict, "")
    return {
        **{key: value for key, value in metadata.items() if key not in _SERVER_OWNED},
        "name": identity[names.POD_NAME],
        "namespace": identity[names.FRAMEWORK_NAMESPACE],
        "labels": _part(metadata, "labels", dict, "metadata.") | {key: identity[key] for key in _LABEL_KEYS},
        "annotations": _part(metadata, "annotations", dict, "metadata.") | identity,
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


def _part(parent: Json, key: str, shape: type[Shape], path: str) -> Shape:
    value = parent.get(key)
    if value is None:
        return shape()
    if not isinstance(value, shape):
        raise BadTemplate(f"task.pod.{path}{key} must be {'a list' if shape is list else 'a map'}")
    return value


def _objects(parent: Json, key: str, path: str) -> list[Json]:
    items = _part(parent, key, list, path)
    for position, item in enumerate(items):
        if not isinstance(item, dict):
            raise BadTemplate(f"task.pod.{path}{key}[{position}] must be a map")
    return items
