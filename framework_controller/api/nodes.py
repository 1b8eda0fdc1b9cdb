"""What the controller knows of the nodes. Without the permission to watch them, that is nothing."""

from collections.abc import Sequence
from typing import NamedTuple

from framework_controller.api import names, signals
from framework_controller.api.core import Node, Pod
from framework_controller.api.network import Place
from framework_controller.api.node_record import Standing
from framework_controller.api.signals import Action, Alarm, Signal


class NodeHealth(NamedTuple):
    has_kubelet: bool
    trouble: str = ""  # continues "the node NAME ..."
    alarm: Alarm | None = None
    standing: Standing = Standing.SOUND
    cleared_at: float = 0  # by an admin
    is_cordoned: bool = False
    place: Place = ()

    @property
    def is_closed(self) -> bool:
        """It answers, but the queue places nothing there."""
        return self.alarm is not None or self.standing is Standing.AVOIDED

    @property
    def state(self) -> str:
        return "NotReady" if self.trouble else "Unhealthy" if self.alarm else self.standing.value


STATES = ("NotReady", "Unhealthy", *(each.value for each in Standing))


class Nodes(dict[str, NodeHealth]):
    """By name. It keeps the closed ones at hand, since every new pod asks for them."""

    def __init__(self) -> None:
        super().__init__()
        self.closed: set[str] = set()
        self.has_places = False

    def __setitem__(self, name: str, node: NodeHealth) -> None:
        super().__setitem__(name, node)
        self.has_places |= bool(node.place)
        (self.closed.add if node.is_closed and not node.trouble else self.closed.discard)(name)


DELETED = "has been deleted"
CORDON = Alarm("is cordoned", Action.MOVE)  # only for a job that can save, since it loses nothing by leaving early


def health(node: Node, known: Sequence[Signal] = signals.KNOWN) -> NodeHealth:
    ready = next((each for each in node.status.conditions if each.type == "Ready"), None)
    trouble = ""
    if ready and ready.status != "True":
        trouble = "has stopped answering" if ready.status == "Unknown" else f"is not ready ({ready.message})"
    has_kubelet = bool(node.status.node_info.kubelet_version)
    return NodeHealth(
        has_kubelet, trouble.removesuffix(" ()"), signals.alarm_of(node, known), is_cordoned=node.spec.unschedulable
    )


def alarm_for(pod: Pod, nodes: Nodes) -> Alarm | None:
    """What asks a pod to leave its node."""
    if (known := nodes.get(pod.spec.node_name)) and known.alarm and known.alarm.action is not Action.AVOID:
        return known.alarm
    for container in pod.status.container_statuses:
        for devices in container.allocated_resources_status:
            if any(each.health == "Unhealthy" for each in devices.resources):
                return Alarm(f"has an unhealthy {devices.name}, as its kubelet says", Action.MOVE)
    return CORDON if known and known.is_cordoned and names.SAVES_ANNOTATION in pod.metadata.annotations else None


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
