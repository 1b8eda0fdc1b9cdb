"""A node's taints against a pod's tolerations."""

from framework_controller.api.capacity import Toleration
from framework_controller.api.core import Taint
from framework_controller.scheduler.node import Node
from framework_controller.scheduler.shapes import Constraints

_OUTWEIGHS_ALL_PREFERENCES = 100_000


def allows(pod: Constraints, node: Node) -> bool:
    return not node.taints or not barring(pod, node)


def score(pod: Constraints, node: Node) -> int:
    return -_OUTWEIGHS_ALL_PREFERENCES * len(_not_tolerated(pod, node, "PreferNoSchedule")) if node.taints else 0


def barring(pod: Constraints, node: Node) -> list[Taint]:
    """A pod that names its node passes no scheduler, and a kubelet minds only NoExecute."""
    return _not_tolerated(pod, node, "NoExecute", *() if pod.node_name else ("NoSchedule",))


def _not_tolerated(pod: Constraints, node: Node, *effects: str) -> list[Taint]:
    return [
        taint
        for taint in node.taints
        if taint.effect in effects and not any(_tolerates(each, taint) for each in pod.tolerations)
    ]


def _tolerates(toleration: Toleration, taint: Taint) -> bool:
    is_meant = toleration.effect in ("", taint.effect) and toleration.key in ("", taint.key)
    return is_meant and (toleration.operator == "Exists" or toleration.value == taint.value)
