"""The three places at which the choice of nodes can be extended. `order.py` is the same for the order of gangs."""

from collections.abc import Callable, Collection, Iterable, Mapping

from framework_controller.api.resources import Amounts
from framework_controller.scheduler import packing
from framework_controller.scheduler.filters import health, node_affinity, taints, volumes
from framework_controller.scheduler.gang import Role
from framework_controller.scheduler.node import Node
from framework_controller.scheduler.shapes import Constraints


def _whole_cluster(roles: tuple[Role, ...], nodes: Mapping[str, Node]) -> Iterable[Collection[str]]:
    return [nodes]


# 1. Which sets of nodes to try, in order. A gang goes into the first that holds all of its pods.
DOMAINS: Callable[[tuple[Role, ...], Mapping[str, Node]], Iterable[Collection[str]]] = _whole_cluster

# 2. Whether a node will do. The answer is kept until the node changes.
FILTERS: tuple[Callable[[Constraints, Node], bool], ...] = (
    node_affinity.allows,
    taints.allows,
    volumes.allows,
    health.allows,
)

# 3. Which node is best: the one with the highest sum of these, and among equals the first by PACKING.
SCORES: tuple[Callable[[Constraints, Node], int], ...] = (
    node_affinity.score,
    taints.score,
    health.score,
)
PACKING: Callable[[Amounts], tuple[int, ...]] = packing.fullest
