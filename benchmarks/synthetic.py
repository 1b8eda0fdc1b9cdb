"""A cluster and gangs that exist only as the inputs of `decide`."""

import dataclasses

from framework_controller.api import resources
from framework_controller.api.capacity import BoundPod, Identity
from framework_controller.api.status import Assignment
from framework_controller.scheduler import shapes, templates
from framework_controller.scheduler.capacity import Capacity
from framework_controller.scheduler.gang import Gang, GangState, Role
from framework_controller.scheduler.node import Node

NODE_GPUS = 8
ALLOCATABLE = {"nvidia.com/gpu": NODE_GPUS, "cpu": 96, "memory": "1000Gi", "pods": 110}


def cluster(nodes: int, capacity: Capacity | None = None) -> Capacity:
    capacity = capacity or Capacity()
    for number in range(nodes):
        capacity.index.set(name := f"node{number:04}", node(name, {"pool": f"pool{number % 4}"}))
    return capacity


def node(name: str, labels: dict[str, str]) -> Node:
    return Node(name, resources.counted_node(ALLOCATABLE), labels)


def role(gpus: int, pods: int, selector: dict[str, str] | None = None, within: str = "", **requests: str) -> Role:
    container = {"resources": {"limits": {"nvidia.com/gpu": gpus, **requests}}}
    template = {"spec": {"containers": [container], "nodeSelector": selector}}
    name = f"of{gpus}"
    return Role(name, shapes.shape_of(templates.read("", "job", name, template), shapes.Surroundings(), within), pods)


def start(gang: Gang, nodes: Assignment, capacity: Capacity, now: float) -> tuple[Gang, list[str]]:
    """Binds its pods. Returns it as it runs, and their UIDs."""
    uids: list[str] = []
    for each in gang.roles:
        for node in (node for node, count in nodes[each.name].items() for _ in range(count)):
            uids.append(f"{gang.id}-{len(uids)}")
            pod = BoundPod(
                metadata=Identity(name=""),
                node=node,
                requests=each.shape.requests,
                framework="",
                framework_uid=gang.id.removeprefix("/"),
                role=each.name,
                began=now,
                is_deleting=False,
            )
            capacity.set_pod(uids[-1], pod, now)
    return dataclasses.replace(
        gang, state=GangState.RUNNING, nodes=nodes, reserved={}, ends_at=now + gang.run_sec
    ), uids
