"""Who vouches for whose lease: the terms that go with an agent's orders.

A job's nodes are dealt into groups like cards, so that neighbours, which often fail together, are in different ones.
"""

import zlib
from functools import cached_property
from typing import Any

from framework_controller.agent.protocol import LEASE_PORT
from framework_controller.api import names, wrappable
from framework_controller.api.core import Pod
from framework_controller.api.spec import FrameworkSpec
from framework_controller.api.status import CHILDLESS_STATES, FrameworkStatus, TaskAttempt
from framework_controller.reconcile.model.agents import Report

_GROUP = 8
_HOST_PORTS = 1000  # below LEASE_PORT, for pods that share their node's address


def can_hold(pod: Pod) -> bool:
    """Not if a kubelet would start the command again, or another container does a part of the task's work."""
    is_alone = len(pod.spec.containers) == 1 or names.MAIN_CONTAINER_ANNOTATION in pod.metadata.annotations
    return is_alone and pod.spec.restart_policy == "Never"


class Witnesses:
    def __init__(self, spec: FrameworkSpec, status: FrameworkStatus) -> None:
        self._spec, self._status = spec, status

    def terms(self, pod: Pod, report: Report) -> dict[str, Any] | None:
        uid = pod.metadata.uid
        if report.sent_at is None or uid in self.withheld or not (own := self._members.get(uid)):
            return None
        group = self._groups[own.pod_node_name or ""]
        others = [pods for node, pods in group.items() if node != own.pod_node_name]
        is_witness = group[own.pod_node_name or ""][0] == uid
        return {
            "name": uid,
            "key": self._status.attempt_status.config_map_uid,
            "address": _address(own),
            "renews": report.sent_at,
            "witnesses": {pods[0]: _address(self._members[pods[0]]) for pods in others if can_hold(pod)},
            "gone": [each for each in report.pledge if each not in self._members],
            "wards": [each for pods in others for each in pods if is_witness and each not in self.withheld],
            "withheld": self.withheld,
        }

    @cached_property
    def news(self) -> object:
        """A change of this is sent unasked. While a large job's pods come or go, the terms wait for a heartbeat."""
        is_whole = len(self._members) == len(self._candidates)
        return self.withheld, hash(tuple(self._members)) if is_whole or len(self._candidates) <= _GROUP**2 else None

    @cached_property
    def withheld(self) -> dict[str, int]:
        return {uid: int(own.lease.withheld_time.timestamp()) for uid, own in self._members.items() if own.lease}

    @cached_property
    def _members(self) -> dict[str, TaskAttempt]:
        """A pod never comes back once it has left these."""
        return {own.pod_uid: own for own in self._candidates if own and own.pod_uid and own.pod_ip and own.run_time}

    @cached_property
    def _candidates(self) -> list[TaskAttempt | None]:
        unable = {
            *(role.name for role in self._spec.task_roles if not wrappable.holds_failures(role.task)),
            *(self._status.roles_without_agent or ()),
        }
        tasks = (
            task for role in self._status.attempt_status.roles if role.name not in unable for task in role.task_statuses
        )
        return [None if task.state in CHILDLESS_STATES else task.attempt_status for task in tasks]

    @cached_property
    def _groups(self) -> dict[str, dict[str, list[str]]]:
        """By node, the pods on each node of its group."""
        pods: dict[str, list[str]] = {}
        for uid, own in self._members.items():
            pods.setdefault(own.pod_node_name or "", []).append(uid)
        nodes, count = sorted(pods), -(-len(pods) // _GROUP)
        groups = [{node: pods[node] for node in nodes[first::count]} for first in range(count)]
        return {node: group for group in groups for node in group}


def _address(own: TaskAttempt) -> tuple[str | None, int]:
    is_shared = own.pod_ip == own.pod_host_ip
    return own.pod_ip, LEASE_PORT - is_shared * (zlib.crc32(f"{own.pod_uid}".encode()) % _HOST_PORTS)
