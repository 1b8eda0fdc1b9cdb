"""Add to a user's pod template, which may have any shape."""

from collections.abc import Iterator
from typing import Any, TypeVar

Json = dict[str, Any]
Shape = TypeVar("Shape", list[Any], Json)


class BadTemplate(Exception):
    """The template cannot make a pod. The message names the field."""


def without_nulls(template: Json) -> Json:
    """Changes it in place. The server drops a null from a typed field, but in a map such as `limits` it reads 0."""
    pending: list[Any] = [template]
    while pending:  # no recursion, since a stored template may be nested to any depth
        value = pending.pop()
        if isinstance(value, dict):
            for key in [key for key, item in value.items() if item is None]:
                del value[key]
            pending += value.values()
        elif isinstance(value, list):
            pending += value
    return template


def part(parent: Json, key: str, shape: type[Shape], path: str) -> Shape:
    """The part itself, to be changed in place. It is added if it is missing."""
    if parent.get(key) is None:
        parent[key] = shape()
    value = parent[key]
    if not isinstance(value, shape):
        raise BadTemplate(f"task.pod.{path}{key} must be {'a list' if shape is list else 'a map'}")
    return value


def objects(parent: Json, key: str, path: str) -> list[Json]:
    items = part(parent, key, list, path)
    for position, item in enumerate(items):
        if not isinstance(item, dict):
            raise BadTemplate(f"task.pod.{path}{key}[{position}] must be a map")
    return items


def containers(spec: Json) -> Iterator[tuple[Json, str]]:
    """Init containers too, each with its path."""
    for key in ("initContainers", "containers"):
        for position, container in enumerate(objects(spec, key, "spec.") if spec.get(key) else ()):
            yield container, f"spec.{key}[{position}]."


def add_variables(spec: Json, variables: list[Json], unless_set: bool = False) -> None:
    """They come first, so that users' own can refer to them."""
    for container, path in containers(spec):
        own = objects(container, "env", path)
        taken = [each.get("name") for each in own] if unless_set else []
        own[:0] = [each for each in variables if each["name"] not in taken]


def plain_variables(values: dict[str, str]) -> list[Json]:
    return [{"name": key, "value": value} for key, value in values.items()]


def use_cluster_dns(spec: Json) -> None:
    """On the host's network, ClusterFirst means the node's own DNS."""
    if spec.get("hostNetwork") and spec.get("dnsPolicy") in (None, "", "ClusterFirst"):
        spec["dnsPolicy"] = "ClusterFirstWithHostNet"


def add_volume(spec: Json, volume: Json, mount_path: str) -> None:
    """Mounted in every container that has nothing of its own at that path."""
    objects(spec, "volumes", "spec.").append(volume)
    for container, path in containers(spec):
        mounts = objects(container, "volumeMounts", path)
        if all(mount.get("mountPath") != mount_path for mount in mounts):
            mounts.append({"name": volume["name"], "mountPath": mount_path})


def volume_for_claim(volumes: list[Json], claim: str, name: str) -> object:
    """The name of the one that is there, or of one that it adds. A pod with two for one claim never starts."""
    for each in volumes:
        if isinstance(source := each.get("persistentVolumeClaim"), dict) and source.get("claimName") == claim:
            return each.get("name")
    volumes.append({"name": name, "persistentVolumeClaim": {"claimName": claim}})
    return name
