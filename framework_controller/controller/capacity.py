"""The watches from which the queue has its picture of the cluster, and the search for an autoscaler."""

import asyncio
import contextlib
from collections.abc import Callable
from itertools import product
from typing import Any

import msgspec
import structlog

from framework_controller import times
from framework_controller.api import kueue, names, signals
from framework_controller.api.capacity import (
    BOUND_PODS,
    NOMINATED_PODS,
    DisruptionBudget,
    LimitRange,
    PersistentVolume,
    PriorityClass,
    ResourceQuota,
    RuntimeClass,
    decode_bound_pod,
)
from framework_controller.api.core import Node
from framework_controller.api.spec import GangProvider
from framework_controller.controller.cache import Cache
from framework_controller.controller.capacity_sinks import AnyPodSink, VolumeSink
from framework_controller.controller.config import Config
from framework_controller.controller.devices import DeviceWatch
from framework_controller.controller.nodes import NodeSink
from framework_controller.kube.connection import Api
from framework_controller.kube.errors import ApiError
from framework_controller.kube.informer import Informer
from framework_controller.kube.store import Store

log = structlog.get_logger()


class CapacityWatch:
    """All of it is optional. A controller that is installed for some namespaces only may watch none of it."""

    def __init__(self, api: Api, cache: Cache, clock: Callable[[], float], config: Config) -> None:
        self._api, self._cache, self._board, self._is_wanted = api, cache, cache.gangs, config.queue_counts_nodes
        self.nodes = NodeSink(cache, signals.with_known(config.node_signals), config.topology_levels, self.review)
        self._devices = DeviceWatch(cache, self.nodes, clock, lambda: self.review(is_due=True))
        decode_node = msgspec.json.Decoder(Node).decode
        pods, self._nominated = (
            AnyPodSink(cache, clock, self._devices.leftovers, are_bound) for are_bound in (True, False)
        )
        self._needed: list[Informer[Any]] = [
            Informer(api, "/api/v1/nodes", {}, decode_node, self.nodes, optional=True, on_access=self.review),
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
            found.append(self._informer(f"/apis/{path}", shape, Store({"": items}, None, self._classes_changed)))
        found += self._devices.informers(self._api, scopes)
        if not self._is_wanted:
            return found
        found.append(
            Informer(self._api, "/api/v1/pods", NOMINATED_PODS, decode_bound_pod, self._nominated, optional=True)
        )
        found.append(self._informer("/api/v1/persistentvolumes", PersistentVolume, VolumeSink(self._board)))
        # A budget only chooses among victims, so a change of it calls for no new decision.
        namespaced: list[tuple[str, str, type[Any], dict[str, Any], Callable[[str], None]]] = [
            ("api/v1", "resourcequotas", ResourceQuota, capacity.quotas, lambda _: self._board.room_changed()),
            ("api/v1", "limitranges", LimitRange, capacity.limit_ranges, self._board.namespace_changed),
            ("apis/policy/v1", "poddisruptionbudgets", DisruptionBudget, capacity.budgets, lambda _: None),
        ]
        for scope, (group, resource, kind, kept, on_change) in product(scopes, namespaced):
            path = f"/{group}/namespaces/{scope}/{resource}" if scope else f"/{group}/{resource}"
            found.append(self._informer(path, kind, Store(kept, scope, on_change)))
        return found

    def review(self, is_due: bool = False) -> None:
        """A cluster that has no node at all gives nothing to estimate by."""
        has_nodes = bool(self.nodes.present) or self._board.capacity.can_grow
        self._board.rebuild(self._is_wanted and has_nodes and all(each.has_access for each in self._needed), is_due)

    def set_autoscaler(self, is_there: bool) -> None:
        if is_there != self._board.capacity.can_grow:
            log.info("the queue counts on an autoscaler" if is_there else "the queue no longer counts on an autoscaler")
            self._board.capacity.can_grow = is_there
            self.review()

    async def look_for_autoscaler(self) -> None:
        with contextlib.suppress(ApiError):  # no answer is no news
            signs = [await self._read(path) for path in names.SIGNS_OF_AN_AUTOSCALER.values()]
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

    def _classes_changed(self, _namespace: str) -> None:
        self.review(is_due=True)
        for key, entry in self._cache.entries.items():
            if entry.framework and (gang := entry.framework.spec.gang) and gang.provider is GangProvider.KUEUE:
                self._cache.wake(key)

    def _informer(self, path: str, shape: type[Any], store: Any) -> Informer[Any]:
        return Informer(self._api, path, {}, msgspec.json.Decoder(shape).decode, store, optional=True)
