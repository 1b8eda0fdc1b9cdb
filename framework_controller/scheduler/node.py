"""A node, as the scheduler sees it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from framework_controller.api import core, resources
from framework_controller.api.core import Taint
from framework_controller.api.network import Place, place_of
from framework_controller.api.resources import Amounts

_CORDON = Taint(key="node.kubernetes.io/unschedulable", effect="NoSchedule")


class Node(NamedTuple):
    name: str
    allocatable: Amounts
    labels: Mapping[str, str] = {}
    taints: tuple[Taint, ...] = ()
    is_suspected: bool = False
    place: Place = ()

    @classmethod
    def of(cls, node: core.Node, levels: Sequence[str] = ()) -> "Node":
        allocatable, labels = resources.counted_node(node.status.allocatable), node.metadata.labels
        taints = node.spec.taints + (_CORDON,) * node.spec.unschedulable
        return cls(node.metadata.name, allocatable, labels, taints, place=place_of(labels, levels))

    @property
    def is_cordoned(self) -> bool:
        return _CORDON in self.taints
