"""What the cluster has, and who uses it. A pod's event costs the same however many pods there are."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from framework_controller.api.capacity import BoundPod, ResourceQuota
from framework_controller.api.classes import Classes
from framework_controller.api.resources import GPUS, Amounts
from framework_controller.api.status import Assignment
from framework_controller.scheduler.gang import add
from framework_controller.scheduler.nodes import NodeIndex

# A pod outside the queue that has run for this long may be a notebook or a server. No GPU is kept idle for its end.
SETTLED_AFTER_SEC = 300


@dataclass(slots=True)
class Holding:
    """The bound pods of one Framework."""

    pods: Assignment = field(default_factory=dict)
    amounts: dict[str, Amounts] = field(default_factory=dict)  # by node
    classes: Counter[tuple[bool, int]] = field(default_factory=Counter)  # pods, by having no GPU and by priority


class Capacity:
    def __init__(self, weights: Mapping[str, float] | None = None) -> None:
        self.weights = weights or {}  # by queue
        self.can_grow = False  # there is an autoscaler
        self.index = NodeIndex()
        self.used: dict[str, Amounts] = {}  # by node
        self.holdings: dict[str, Holding] = {}  # by owner
        self.quotas: dict[str, ResourceQuota] = {}  # by namespace and name
        self.classes = Classes()
        self.pods: dict[str, BoundPod] = {}  # by UID
        self.passing: dict[str, dict[str, BoundPod]] = {}  # by owner and UID: those that may not have settled

    def set_pod(self, uid: str, pod: BoundPod | None, now: float) -> bool:
        """Returns whether that changes anything for the queue."""
        old, new = self.pods.pop(uid, None), pod if pod and pod.node else None
        if old:
            self._count(old, -1)
            self._forget_passing(uid, old)
        if new:
            self.pods[uid] = new
            self._count(new, 1)
            if is_passing(new, now):
                self.passing.setdefault(owner_of(new), {})[uid] = new
        return _essentials(old) != _essentials(new)

    def forget_settled(self, owner: str, now: float) -> None:
        for uid, pod in list(self.passing.get(owner, {}).items()):
            if not is_passing(pod, now):
                self._forget_passing(uid, pod)

    def _forget_passing(self, uid: str, pod: BoundPod) -> None:
        pods = self.passing.get(owner_of(pod))
        if pods and pods.pop(uid, None) and not pods:
            del self.passing[owner_of(pod)]

    def _count(self, pod: BoundPod, sign: int) -> None:
        _tally(self.used, pod, sign)
        if owner := owner_of(pod):
            holding = self.holdings.setdefault(owner, Holding())
            _tally(holding.amounts, pod, sign)
            counts = holding.pods.setdefault(pod.role, {})
            counts[pod.node] = counts.get(pod.node, 0) + sign
            if not counts[pod.node]:
                del counts[pod.node]
            if pod.priority is not None:
                holding.classes[not pod.requests[GPUS], pod.priority] += sign
            if not holding.amounts:
                del self.holdings[owner]


def owner(namespace: str, framework_uid: str) -> str:
    """With the namespace, since anybody can annotate a pod."""
    return f"{namespace}/{framework_uid}"


def owner_of(pod: BoundPod) -> str:
    return owner(pod.metadata.namespace, pod.framework_uid) if pod.framework_uid else ""


def is_passing(pod: BoundPod, now: float) -> bool:
    return pod.is_deleting or now < pod.began + SETTLED_AFTER_SEC


def _tally(by_node: dict[str, Amounts], pod: BoundPod, sign: int) -> None:
    amounts = by_node.setdefault(pod.node, {})
    add(amounts, pod.requests, sign)
    if not amounts["pods"]:
        del by_node[pod.node]


def _essentials(pod: BoundPod | None) -> object:
    return pod and (pod.node, pod.requests, pod.framework_uid, pod.role, pod.is_deleting)
