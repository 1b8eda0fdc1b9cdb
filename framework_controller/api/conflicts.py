"""Pods that cannot be together: those with the same host port, and those that required anti-affinity keeps apart.

A pod leaves *marks* on its node, which are counted beside its resources. Another pod *conflicts* with a mark: it may
not go to a node that has it, or to one with the same value of a topology label.
"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from msgspec import field

from framework_controller.api.record import Record
from framework_controller.api.selectors import LabelSelector, Requirement, are_met

Conflict = tuple[str, str]  # a topology label, or nothing for the node itself, and a mark

_EVERY_ADDRESS = "0.0.0.0"
_MOST_TERMS, _MOST_PORTS = 8, 32  # of one pod. Each costs a look at every node, so the rest are left to the cluster


class Port(Record, frozen=True, kw_only=True):
    container_port: int = 0
    host_port: int = 0
    host_ip: str = field(name="hostIP", default="")
    protocol: str = ""


class Container(Record, frozen=True, kw_only=True):
    ports: tuple[Port, ...] = ()
    restart_policy: str = ""


class PodTerm(Record, frozen=True, kw_only=True):
    label_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None
    topology_key: str = ""


class Repulsion(NamedTuple):
    """One term of a pod's required anti-affinity."""

    topology_key: str
    namespaces: tuple[str, ...]
    of_namespace: tuple[Requirement, ...] | None
    of_pod: tuple[Requirement, ...]

    @property
    def holders_mark(self) -> str:
        return f"repels {self}"

    @property
    def targets_mark(self) -> str:
        return f"is repelled by {self}"

    def reaches(self, namespace: str) -> bool:
        """Of a namespace's labels, only the one that repeats its name is known."""
        if namespace in self.namespaces:
            return True
        return self.of_namespace is not None and are_met(self.of_namespace, {"kubernetes.io/metadata.name": namespace})

    def repels(self, namespace: str, labels: Mapping[str, str]) -> bool:
        return self.reaches(namespace) and are_met(self.of_pod, labels)


def repulsions(terms: Iterable[PodTerm], namespace: str, labels: Mapping[str, str]) -> Iterator[Repulsion]:
    """The API server adds the pod's own labels to the selector, so `labels` matter only for a template."""
    for term in islice(terms, _MOST_TERMS):
        if term.label_selector is not None:  # otherwise it selects no pod
            own = (
                Requirement(key=key, operator=operator, values=(labels[key],))
                for operator, keys in (("In", term.match_label_keys), ("NotIn", term.mismatch_label_keys))
                for key in keys
                if key in labels
            )
            selector = term.namespace_selector
            named = term.namespaces or ((namespace,) if selector is None else ())
            of_pod = *term.label_selector.requirements, *own
            yield Repulsion(term.topology_key, named, selector.requirements if selector else None, of_pod)


def of_ports(
    containers: Iterable[Container], init_containers: Iterable[Container], host_network: bool
) -> tuple[list[str], list[Conflict]]:
    """Its marks and its conflicts. A port on every address clashes with that port on any one."""
    marks, conflicts = [], []
    running = (*containers, *(each for each in init_containers if each.restart_policy == "Always"))
    ports = (port for each in running for port in each.ports if port.host_port or host_network)
    for port in islice(ports, _MOST_PORTS):
        name = f"port {port.host_port or port.container_port}/{port.protocol or 'TCP'}"
        address = port.host_ip or _EVERY_ADDRESS
        marks += [name, f"{name} on {address}"]
        clashes = [name] if address == _EVERY_ADDRESS else [f"{name} on {at}" for at in (address, _EVERY_ADDRESS)]
        conflicts += [("", each) for each in clashes]
    return marks, conflicts
