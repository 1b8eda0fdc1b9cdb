"""What a pod asks of a node: how much, and which nodes will do.

Equal shapes are one object, so that whatever is worked out for one gang serves all that are like it.
"""

import functools
from dataclasses import dataclass
from typing import Any

import msgspec

from framework_controller.api import resources
from framework_controller.api.capacity import RuntimeClass, Toleration
from framework_controller.api.record import Record
from framework_controller.api.resources import GPUS, Amounts
from framework_controller.api.selectors import NodeSelector, NodeTerm
from framework_controller.pods.template import Json, without_nulls

_KEPT = 8192


class Preference(Record, frozen=True, kw_only=True):
    weight: int
    preference: NodeTerm


@dataclass(frozen=True, eq=False)
class Constraints:
    node_name: str = ""
    selector: tuple[tuple[str, str], ...] = ()
    required: NodeSelector | None = None
    preferred: tuple[Preference, ...] = ()
    tolerations: tuple[Toleration, ...] = ()


@dataclass(frozen=True, eq=False, slots=True)
class Shape:
    requests: Amounts
    quota: Amounts  # by the keys of a ResourceQuota
    constraints: Constraints
    scopes: tuple[tuple[str, str], ...] = ()  # those of a ResourceQuota that it is in, each with its value

    @property
    def gpus(self) -> int:
        return self.requests[GPUS]


class _NodeAffinity(Record, frozen=True, kw_only=True):
    required_during_scheduling_ignored_during_execution: NodeSelector | None = None
    preferred_during_scheduling_ignored_during_execution: tuple[Preference, ...] = ()


class _PodTerm(Record, frozen=True, kw_only=True):
    namespaces: tuple[str, ...] = ()
    namespace_selector: Any = None


class _PodPreference(Record, frozen=True, kw_only=True):
    pod_affinity_term: _PodTerm = _PodTerm()


class _PodAffinity(Record, frozen=True, kw_only=True):
    required_during_scheduling_ignored_during_execution: tuple[_PodTerm, ...] = ()
    preferred_during_scheduling_ignored_during_execution: tuple[_PodPreference, ...] = ()

    @property
    def crosses_namespaces(self) -> bool:
        preferred = (each.pod_affinity_term for each in self.preferred_during_scheduling_ignored_during_execution)
        terms = *self.required_during_scheduling_ignored_during_execution, *preferred
        return any(each.namespaces or each.namespace_selector is not None for each in terms)


class _Affinity(Record, frozen=True, kw_only=True):
    node_affinity: _NodeAffinity = _NodeAffinity()
    pod_affinity: _PodAffinity = _PodAffinity()
    pod_anti_affinity: _PodAffinity = _PodAffinity()


class PodSpec(Record, frozen=True, kw_only=True):
    """The parts of a pod's spec, other than its resources, that the queue reads."""

    node_name: str = ""
    node_selector: dict[str, str] = {}  # noqa: RUF012 (msgspec copies it)
    affinity: _Affinity = _Affinity()
    tolerations: tuple[Toleration, ...] = ()
    runtime_class_name: str = ""
    priority_class_name: str = ""
    scheduler_name: str = ""
    termination_grace_period_seconds: int = 30
    active_deadline_seconds: int | None = None


def read(template: Json) -> PodSpec:
    """A malformed template has no constraints: creating the pod will name the fault."""
    spec = template.get("spec")
    parts = {key: spec[key] for key in PodSpec.__struct_encode_fields__ if isinstance(spec, dict) and key in spec}
    try:
        return msgspec.convert(without_nulls(msgspec.json.decode(msgspec.json.encode(parts))), PodSpec)
    except (msgspec.ValidationError, RecursionError):
        return PodSpec()


def shape_of(
    template: Json, pod: PodSpec, runtime: RuntimeClass | None, offered: frozenset[str] | None = None
) -> Shape:
    """With `offered`, other devices than those do not count: a scheduler of its own may hand them out."""
    overhead = resources.parsed(runtime.overhead.pod_fixed if runtime else {})
    requests = resources.counted_pod(resources.total([resources.of_pod(template), overhead]))
    limits = resources.of_pod(template, "limits")
    limits = {name: amount + overhead.get(name, 0) for name, amount in limits.items()}
    quota = {"count/pods": 1000} | {f"limits.{name}": amount for name, amount in resources.counted(limits).items()}
    quota |= requests | {f"requests.{name}": amount for name, amount in requests.items()}
    devices = [name for name in requests if "/" in name]
    if offered is not None:
        requests = {name: amount for name, amount in requests.items() if name in offered or name not in devices}
    # Managed clusters add these tolerations on admission, through the plugin ExtendedResourceToleration.
    added = tuple(Toleration(key=name, operator="Exists", effect="NoSchedule") for name in devices)
    affinity = pod.affinity.node_affinity
    constraints = _constraints(
        pod.node_name,
        tuple(sorted((pod.node_selector | (runtime.scheduling.node_selector if runtime else {})).items())),
        affinity.required_during_scheduling_ignored_during_execution,
        affinity.preferred_during_scheduling_ignored_during_execution,
        (*pod.tolerations, *added, *(runtime.scheduling.tolerations if runtime else ())),
    )
    return _shape(tuple(requests.items()), tuple(quota.items()), constraints, _scopes(pod, requests))


def _scopes(pod: PodSpec, requests: Amounts) -> tuple[tuple[str, str], ...]:
    scopes = {
        "NotTerminating" if pod.active_deadline_seconds is None else "Terminating": "",
        "NotBestEffort" if requests.get("cpu") or requests.get("memory") else "BestEffort": "",
    }
    if pod.priority_class_name:
        scopes["PriorityClass"] = pod.priority_class_name
    if pod.affinity.pod_affinity.crosses_namespaces or pod.affinity.pod_anti_affinity.crosses_namespaces:
        scopes["CrossNamespacePodAffinity"] = ""
    return tuple(scopes.items())


@functools.lru_cache(_KEPT)
def _constraints(*fields: Any) -> Constraints:
    return Constraints(*fields)


@functools.lru_cache(_KEPT)
def _shape(requests: tuple[tuple[str, int], ...], quota: tuple[tuple[str, int], ...], *others: Any) -> Shape:
    return Shape(dict(requests), dict(quota), *others)
