"""A node against the node affinity of the volumes that a pod's claims are bound to."""

from framework_controller.scheduler.node import Node
from framework_controller.scheduler.shapes import Constraints


def allows(pod: Constraints, node: Node) -> bool:
    return not pod.volumes or all(each.matches(node.name, node.labels) for each in pod.volumes)
