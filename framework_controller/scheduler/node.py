"""A node, as the scheduler sees it."""

from collections.abc import Mapping
from typing import NamedTuple

from framework_controller.api import core, resources
from framework_controller.api.core import Taint
from framework_controller.api.nodes import health
from framework_controller.api.resources import Amounts

_CORDON = Taint(key="node.kubernetes.io/unschedulable", effect="NoSchedule")


class Node(NamedTuple):
    name: str
    allocatable: Amounts
    labels: Mapping[str, str] = {}
    taints: tuple[Taint, ...] = ()


def usable(node: core.Node) -> Node | None:
    if health(node).trouble:
        return None
    allocatable = resources.counted(resources.parsed(node.status.allocatable))
    taints = node.spec.taints + (_CORDON,) * node.spec.unschedulable
    return Node(node.metadata.name, allocatable, node.metadata.labels, taints)
