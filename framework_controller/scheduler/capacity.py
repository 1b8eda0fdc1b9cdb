"""What the cluster has, and who uses it. A pod's event costs the same however many pods there are."""

from collections import Counter
from collections.abc import Iterable, Set
from dataclasses import dataclass, field
from typing import TypeVar

import msgspec

from framework_controller import times
from framework_controller.api.capacity import BoundPod, DisruptionBudget, LimitRange, ResourceQuota
from framework_controller.api.classes import Classes
from framework_controller.api.conflicts import Repulsion
from framework_controller.api.resources import GPUS, Amounts
from framework_controller.api.selectors import NodeSelector
from framework_controller.api.status import Assignment
from framework_controller.api.teams import Sharing
from framework_controller.devices.inventory import Inventory
from framework_controller.scheduler.gang import Gang
from framework_controller.scheduler.nodes import NodeIndex
from framework_controller.scheduler.placement import Placement
from framework_controller.scheduler.repulsions import Repulsions
from framework_controller.scheduler.shares import History

Key = TypeVar("Key")

_decode_labels = msgspec.json.Decoder(dict[str, str]).decode


@dataclass(slots=True)
class Holding:
    """The bound pods of one Framework."""

    pods: Assignment = field(default_factory=dict)
    amounts: dict[str, Amounts] = field(default_factory=dict)  # by node
    classes: Counter[tuple[bool, int]] = field(default_factory=Counter)  # pods, by having no GPU and by priority
    settled: Placement | None = None  # what `account` made of them, if that serves until they or their gang change


class Capacity:
    def __init__(
        self,
        sharing: Sharing | None = None,
        min_run_sec: int = 0,
        topology_patience_sec: int = 0,
        accelerators: Iterable[str] = (),
    ) -> None:
        self.sharing = sharing or Sharing()
        self.history = History(self.sharing.half_life_sec)
        self.min_run_sec, self.topology_patience_sec = min_run_sec, topology_patience_sec
        self.inventory = Inventory(accelerators)
        self.can_grow = False  # there is an autoscaler
        self.index = NodeIndex()
        self.classes = Classes()
        self.quotas: dict[str, dict[str, ResourceQuota]] = {}  # these three by namespace, and then by name
        self.limit_ranges: dict[str, dict[str, LimitRange]] = {}
        self.budgets: dict[str, dict[str, DisruptionBudget]] = {}
        self.volumes: dict[tuple[str, str], NodeSelector] = {}  # by the namespace and the name of their claim

        self.pods: dict[str, BoundPod] = {}  # by UID
        self.used: dict[str, Amounts] = {}  # by node
        self.used_by_others: dict[str, Amounts] = {}  # the part of that which is no Framework's
        self.holdings: dict[str, Holding] = {}  # by owner
        self.pending: Counter[tuple[str, str]] = Counter()  # pods without a node, by owner and role
        self.pending_pods: dict[str, tuple[str, str]] = {}  # the same, by UID
        self.passing: dict[str, dict[str, BoundPod]] = {}  # by owner and UID: those that may not have settled
        self.listed_at = 0.0  # of pods that went before then, it is not known when they did
        self._losses: dict[str, float] = {}  # by owner, the oldest first

        self.of_pods, self.of_gangs = Repulsions(), Repulsions()
        self.marked_gangs: dict[str, tuple[Gang, Gang]] = {}  # for `Snapshot.of`, until a term comes or goes
        self.guaranteed_gangs: dict[str, tuple[Gang, Gang]] = {}  # the same, for those within a guarantee

    def set_pod(self, uid: str, pod: BoundPod | None, now: float) -> bool:
        """Returns whether that changes anything for the queue."""
        old, new = self.pods.pop(uid, None), pod if pod and _node_of(pod) else None
        if new:
            self.pods[uid] = new
        if old:
            self._forget_passing(uid, old)
            if not new and old.framework_uid:
                self._note_loss(owner_of(old), now)
        if new and is_passing(new, now):
            self.passing.setdefault(owner_of(new), {})[uid] = new
        if _essentials(old) == _essentials(new):
            return False
        for each, sign in ((new, 1), (old, -1)):
            if each:
                self._count(each, sign)
        return True

    def set_pending(self, uid: str, task: tuple[str, str] | None) -> bool:
        """For a Framework's pod: its owner and role while it has no node. Returns whether a quota counts the change."""
        old = self.pending_pods.pop(uid, None)
        if task:
            self.pending_pods[uid] = task
            _tally(self.pending, task, 1)
        if old:
            _tally(self.pending, old, -1)
        changed = old != task and (task or old)
        return bool(changed and changed[0].partition("/")[0] in self.quotas)

    def gpus(self) -> dict[str, int]:
        """Of the nodes that take pods. Another thread may ask."""
        counts = {"used": 0, "idle": 0}
        for node in list(self.index.nodes.values()):
            if not node.is_cordoned:
                present = node.allocatable.get(GPUS, 0)
                used = min(self.used.get(node.name, {}).get(GPUS, 0), present)
                counts["used"] += used
                counts["idle"] += present - used
        return counts

    def lost_pod_at(self, owner: str) -> float:
        return self._losses.get(owner, self.listed_at)

    def usage_of(self, pod: BoundPod) -> dict[str, Amounts]:
        marks = list(pod.marks)
        if self.of_gangs.holders:
            marks += (each.targets_mark for each in self.of_gangs.against(pod.metadata.namespace, _labels(pod)))
        return {_node_of(pod): pod.requests | dict.fromkeys(marks, 1) if marks else pod.requests}

    def mark_targets_of(self, terms: Set[Repulsion]) -> None:
        """From now on, the pods that these terms of gangs repel leave a mark, and no others."""
        if not (changed := terms ^ self.of_gangs.holders.keys()):
            return
        news = Repulsions()
        for term in changed:
            news.count(term, 1)
        namespaces = {pod.metadata.namespace for pod in self.pods.values()}
        reached = {each for each in namespaces if any(term.reaches(each) for term in changed)}
        pods = (pod for pod in self.pods.values() if pod.metadata.namespace in reached)
        targets = [pod for pod in pods if news.against(pod.metadata.namespace, _labels(pod))]
        for pod in targets:
            self._count(pod, -1)
        for term in changed:
            self.of_gangs.count(term, 1 if term in terms else -1)
        for pod in targets:
            self._count(pod, 1)
        self.marked_gangs.clear()

    def forget_settled(self, owner: str, now: float) -> None:
        for uid, pod in list(self.passing.get(owner, {}).items()):
            if not is_passing(pod, now):
                self._forget_passing(uid, pod)

    def _note_loss(self, owner: str, now: float) -> None:
        self._losses.pop(owner, None)
        self._losses[owner] = now
        while self._losses[oldest := next(iter(self._losses))] < now - times.END_OF_JOB_SEC:
            del self._losses[oldest]

    def _forget_passing(self, uid: str, pod: BoundPod) -> None:
        pods = self.passing.get(owner_of(pod))
        if pods and pods.pop(uid, None) and not pods:
            del self.passing[owner_of(pod)]

    def _count(self, pod: BoundPod, sign: int) -> None:
        owner, node = owner_of(pod), _node_of(pod)
        for term in pod.repulsions:
            if self.of_pods.count(term, sign):
                self.marked_gangs.clear()
        usage = self.usage_of(pod)[node]
        _use(self.used, node, usage, sign)
        if not owner:
            _use(self.used_by_others, node, usage, sign)
        else:
            holding = self.holdings.setdefault(owner, Holding())
            holding.settled = None
            _use(holding.amounts, node, usage, sign)
            _tally(holding.pods.setdefault(pod.role, {}), node, sign)
            if pod.priority is not None:
                _tally(holding.classes, (not pod.requests[GPUS], pod.priority), sign)
            if not holding.amounts:
                del self.holdings[owner]


def owner(namespace: str, framework_uid: str) -> str:
    """With the namespace, since anybody can annotate a pod."""
    return f"{namespace}/{framework_uid}"


def owner_of(pod: BoundPod) -> str:
    return owner(pod.metadata.namespace, pod.framework_uid) if pod.framework_uid else ""


def is_passing(pod: BoundPod, now: float) -> bool:
    return pod.is_deleting or now < pod.began + times.SETTLED_POD_SEC


def _node_of(pod: BoundPod) -> str:
    return pod.node or pod.nominated_node


def _labels(pod: BoundPod) -> dict[str, str]:
    return _decode_labels(pod.labels)


def _tally(counts: dict[Key, int], key: Key, amount: int) -> None:
    counts[key] = counts.get(key, 0) + amount
    if not counts[key]:
        del counts[key]


def _use(by_node: dict[str, Amounts], node: str, usage: Amounts, sign: int) -> None:
    amounts = by_node.setdefault(node, {})
    for name, amount in usage.items():
        _tally(amounts, name, sign * amount)
    if not amounts:
        del by_node[node]


def _essentials(pod: BoundPod | None) -> object:
    return pod and (_node_of(pod), pod.requests, pod.framework_uid, pod.role, pod.is_deleting, pod.labels)
