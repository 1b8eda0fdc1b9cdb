"""Keep the queue's picture of the cluster in step with the watches, and find out whether there is an autoscaler."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Any

import msgspec
import structlog

from framework_controller.api import kueue
from framework_controller.api.capacity import (
    BOUND_PODS,
    BoundPod,
    PriorityClass,
    ResourceQuota,
    RuntimeClass,
    decode_bound_pod,
)
from framework_controller.api.core import Node
from framework_controller.api.resources import GPUS
from framework_controller.api.spec import GangProvider
from framework_controller.controller.cache import Cache
from framework_controller.controller.nodes import NodeSink
from framework_controller.kube.connection import Api
from framework_controller.kube.errors import ApiError
from framework_controller.kube.informer import Informer
from framework_controller.kube.store import Store
from framework_controller.scheduler.node import usable

_LOOK_FOR_AUTOSCALER_SEC = 60
# Only in places where no job's author may write.
_SIGNS_OF_AN_AUTOSCALER = ("/api/v1/namespaces/kube-system/configmaps/cluster-autoscaler-status", "/apis/karpenter.sh")

log = structlog.get_logger()


class CapacityWatch:
    """All of it is optional. A controller that is installed for some namespaces only may watch none of it."""

    def __init__(self, api: Api, cache: Cache, clock: Callable[[], float], is_wanted: bool) -> None:
        self._api, self._cache, self._board, self._is_wanted = api, cache, cache.gangs, is_wanted
        self._nodes = _NodeSink(cache, self.review)
        decode_node = msgspec.json.Decoder(Node).decode
        pods = _PodSink(cache, clock)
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
        for scope in scopes if self._is_wanted else ():
            path = f"/api/v1/namespaces/{scope}/resourcequotas" if scope else "/api/v1/resourcequotas"
            found.append(self._informer(path, ResourceQuota, Store(capacity.quotas, scope, self._board.room_changed)))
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
            await asyncio.sleep(_LOOK_FOR_AUTOSCALER_SEC)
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

    def _informer(self, path: str, shape: type[Any], store: Store) -> Informer[Any]:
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


class _PodSink:
    def __init__(self, cache: Cache, clock: Callable[[], float]) -> None:
        self._board, self._capacity, self._clock = cache.gangs, cache.gangs.capacity, clock

    def changed(self, item: BoundPod) -> None:
        self._set(item, is_gone=False)

    def deleted(self, item: BoundPod, document: bytes) -> None:
        self._set(item, is_gone=True)

    def listed(self, items: list[BoundPod], version: int) -> None:
        for uid in self._capacity.pods.keys() - {item.metadata.uid for item in items}:
            self._set(self._capacity.pods[uid], is_gone=True)
        for item in items:
            self.changed(item)

    def _set(self, pod: BoundPod, is_gone: bool) -> None:
        if self._capacity.set_pod(pod.metadata.uid, None if is_gone else pod, self._clock()):
            # In a large cluster such pods come and go all the time, and are seldom what a gang waits for.
            self._board.room_changed(is_minor=not (pod.framework_uid or pod.requests[GPUS]))
