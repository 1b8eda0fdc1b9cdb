"""A node's name and labels against a pod's `nodeName`, `nodeSelector` and node affinity."""

from framework_controller.scheduler.node import Node
from framework_controller.scheduler.shapes import Constraints


def allows(pod: Constraints, node: Node) -> bool:
    return (
        pod.node_name in ("", node.name)
        and dict(pod.selector).items() <= node.labels.items()
        and (pod.required is None or pod.required.matches(node.name, node.labels))
    )


def score(pod: Constraints, node: Node) -> int:
    if not pod.preferred:
        return 0
    return sum(each.weight for each in pod.preferred if each.preference.matches(node.name, node.labels))
