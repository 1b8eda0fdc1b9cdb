"""A node, as the scheduler sees it."""

from collections.abc import Mapping
from typing import NamedTuple

from framework_controller.api import core, resources
from framework_controller.api.core import Taint
from framework_controller.api.resources import Amounts

_CORDON = Taint(key="node.kubernetes.io/unschedulable", effect="NoSchedule")


class Node(NamedTuple):
    name: str
    allocatable: Amounts
    labels: Mapping[str, str] = {}
    taints: tuple[Taint, ...] = ()
    is_suspected: bool = False

    @classmethod
    def of(cls, node: core.Node) -> "Node":
        allocatable = resources.counted(resources.parsed(node.status.allocatable))
        taints = node.spec.taints + (_CORDON,) * node.spec.unschedulable
        return cls(node.metadata.name, allocatable, node.metadata.labels, taints)

    @property
    def is_cordoned(self) -> bool:
        return _CORDON in self.taints
