"""What a pod asks of a node: how much, and which nodes will do.

Equal shapes are one object, so that whatever is worked out for one gang serves all that are like it.
"""

import functools
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from framework_controller.api import conflicts, resources
from framework_controller.api.capacity import LimitRange, RuntimeClass, Toleration
from framework_controller.api.conflicts import Conflict, Repulsion
from framework_controller.api.resources import GPUS, Amounts
from framework_controller.api.selectors import NodeSelector
from framework_controller.devices import demands
from framework_controller.devices.inventory import Inventory
from framework_controller.scheduler.templates import PodSpec, Preference, Template

_KEPT = 8192
_NO_DEVICES = Inventory()


@dataclass(frozen=True, eq=False)
class Constraints:
    node_name: str = ""
    selector: tuple[tuple[str, str], ...] = ()
    required: NodeSelector | None = None
    preferred: tuple[Preference, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    volumes: tuple[NodeSelector, ...] = ()
    within: str = ""  # a level of the network, in one domain of which all such pods of a gang must be
    barred: frozenset[str] = frozenset()  # nodes


@dataclass(frozen=True, eq=False, slots=True, weakref_slot=True)
class Shape:
    requests: Amounts
    quota: Amounts  # by the keys of a ResourceQuota
    constraints: Constraints
    scopes: tuple[tuple[str, str], ...] = ()  # those of a ResourceQuota that it is in, each with its value
    marks: tuple[str, ...] = ()
    conflicts: tuple[Conflict, ...] = ()
    overlaps: tuple[tuple[str, int], ...] = ()  # kinds of devices that it may take, and does not need
    is_exact: bool = True  # otherwise its claims may not be met where it seems to fit
    gpus: int = field(init=False)
    usage: Amounts = field(init=False)  # its requests, its overlaps and its marks

    def __post_init__(self) -> None:
        object.__setattr__(self, "gpus", self.requests[GPUS])
        object.__setattr__(
            self, "usage", resources.summed(self.requests, dict(self.overlaps)) | dict.fromkeys(self.marks, 1)
        )


def slots(free: Amounts, shape: Shape) -> int:
    """How many such pods fit."""
    most = sys.maxsize
    for name, amount in shape.requests.items():  # GPUs come first, and are what lacks most often
        if amount and (fitting := free.get(name, 0) // amount) < most:
            if fitting <= 0:
                return 0
            most = fitting
    return most


class Surroundings(NamedTuple):
    """What the cluster adds to a template."""

    runtime: RuntimeClass | None = None
    limit_ranges: Iterable[LimitRange] = ()
    volumes: Mapping[tuple[str, str], NodeSelector] = {}
    offered: frozenset[str] | None = None  # other devices do not count: a scheduler of its own may hand them out
    inventory: Inventory | None = None


def shape_of(template: Template, surroundings: Surroundings, within: str = "") -> Shape:
    pod, (runtime, limit_ranges, volumes, offered, inventory) = template.spec, surroundings
    overhead = resources.parsed(runtime.overhead.pod_fixed if runtime else {})
    asked, limits = (
        resources.of_pod(template.raw, side, {k: v for each in limit_ranges for k, v in each.defaults(side).items()})
        for side in ("requests", "limits")
    )
    requests = resources.counted_pod(resources.total([asked, overhead]))
    limits = {name: amount + overhead.get(name, 0) for name, amount in limits.items()}
    quota = {"count/pods": 1000} | {f"limits.{name}": amount for name, amount in resources.counted(limits).items()}
    quota |= requests | {f"requests.{name}": amount for name, amount in requests.items()}
    devices = [name for name in requests if "/" in name]
    if offered is not None:
        requests = {name: amount for name, amount in requests.items() if name in offered or name not in devices}
    demand = demands.of_template(
        inventory or _NO_DEVICES, template.namespace, requests, demands.claims_of(template.raw)
    )
    requests, quota = resources.summed(requests, demand.required), resources.summed(quota, demand.quota)
    # Managed clusters add these tolerations on admission, through the plugin ExtendedResourceToleration.
    added = tuple(Toleration(key=name, operator="Exists", effect="NoSchedule") for name in devices)
    affinity = pod.affinity.node_affinity
    constraints = _constraints(
        pod.node_name,
        tuple(sorted((pod.node_selector | (runtime.scheduling.node_selector if runtime else {})).items())),
        affinity.required_during_scheduling_ignored_during_execution,
        affinity.preferred_during_scheduling_ignored_during_execution,
        (*pod.tolerations, *added, *(runtime.scheduling.tolerations if runtime else ())),
        tuple(volumes[key] for claim in pod.claims if (key := (template.namespace, claim)) in volumes),
        within,
    )
    marks, clashes = conflicts.of_ports(pod.containers, pod.init_containers, pod.host_network)
    marks += (term.holders_mark for term in template.repulsions)
    clashes += ((term.topology_key, term.targets_mark) for term in template.repulsions)
    scopes = _scopes(pod, requests)
    amounts, of_devices = (
        (tuple(requests.items()), tuple(quota.items())),
        (tuple(sorted(demand.overlaps.items())), demand.is_exact),
    )
    return _shape(*amounts, constraints, scopes, tuple(marks), tuple(clashes), *of_devices)


def repelled(shape: Shape, by_gangs: Iterable[Repulsion], by_pods: Iterable[Repulsion]) -> Shape:
    """For a pod that those terms select. Only gangs that are yet to be placed need its mark."""
    marks = *shape.marks, *(term.targets_mark for term in by_gangs)
    clashes = *shape.conflicts, *((term.topology_key, term.holders_mark) for term in (*by_gangs, *by_pods))
    amounts = tuple(shape.requests.items()), tuple(shape.quota.items())
    return _shape(*amounts, shape.constraints, shape.scopes, marks, clashes, shape.overlaps, shape.is_exact)


def barring(shape: Shape, nodes: frozenset[str]) -> Shape:
    if not nodes:
        return shape
    own = shape.constraints
    constraints = _constraints(
        own.node_name, own.selector, own.required, own.preferred, own.tolerations, own.volumes, own.within, nodes
    )
    amounts = tuple(shape.requests.items()), tuple(shape.quota.items())
    return _shape(*amounts, constraints, shape.scopes, shape.marks, shape.conflicts, shape.overlaps, shape.is_exact)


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
