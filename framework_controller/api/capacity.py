"""The few fields of anybody's pods, and of quotas and classes, that decide whether a gang fits."""

import functools
from datetime import datetime
from typing import Any

import msgspec

from framework_controller.api import names, resources
from framework_controller.api.record import Record

BOUND_PODS = {"fieldSelector": "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"}

_Quantities = dict[str, str | int | float]


class Identity(Record, frozen=True, kw_only=True):
    name: str
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""


class BoundPod(Record, frozen=True, kw_only=True):
    metadata: Identity
    node: str  # empty unless it takes room on one
    requests: resources.Amounts  # shared with all pods that ask for the same
    framework: str
    framework_uid: str
    role: str
    began: float
    is_deleting: bool
    priority: int | None = None


class _Annotations(msgspec.Struct):
    framework: str = msgspec.field(name=names.FRAMEWORK_NAME, default="")
    framework_uid: str = msgspec.field(name=names.FRAMEWORK_UID, default="")
    role: str = msgspec.field(name=names.TASKROLE_NAME, default="")


class _PodMetadata(Identity, frozen=True, kw_only=True):
    annotations: _Annotations = msgspec.field(default_factory=_Annotations)
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None


class _Container(Record, frozen=True, kw_only=True):
    resources: Any = None
    restart_policy: str = ""


class _PodSpec(Record, frozen=True, kw_only=True):
    node_name: str = ""
    containers: tuple[_Container, ...] = ()
    init_containers: tuple[_Container, ...] = ()
    resources: Any = None
    overhead: Any = None
    priority: int | None = None


class _PodStatus(Record, frozen=True, kw_only=True):
    phase: str = ""
    start_time: datetime | None = None


class _Pod(Record, frozen=True, kw_only=True):
    metadata: _PodMetadata
    spec: _PodSpec = _PodSpec()
    status: _PodStatus = _PodStatus()


_decode_pod = msgspec.json.Decoder(_Pod).decode


def decode_bound_pod(document: bytes) -> BoundPod:
    pod = _decode_pod(document)
    metadata, notes = pod.metadata, pod.metadata.annotations
    began = pod.status.start_time or metadata.creation_timestamp
    return BoundPod(
        metadata=Identity(
            name=metadata.name,
            namespace=metadata.namespace,
            uid=metadata.uid,
            resource_version=metadata.resource_version,
        ),
        node="" if pod.status.phase in ("Succeeded", "Failed") else pod.spec.node_name,
        requests=_requests(msgspec.json.encode(msgspec.structs.replace(pod.spec, node_name="", priority=None))),
        framework=notes.framework,
        framework_uid=notes.framework_uid,
        role=notes.role,
        began=began.timestamp() if began else 0,
        is_deleting=metadata.deletion_timestamp is not None,
        priority=pod.spec.priority,
    )


@functools.lru_cache(4096)
def _requests(spec: bytes) -> resources.Amounts:
    return resources.counted_pod(resources.of_pod({"spec": msgspec.json.decode(spec)}))


class Scope(Record, frozen=True, kw_only=True):
    scope_name: str
    operator: str = "Exists"
    values: tuple[str, ...] = ()


class _ScopeSelector(Record, frozen=True, kw_only=True):
    match_expressions: tuple[Scope, ...] = ()


class _QuotaSpec(Record, frozen=True, kw_only=True):
    scopes: tuple[str, ...] = ()
    scope_selector: _ScopeSelector = _ScopeSelector()


class _QuotaStatus(Record, frozen=True, kw_only=True):
    hard: _Quantities = {}  # noqa: RUF012 (msgspec copies it)
    used: _Quantities = {}  # noqa: RUF012


class ResourceQuota(Record, frozen=True, kw_only=True):
    metadata: Identity
    spec: _QuotaSpec = _QuotaSpec()
    status: _QuotaStatus = _QuotaStatus()

    @property
    def scopes(self) -> tuple[Scope, ...]:
        """It counts the pods that are in all of them."""
        return *(Scope(scope_name=each) for each in self.spec.scopes), *self.spec.scope_selector.match_expressions


class PriorityClass(Record, frozen=True, kw_only=True):
    metadata: Identity
    value: int = 0
    global_default: bool = False
    preemption_policy: str = ""


class Toleration(Record, frozen=True, kw_only=True):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""


class _Overhead(Record, frozen=True, kw_only=True):
    pod_fixed: _Quantities = {}  # noqa: RUF012


class _Scheduling(Record, frozen=True, kw_only=True):
    node_selector: dict[str, str] = {}  # noqa: RUF012
    tolerations: tuple[Toleration, ...] = ()


class RuntimeClass(Record, frozen=True, kw_only=True):
    metadata: Identity
    overhead: _Overhead = _Overhead()
    scheduling: _Scheduling = _Scheduling()
