"""The few fields of anybody's pods, and of quotas, classes and volumes, that decide whether a gang fits."""

import functools
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import msgspec

from framework_controller.api import conflicts, names, resources
from framework_controller.api.core import PodClaim
from framework_controller.api.record import Record
from framework_controller.api.selectors import LabelSelector, NodeSelector, are_met

BOUND_PODS = {"fieldSelector": "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"}
NOMINATED_PODS = {"fieldSelector": "spec.nodeName=,status.nominatedNodeName!="}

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
    nominated_node: str = ""  # the one that the cluster's scheduler keeps for it, until it is bound
    labels: bytes = b"{}"  # as JSON, which takes a third of the memory and is seldom read
    marks: tuple[str, ...] = ()
    repulsions: tuple[conflicts.Repulsion, ...] = ()
    claims: tuple[PodClaim, ...] = ()
    plain_requests: resources.Amounts | None = None  # once `requests` has its devices too


class _Annotations(msgspec.Struct):
    framework: str = msgspec.field(name=names.FRAMEWORK_NAME, default="")
    framework_uid: str = msgspec.field(name=names.FRAMEWORK_UID, default="")
    role: str = msgspec.field(name=names.TASKROLE_NAME, default="")


class _PodMetadata(Identity, frozen=True, kw_only=True):
    annotations: _Annotations = msgspec.field(default_factory=_Annotations)
    labels: msgspec.Raw = msgspec.Raw(b"{}")
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None


class _Container(conflicts.Container, frozen=True, kw_only=True):
    resources: Any = None


class _AntiAffinity(Record, frozen=True, kw_only=True):
    required_during_scheduling_ignored_during_execution: tuple[conflicts.PodTerm, ...] = ()


class _Affinity(Record, frozen=True, kw_only=True):
    pod_anti_affinity: _AntiAffinity = _AntiAffinity()


class _PodSpec(Record, frozen=True, kw_only=True):
    node_name: str = ""
    containers: tuple[_Container, ...] = ()
    init_containers: tuple[_Container, ...] = ()
    resources: Any = None
    overhead: Any = None
    affinity: _Affinity = _Affinity()
    resource_claims: tuple[PodClaim, ...] = ()
    priority: int | None = None


class _PodStatus(Record, frozen=True, kw_only=True):
    phase: str = ""
    start_time: datetime | None = None
    nominated_node_name: str = ""


class _Pod(Record, frozen=True, kw_only=True):
    metadata: _PodMetadata
    spec: _PodSpec = _PodSpec()
    status: _PodStatus = _PodStatus()


_decode_pod = msgspec.json.Decoder(_Pod).decode


def decode_bound_pod(document: bytes) -> BoundPod:
    pod = _decode_pod(document)
    metadata, notes = pod.metadata, pod.metadata.annotations
    began, is_finished = (
        pod.status.start_time or metadata.creation_timestamp,
        pod.status.phase in ("Succeeded", "Failed"),
    )
    spec = msgspec.json.encode(msgspec.structs.replace(pod.spec, node_name="", priority=None))
    requests, marks, repulsions = _demands(metadata.namespace, spec)
    return BoundPod(
        metadata=Identity(
            name=metadata.name,
            namespace=metadata.namespace,
            uid=metadata.uid,
            resource_version=metadata.resource_version,
        ),
        node="" if is_finished else pod.spec.node_name,
        requests=requests,
        framework=notes.framework,
        framework_uid=notes.framework_uid,
        role=notes.role,
        began=began.timestamp() if began else 0,
        is_deleting=metadata.deletion_timestamp is not None,
        priority=pod.spec.priority,
        nominated_node="" if is_finished or pod.spec.node_name else pod.status.nominated_node_name,
        labels=bytes(metadata.labels),
        marks=marks,
        repulsions=repulsions,
        claims=pod.spec.resource_claims,
    )


@functools.lru_cache(4096)
def _demands(namespace: str, text: bytes) -> tuple[resources.Amounts, tuple[str, ...], tuple[conflicts.Repulsion, ...]]:
    spec = msgspec.json.decode(text, type=_PodSpec)
    terms = spec.affinity.pod_anti_affinity.required_during_scheduling_ignored_during_execution
    repulsions = tuple(dict.fromkeys(conflicts.repulsions(terms, namespace, {})))
    marks = conflicts.of_ports(spec.containers, spec.init_containers, host_network=False)[0]
    requests = resources.counted_pod(resources.of_pod({"spec": msgspec.json.decode(text)}))
    return requests, (*marks, *(each.holders_mark for each in repulsions)), repulsions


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


class _Limit(Record, frozen=True, kw_only=True):
    type: str = ""
    default: _Quantities = {}  # noqa: RUF012
    default_request: _Quantities = {}  # noqa: RUF012


class _LimitRangeSpec(Record, frozen=True, kw_only=True):
    limits: tuple[_Limit, ...] = ()


class LimitRange(Record, frozen=True, kw_only=True):
    metadata: Identity
    spec: _LimitRangeSpec = _LimitRangeSpec()

    def defaults(self, side: str) -> resources.Quantities:
        """The requests, or the limits, of a container that names none."""
        given = (
            each.default if side == "limits" else each.default_request
            for each in self.spec.limits
            if each.type == "Container"
        )
        return {name: amount for each in given for name, amount in resources.parsed(each).items()}


class _BudgetSpec(Record, frozen=True, kw_only=True):
    selector: LabelSelector | None = None


class _BudgetStatus(Record, frozen=True, kw_only=True):
    disruptions_allowed: int = 0


class DisruptionBudget(Record, frozen=True, kw_only=True):
    metadata: Identity
    spec: _BudgetSpec = _BudgetSpec()
    status: _BudgetStatus = _BudgetStatus()

    def covers(self, labels: Mapping[str, str]) -> bool:
        """An empty selector covers every pod of the namespace, and a missing one none."""
        return self.spec.selector is not None and are_met(self.spec.selector.requirements, labels)


class _VolumeAffinity(Record, frozen=True, kw_only=True):
    required: NodeSelector | None = None


class _Claim(Record, frozen=True, kw_only=True):
    namespace: str = ""
    name: str = ""


class _VolumeSpec(Record, frozen=True, kw_only=True):
    claim_ref: _Claim = _Claim()
    node_affinity: _VolumeAffinity = _VolumeAffinity()


class _VolumeStatus(Record, frozen=True, kw_only=True):
    phase: str = ""


class PersistentVolume(Record, frozen=True, kw_only=True):
    metadata: Identity
    spec: _VolumeSpec = _VolumeSpec()
    status: _VolumeStatus = _VolumeStatus()

    @property
    def binding(self) -> tuple[tuple[str, str], NodeSelector] | None:
        """The namespace and name of its claim, and the nodes that can reach it. None unless it has both."""
        claim, nodes = self.spec.claim_ref, self.spec.node_affinity.required
        return ((claim.namespace, claim.name), nodes) if nodes and self.status.phase == "Bound" else None
