"""Nodes that a job has barred after a fault, and those whose record makes them suspect. Closed ones are not indexed."""

from framework_controller.scheduler.node import Node
from framework_controller.scheduler.shapes import Constraints

_OUTWEIGHS_PREFERENCES = 50_000


def allows(pod: Constraints, node: Node) -> bool:
    return node.name not in pod.barred


def score(pod: Constraints, node: Node) -> int:
    return -_OUTWEIGHS_PREFERENCES * node.is_suspected
