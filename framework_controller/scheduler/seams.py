"""The three places at which the choice of nodes can be extended. `order.py` is the same for the order of gangs."""

from collections.abc import Callable

from framework_controller.api.resources import Amounts
from framework_controller.scheduler import packing, topology
from framework_controller.scheduler.filters import health, node_affinity, taints, volumes
from framework_controller.scheduler.node import Node
from framework_controller.scheduler.shapes import Constraints

# 1. Which sets of nodes to try, in order. A gang's confined roles go into the first that holds all of their pods.
DOMAINS = topology.domains

# 2. Whether a node will do. The answer is kept until the node changes.
FILTERS: tuple[Callable[[Constraints, Node], bool], ...] = (
    node_affinity.allows,
    taints.allows,
    volumes.allows,
    health.allows,
    topology.allows,
)

# 3. Which node is best: by the highest sum of these, then by nearness to the gang's others, and then by PACKING.
SCORES: tuple[Callable[[Constraints, Node], int], ...] = (
    node_affinity.score,
    taints.score,
    health.score,
)
PACKING: Callable[[Amounts], tuple[int, ...]] = packing.fullest
