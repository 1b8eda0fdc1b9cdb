"""What the controller knows of the nodes. Without the permission to watch them, that is nothing."""

from collections.abc import Mapping
from typing import NamedTuple

from framework_controller.api.core import Node, Pod


class NodeHealth(NamedTuple):
    has_kubelet: bool
    trouble: str = ""  # continues "the node NAME ..."


Nodes = Mapping[str, NodeHealth]

DELETED = "has been deleted"


def health(node: Node) -> NodeHealth:
    ready = next((each for each in node.status.conditions if each.type == "Ready"), None)
    trouble = ""
    if ready and ready.status != "True":
        trouble = "has stopped answering" if ready.status == "Unknown" else f"is not ready ({ready.message})"
    return NodeHealth(bool(node.status.node_info.kubelet_version), trouble.removesuffix(" ()"))


def trouble_of(pod: Pod, nodes: Nodes) -> str:
    """What is wrong with the node of a pod that has not finished. Its status can then no longer be believed."""
    if not pod.spec.node_name or pod.finished:
        return ""
    if known := nodes.get(pod.spec.node_name):
        return known.trouble
    # Only the node controller marks a pod as not ready while its containers are.
    ready = pod.condition("Ready")
    is_marked = ready and ready.status == "False" and ready.reason != "ReadinessGatesNotReady"
    return "is not ready" if is_marked and pod.has_condition("ContainersReady") else ""
