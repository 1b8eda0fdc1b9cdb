"""Send each pod to the node that the queue has chosen for it. Left alone, the scheduler would spread them.

A preference can lose against the scheduler's other scores. So a first try is pinned: it allows no other node.
"""

from collections import Counter

from framework_controller.api import resources
from framework_controller.api.nodes import Nodes
from framework_controller.api.spec import FrameworkSpec, TaskRole
from framework_controller.api.status import Assignment, GangPhase, GangStatus, RoleStatus, State
from framework_controller.pods import affinity
from framework_controller.pods.template import BadTemplate, Json, containers, objects


def can_pin(spec: FrameworkSpec) -> bool:
    """Not if a template shows that something which the queue does not count has a say."""
    scheduler = spec.gang.scheduler_name if spec.gang else None
    return all(_is_plain(role.task.pod.get("spec"), scheduler) for role in spec.task_roles)


def is_pinned(gang: GangStatus) -> bool:
    return bool(gang.pinned) and gang.phase is GangPhase.PLACING


def steer(spec: Json, node: str, is_required: bool) -> None:
    if spec.get("nodeName"):
        return
    there = {"key": "metadata.name", "operator": "In", "values": [node]}
    (affinity.require if is_required else affinity.prefer)(spec, [there])


def takes_room(role: TaskRole) -> bool:
    return bool(resources.of_pod(role.task.pod) or resources.claims(role.task.pod))


def by_index(role: RoleStatus, spec: TaskRole, nodes: Assignment, known: Nodes) -> dict[int, str]:
    """The places that no task has yet, for the tasks that have none. Neighbouring ranks share a node, or are near."""
    if not (nodes and takes_room(spec)):  # pods that ask for nothing would all fit on one node
        return {}
    tasks = [task for task in role.task_statuses if task.state is not State.COMPLETED and not task.deletion_pending]
    open_places = Counter(nodes.get(role.name, {})) - Counter(task.attempt_status.pod_node_name or "" for task in tasks)
    indexes = (task.index for task in tasks if not task.attempt_status.pod_node_name)
    in_order = sorted(open_places.elements(), key=lambda name: (known[name].place if name in known else (), name))
    return dict(zip(indexes, in_order, strict=False))


def _is_plain(spec: object, scheduler: str | None) -> bool:
    if not isinstance(spec, dict) or (scheduler or spec.get("schedulerName")) not in (None, "", "default-scheduler"):
        return False
    if isinstance(own := spec.get("affinity"), dict) and (own.get("podAffinity") or own.get("podAntiAffinity")):
        return False
    try:
        ports = [port for each, path in containers(spec) if each.get("ports") for port in objects(each, "ports", path)]
    except BadTemplate:
        return False
    has_host_port = any(spec.get("hostNetwork") or port.get("hostPort") for port in ports)
    return not (has_host_port or spec.get("topologySpreadConstraints"))
