"""Keep the queue's picture of the cluster in step with the watches, and find out whether there is an autoscaler."""

import asyncio
import contextlib
from collections.abc import Callable, Mapping
from functools import partial
from itertools import product
from typing import Any

import msgspec
import structlog

from framework_controller import times
from framework_controller.api import kueue, names
from framework_controller.api.capacity import (
    BOUND_PODS,
    NOMINATED_PODS,
    BoundPod,
    DisruptionBudget,
    LimitRange,
    PersistentVolume,
    PriorityClass,
    ResourceQuota,
    RuntimeClass,
    decode_bound_pod,
)
from framework_controller.api.core import Node, Pod
from framework_controller.api.resources import GPUS
from framework_controller.api.spec import GangProvider
from framework_controller.controller.cache import Cache, ChildSink, Key
from framework_controller.controller.nodes import NodeSink
from framework_controller.kube.connection import Api
from framework_controller.kube.errors import ApiError
from framework_controller.kube.informer import Informer
from framework_controller.kube.store import Store
from framework_controller.reconcile.model.children import Kind
from framework_controller.scheduler.board import GangBoard
from framework_controller.scheduler.capacity import owner
from framework_controller.scheduler.node import usable

# Only in places where no job's author may write.
_SIGNS_OF_AN_AUTOSCALER = ("/api/v1/namespaces/kube-system/configmaps/cluster-autoscaler-status", "/apis/karpenter.sh")

log = structlog.get_logger()


class CapacityWatch:
    """All of it is optional. A controller that is installed for some namespaces only may watch none of it."""

    def __init__(self, api: Api, cache: Cache, clock: Callable[[], float], is_wanted: bool) -> None:
        self._api, self._cache, self._board, self._is_wanted = api, cache, cache.gangs, is_wanted
        self._nodes = _NodeSink(cache, self.review)
        decode_node = msgspec.json.Decoder(Node).decode
        pods, self._nominated = (_PodSink(cache, clock, are_bound) for are_bound in (True, False))
        self._needed: list[Informer[Any]] = [
            Informer(api, "/api/v1/nodes", {}, decode_node, self._nodes, optional=True, on_access=self.review),
            Informer(api, "/api/v1/pods", BOUND_PODS, decode_bound_pod, pods, optional=True, on_access=self.review),
        ]

    def informers(self, scopes: list[str | None]) -> list[Informer[Any]]:
        capacity, classes = self._board.capacity, self._board.capacity.classes
        found = self._needed[: None if self._is_wanted else 1]  # the nodes' health is of use in any case
        for path, shape, items in (
            ("scheduling.k8s.io/v1/priorityclasses", PriorityClass, classes.priority),
            ("node.k8s.io/v1/runtimeclasses", RuntimeClass, classes.runtime),
            (f"{kueue.API_VERSION}/workloadpriorityclasses", PriorityClass, classes.workload_priority),
            (f"{kueue.API_VERSION}/resourceflavors", kueue.ResourceFlavor, classes.flavors),
        ):
            found.append(self._informer(f"/apis/{path}", shape, Store(items, None, self._classes_changed)))
        if not self._is_wanted:
            return found
        found.append(
            Informer(self._api, "/api/v1/pods", NOMINATED_PODS, decode_bound_pod, self._nominated, optional=True)
        )
        found.append(self._informer("/api/v1/persistentvolumes", PersistentVolume, _VolumeSink(self._board)))
        # A budget only chooses among victims, so a change of it calls for no new decision.
        namespaced: list[tuple[str, str, type[Any], dict[str, Any], Callable[[], None]]] = [
            ("api/v1", "resourcequotas", ResourceQuota, capacity.quotas, self._board.room_changed),
            ("api/v1", "limitranges", LimitRange, capacity.limit_ranges, partial(self.review, is_due=True)),
            ("apis/policy/v1", "poddisruptionbudgets", DisruptionBudget, capacity.budgets, lambda: None),
        ]
        for scope, (group, resource, kind, kept, on_change) in product(scopes, namespaced):
            path = f"/{group}/namespaces/{scope}/{resource}" if scope else f"/{group}/{resource}"
            found.append(self._informer(path, kind, Store(kept, scope, on_change)))
        return found

    def review(self, is_due: bool = False) -> None:
        """A cluster that has no node at all gives nothing to estimate by."""
        has_nodes = bool(self._nodes.names) or self._board.capacity.can_grow
        self._board.rebuild(self._is_wanted and has_nodes and all(each.has_access for each in self._needed), is_due)

    def set_autoscaler(self, is_there: bool) -> None:
        if is_there != self._board.capacity.can_grow:
            log.info("the queue counts on an autoscaler" if is_there else "the queue no longer counts on an autoscaler")
            self._board.capacity.can_grow = is_there
            self.review()

    async def look_for_autoscaler(self) -> None:
        with contextlib.suppress(ApiError):  # no answer is no news
            signs = [await self._read(path) for path in _SIGNS_OF_AN_AUTOSCALER]
            self.set_autoscaler(any(signs))

    async def keep_looking_for_autoscaler(self) -> None:
        while True:
            await asyncio.sleep(times.AUTOSCALER_CHECK_SEC)
            await self.look_for_autoscaler()

    async def _read(self, path: str) -> Any:
        """Nothing, if it is not there or is forbidden."""
        try:
            return msgspec.json.decode(await self._api.request("GET", path))
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            return {}

    def _classes_changed(self) -> None:
        self.review(is_due=True)
        for key, entry in self._cache.entries.items():
            if entry.framework and (gang := entry.framework.spec.gang) and gang.provider is GangProvider.KUEUE:
                self._cache.wake(key)

    def _informer(self, path: str, shape: type[Any], store: Any) -> Informer[Any]:
        return Informer(self._api, path, {}, msgspec.json.Decoder(shape).decode, store, optional=True)


class _NodeSink(NodeSink):
    def __init__(self, cache: Cache, on_change: Callable[[], None]) -> None:
        super().__init__(cache)
        self.names: set[str] = set()
        self._index, self._on_change = cache.gangs.capacity.index, on_change

    def changed(self, item: Node) -> None:
        super().changed(item)
        is_new = item.metadata.name not in self.names
        self.names.add(item.metadata.name)
        if self._index.set(item.metadata.name, usable(item)) or is_new:
            self._on_change()

    def deleted(self, item: Node, document: bytes) -> None:
        super().deleted(item, document)
        self.names.discard(item.metadata.name)
        self._index.set(item.metadata.name, None)
        self._on_change()

    def listed(self, items: list[Node], version: int) -> None:
        super().listed(items, version)
        nodes = {item.metadata.name: usable(item) for item in items}
        for name in sorted(self.names | nodes.keys()):
            self._index.set(name, nodes.get(name))
        self.names = set(nodes)
        self._on_change()


class _VolumeSink:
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


class _PodSink:
    """One watch brings the pods that are bound, and another those that are only nominated. The first knows better."""

    def __init__(self, cache: Cache, clock: Callable[[], float], are_bound: bool) -> None:
        self._board, self._capacity, self._clock, self._are_bound = cache.gangs, cache.gangs.capacity, clock, are_bound

    def changed(self, item: BoundPod) -> None:
        self._set(item, is_gone=not self._is_mine(item))

    def deleted(self, item: BoundPod, document: bytes) -> None:
        self._set(item, is_gone=True)

    def listed(self, items: list[BoundPod], version: int) -> None:
        if self._are_bound:
            self._capacity.listed_at = self._clock()
        for uid in self._capacity.pods.keys() - {item.metadata.uid for item in items}:
            self._set(self._capacity.pods[uid], is_gone=True)
        for item in items:
            self.changed(item)

    def _is_mine(self, pod: BoundPod) -> bool:
        return bool(pod.node if self._are_bound else pod.nominated_node)

    def _set(self, pod: BoundPod, is_gone: bool) -> None:
        known = self._capacity.pods.get(pod.metadata.uid)
        if known and not self._is_mine(known) and (is_gone or not self._are_bound):
            return
        if self._capacity.set_pod(pod.metadata.uid, None if is_gone else pod, self._clock()):
            # In a large cluster such pods come and go all the time, and are seldom what a gang waits for.
            self._board.room_changed(is_minor=not (pod.framework_uid or pod.requests[GPUS]))


class OwnPodSink(ChildSink[Pod]):
    """A quota counts pods that have no node yet. The queue hears of ours here, which spares it a second watch."""

    def __init__(self, cache: Cache, namespace: str | None) -> None:
        super().__init__(cache, namespace, Kind.POD)
        self._board, self._prefix = cache.gangs, owner(namespace, "") if namespace else ""

    def changed(self, item: Pod) -> None:
        super().changed(item)
        self._note(item)

    def deleted(self, item: Pod, document: bytes) -> None:
        super().deleted(item, document)
        self._set_pending(item.metadata.uid, None)

    def listed(self, items: list[Pod], version: int) -> None:
        super().listed(items, version)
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
