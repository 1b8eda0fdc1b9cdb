"""What the watches of nodes, volumes and pods change in the queue's picture of the cluster."""

from collections.abc import Callable, Mapping

from framework_controller.api import names
from framework_controller.api.capacity import (
    BoundPod,
    PersistentVolume,
)
from framework_controller.api.core import Pod
from framework_controller.api.resources import GPUS
from framework_controller.controller.cache import Cache, ChildSink, Key
from framework_controller.controller.leftover_claims import LeftoverClaims
from framework_controller.controller.usage.recorder import UsageRecorder
from framework_controller.devices import demands
from framework_controller.reconcile.model.children import Kind
from framework_controller.scheduler.board import GangBoard
from framework_controller.scheduler.capacity import owner


class VolumeSink:
    """It keeps only those that are bound, and that some nodes cannot reach."""

    def __init__(self, board: GangBoard[Key]) -> None:
        self._board, self._volumes = board, board.capacity.volumes
        self._claims: dict[str, tuple[str, str]] = {}  # by the volume's name

    def changed(self, item: PersistentVolume) -> None:
        self._set({item.metadata.name: item})

    def deleted(self, item: PersistentVolume, document: bytes) -> None:
        self._set({item.metadata.name: None})

    def listed(self, items: list[PersistentVolume], version: int) -> None:
        self._set(dict.fromkeys(self._claims) | {item.metadata.name: item for item in items})

    def _set(self, volumes: Mapping[str, PersistentVolume | None]) -> None:
        before = {claim: self._volumes.pop(claim, None) for name in volumes if (claim := self._claims.pop(name, None))}
        for name, volume in volumes.items():
            if binding := volume and volume.binding:
                claim, nodes = binding
                before.setdefault(claim, self._volumes.get(claim))
                self._claims[name], self._volumes[claim] = claim, nodes
        for namespace in {claim[0] for claim, old in before.items() if old != self._volumes.get(claim)}:
            self._board.namespace_changed(namespace)


class AnyPodSink:
    """One watch brings the pods that are bound, and another those that are only nominated. The first knows better."""

    def __init__(self, cache: Cache, clock: Callable[[], float], leftovers: LeftoverClaims, are_bound: bool) -> None:
        self._leftovers = leftovers
        self._board, self._capacity, self._clock, self._are_bound = cache.gangs, cache.gangs.capacity, clock, are_bound

    def changed(self, item: BoundPod) -> None:
        self._set(demands.counted(self._capacity.inventory, item), is_gone=not self._is_mine(item))

    def deleted(self, item: BoundPod, document: bytes) -> None:
        self._set(item, is_gone=True)

    def listed(self, items: list[BoundPod], version: int) -> None:
        if self._are_bound:
            self._capacity.listed_at = self._clock()
        for uid in self._capacity.pods.keys() - {item.metadata.uid for item in items}:
            self._set(self._capacity.pods[uid], is_gone=True)
        for item in items:
            self.changed(item)
        self._leftovers.count_all()

    def _is_mine(self, pod: BoundPod) -> bool:
        return bool(pod.node if self._are_bound else pod.nominated_node)

    def _set(self, pod: BoundPod, is_gone: bool) -> None:
        known = self._capacity.pods.get(pod.metadata.uid)
        if known and not self._is_mine(known) and (is_gone or not self._are_bound):
            return
        if self._capacity.set_pod(pod.metadata.uid, None if is_gone else pod, self._clock()):
            # In a large cluster such pods come and go all the time, and are seldom what a gang waits for.
            self._board.room_changed(is_minor=not (pod.framework_uid or pod.requests[GPUS]))
            self._leftovers.pod_changed(pod.metadata.uid)


class OwnPodSink(ChildSink[Pod]):
    """A quota counts pods that have no node yet. The queue hears of ours here, which spares it a second watch.

    So does the record of usage.
    """

    def __init__(self, cache: Cache, namespace: str | None, usage: UsageRecorder) -> None:
        super().__init__(cache, namespace, Kind.POD)
        self._usage = usage
        self._board, self._prefix = cache.gangs, owner(namespace, "") if namespace else ""

    def changed(self, item: Pod) -> None:
        super().changed(item)
        self._usage.pod_changed(item)
        self._note(item)

    def deleted(self, item: Pod, document: bytes) -> None:
        super().deleted(item, document)
        self._usage.pod_deleted(item)
        self._set_pending(item.metadata.uid, None)

    def listed(self, items: list[Pod], version: int) -> None:
        super().listed(items, version)
        self._usage.pods_listed(self._namespace, items)
        for uid, (job, _) in list(self._board.capacity.pending_pods.items()):
            if job.startswith(self._prefix):
                self._set_pending(uid, None)
        for item in items:
            self._note(item)

    def _note(self, pod: Pod) -> None:
        notes = pod.metadata.annotations
        task = owner(pod.metadata.namespace, notes.get(names.FRAMEWORK_UID, "")), notes.get(names.TASKROLE_NAME, "")
        self._set_pending(pod.metadata.uid, None if pod.spec.node_name or pod.finished else task)

    def _set_pending(self, uid: str, task: tuple[str, str] | None) -> None:
        if self._board.capacity.set_pending(uid, task):
            self._board.room_changed()
