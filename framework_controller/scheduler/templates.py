"""The parts of a role's pod template that the scheduler reads."""

from typing import NamedTuple

import msgspec

from framework_controller.api import conflicts
from framework_controller.api.capacity import Toleration
from framework_controller.api.conflicts import Container, PodTerm, Repulsion
from framework_controller.api.record import Record
from framework_controller.api.selectors import NodeSelector, NodeTerm
from framework_controller.pods import manifests
from framework_controller.pods.template import BadTemplate, Json


class Preference(Record, frozen=True, kw_only=True):
    weight: int
    preference: NodeTerm


class _NodeAffinity(Record, frozen=True, kw_only=True):
    required_during_scheduling_ignored_during_execution: NodeSelector | None = None
    preferred_during_scheduling_ignored_during_execution: tuple[Preference, ...] = ()


class _PodPreference(Record, frozen=True, kw_only=True):
    pod_affinity_term: PodTerm = msgspec.field(default_factory=PodTerm)


class _PodAffinity(Record, frozen=True, kw_only=True):
    required_during_scheduling_ignored_during_execution: tuple[PodTerm, ...] = ()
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


class _Claim(Record, frozen=True, kw_only=True):
    claim_name: str = ""


class _Volume(Record, frozen=True, kw_only=True):
    persistent_volume_claim: _Claim | None = None


class PodSpec(Record, frozen=True, kw_only=True):
    node_name: str = ""
    node_selector: dict[str, str] = {}  # noqa: RUF012 (msgspec copies it)
    affinity: _Affinity = _Affinity()
    tolerations: tuple[Toleration, ...] = ()
    runtime_class_name: str = ""
    priority_class_name: str = ""
    scheduler_name: str = ""
    termination_grace_period_seconds: int = 30
    active_deadline_seconds: int | None = None
    host_network: bool = False
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    volumes: tuple[_Volume, ...] = ()

    @property
    def claims(self) -> list[str]:
        return [each.persistent_volume_claim.claim_name for each in self.volumes if each.persistent_volume_claim]


class Template(NamedTuple):
    raw: Json
    namespace: str
    labels: dict[str, str]
    spec: PodSpec
    repulsions: tuple[Repulsion, ...] = ()


def read(namespace: str, framework: str, role: str, template: Json) -> Template:
    """A malformed template has no constraints: creating the pod will name the fault."""
    try:
        pod = manifests.of_role(namespace, framework, role, template)
        labels = msgspec.convert(pod["metadata"]["labels"], dict[str, str])
        spec = msgspec.convert(pod.get("spec", {}), PodSpec)
    except (BadTemplate, msgspec.ValidationError, RecursionError):
        return Template(template, namespace, {}, PodSpec())
    terms = spec.affinity.pod_anti_affinity.required_during_scheduling_ignored_during_execution
    return Template(template, namespace, labels, spec, tuple(conflicts.repulsions(terms, namespace, labels)))
