"""Every problem of a Framework at once."""

import itertools
from collections.abc import Iterable
from typing import Any

import msgspec

from framework_controller.api.spec import FrameworkSpec, TaskRole
from framework_controller.checks import launchers, metadata, mistakes, pod_schema, schema
from framework_controller.checks.cluster import ClusterChecks
from framework_controller.checks.problem import Problem
from framework_controller.checks.templates import maps, part
from framework_controller.documents import limits
from framework_controller.documents.manifest import Json, stored_size
from framework_controller.documents.yaml_reader import FieldPath
from framework_controller.kube.blocking import Client


def problems(
    framework: Json, companions: list[Json], client: Client | None, namespace: str, trusts_pod_fields: bool = False
) -> list[Problem]:
    """Without a client, only those that need no cluster. It stops at MAX_FINDINGS.

    `trusts_pod_fields` is for pods that nobody has typed. It spares a second, in which the pods' schema is imported.
    """
    if (size := stored_size(framework)) > limits.MAX_OBJECT_BYTES:
        return [Problem(("spec",), limits.too_large(size))]
    found: list[Problem] = []

    def add(more: Iterable[Problem]) -> None:
        found.extend(itertools.islice(more, limits.MAX_FINDINGS - len(found)))

    add(metadata.check(framework["metadata"]))
    add(schema.check(framework))
    spec = part(framework, "spec")
    if framework.get("spec") is not None and spec.get("taskRoles") is None:
        add([Problem(("spec", "taskRoles"), "is missing")])
    roles: list[tuple[FieldPath, TaskRole]] = []
    for position, role in maps(spec, "taskRoles"):
        path = ("spec", "taskRoles", position)
        if not trusts_pod_fields:
            add(pod_schema.check(part(part(role, "task"), "pod"), (*path, "task", "pod")))
        # A fault in one field must not hide those of the others.
        sound = _without(role, [each.path[len(path) :] for each in found if each.path[: len(path)] == path])
        if typed := _typed({"name": "unnamed"} | sound, TaskRole):
            roles.append((path, typed))
    given = {key: _without(spec.get(key), []) for key in ("discovery", "gang", "recovery", "retryPolicy", "logs")}
    given["metrics"] = spec.get("metrics")  # in which a null counts
    options = _typed({key: value for key, value in given.items() if _typed({key: value}, FrameworkSpec)}, FrameworkSpec)
    add(mistakes.check(options, launchers.as_run(options, roles), complete=not any(each.is_error for each in found)))
    add(launchers.check(options, roles, complete=len(roles) == len(maps(spec, "taskRoles"))))
    if client:
        own = framework["metadata"]
        name = own.get("name") or f"{own['generateName'][:58]}trial"
        checks = ClusterChecks(client, own.get("namespace") or namespace, name, companions)
        add(checks.check(roles, dry_run=not any(each.is_error for each in found)))
    if len(found) == limits.MAX_FINDINGS:
        text = f"has {limits.MAX_FINDINGS} problems or more, and was checked no further"
        found.append(Problem(("spec",), text, is_error=False))
    return found


def _without(value: Any, paths: list[FieldPath]) -> Any:
    """Less the fields at those paths, and those that are null."""
    if not isinstance(value, dict):
        return value
    below: dict[object, list[FieldPath]] = {}
    for path in filter(None, paths):
        below.setdefault(path[0], []).append(path[1:])
    return {
        key: _without(item, below.get(key, []))
        for key, item in value.items()
        if item is not None and () not in below.get(key, ())
    }


def _typed(value: Json, shape: type[Any]) -> Any:
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError:
        return None
