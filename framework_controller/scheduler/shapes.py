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
from framework_controller.pods.template import Json, without_nulls

_KEPT = 8192


class Requirement(Record, frozen=True, kw_only=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()


class Term(Record, frozen=True, kw_only=True):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()


class Preference(Record, frozen=True, kw_only=True):
    weight: int
    preference: Term


@dataclass(frozen=True, eq=False)
class Constraints:
    node_name: str = ""
    selector: tuple[tuple[str, str], ...] = ()
    required: tuple[Term, ...] | None = None  # any one of them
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


class _Required(Record, frozen=True, kw_only=True):
    node_selector_terms: tuple[Term, ...] = ()


class _NodeAffinity(Record, frozen=True, kw_only=True):
    required_during_scheduling_ignored_during_execution: _Required | None = None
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


class Placement(Record, frozen=True, kw_only=True):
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


def placement_of(template: Json) -> Placement:
    """A malformed template has no constraints: creating the pod will name the fault."""
    spec = template.get("spec")
    parts = {key: spec[key] for key in Placement.__struct_encode_fields__ if isinstance(spec, dict) and key in spec}
    try:
        return msgspec.convert(without_nulls(msgspec.json.decode(msgspec.json.encode(parts))), Placement)
    except (msgspec.ValidationError, RecursionError):
        return Placement()


def shape_of(
    template: Json, placement: Placement, runtime: RuntimeClass | None, offered: frozenset[str] | None = None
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
    affinity = placement.affinity.node_affinity
    required = affinity.required_during_scheduling_ignored_during_execution
    constraints = _constraints(
        placement.node_name,
        tuple(sorted((placement.node_selector | (runtime.scheduling.node_selector if runtime else {})).items())),
        required.node_selector_terms if required else None,
        affinity.preferred_during_scheduling_ignored_during_execution,
        (*placement.tolerations, *added, *(runtime.scheduling.tolerations if runtime else ())),
    )
    return _shape(tuple(requests.items()), tuple(quota.items()), constraints, _scopes(placement, requests))


def _scopes(placement: Placement, requests: Amounts) -> tuple[tuple[str, str], ...]:
    scopes = {
        "NotTerminating" if placement.active_deadline_seconds is None else "Terminating": "",
        "NotBestEffort" if requests.get("cpu") or requests.get("memory") else "BestEffort": "",
    }
    if placement.priority_class_name:
        scopes["PriorityClass"] = placement.priority_class_name
    if placement.affinity.pod_affinity.crosses_namespaces or placement.affinity.pod_anti_affinity.crosses_namespaces:
        scopes["CrossNamespacePodAffinity"] = ""
    return tuple(scopes.items())


@functools.lru_cache(_KEPT)
def _constraints(*fields: Any) -> Constraints:
    return Constraints(*fields)


@functools.lru_cache(_KEPT)
def _shape(requests: tuple[tuple[str, int], ...], quota: tuple[tuple[str, int], ...], *others: Any) -> Shape:
    return Shape(dict(requests), dict(quota), *others)
