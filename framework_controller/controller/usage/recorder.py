"""Store the sheets, and read them again after a failover. Where they cannot be stored, the shares still follow."""

import asyncio
import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import msgspec
import structlog

from framework_controller import times
from framework_controller.api import names, usage
from framework_controller.api.core import Pod
from framework_controller.api.usage import DAY, Sheet, Totals
from framework_controller.controller.cache import Cache
from framework_controller.controller.nodes import NodeSink
from framework_controller.controller.usage.books import Books
from framework_controller.controller.usage.meter import Meter
from framework_controller.kube.connection import METADATA_ONLY, Api
from framework_controller.kube.errors import ApiError
from framework_controller.kube.informer import Informer
from framework_controller.kube.store import ByNamespace, Store

_APPLY = {"Content-Type": "application/apply-patch+yaml", **METADATA_ONLY}
_HALF_LIVES_READ = 8  # what is older adds less than half a percent to a share

log = structlog.get_logger()


class UsageRecorder:
    def __init__(
        self, api: Api, cache: Cache, nodes: NodeSink, scopes: list[str | None], clock: Callable[[], float]
    ) -> None:
        self._api, self._cache, self._nodes, self._scopes, self._clock = api, cache, nodes, scopes, clock
        self._meter: Meter | None = None
        self._has_read = False  # until then, a write would replace what an earlier leader has counted
        self._is_failing = False
        self._swept_day = 0
        self._work, self._news = asyncio.Event(), asyncio.Event()

    def pod_changed(self, pod: Pod) -> None:
        if self._meter:
            self._note(self._meter.see(pod, self._clock()))

    def pod_deleted(self, pod: Pod) -> None:
        self.pod_changed(pod)
        if self._meter:
            self._note(self._meter.see_gone(pod.metadata.uid, self._clock()))

    def pods_listed(self, namespace: str | None, pods: list[Pod]) -> None:
        if self._meter:
            for uid in self._meter.pods_of(namespace) - {each.metadata.uid for each in pods}:
                self._note(self._meter.see_gone(uid, self._clock()))
            for pod in pods:
                self.pod_changed(pod)

    async def open(self) -> None:
        """Once the pods are listed, and before the queue decides anything."""
        half_lives = _HALF_LIVES_READ * self._cache.gangs.capacity.sharing.half_life_sec
        first = usage.day_of(self._clock()) - min(math.ceil(half_lives / DAY), usage.DAYS_KEPT)
        sheets = []
        with self._outlasting():
            sheets = await self._list(usage.from_day(first))
            self._has_read = True
        if self._has_read or not self._meter:
            self._begin(sheets, first * DAY)

    async def run(self) -> NoReturn:
        while True:
            assert self._meter
            if self._meter.is_idle:
                self._work.clear()
                await self._work.wait()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(times.USAGE_WRITE_SEC):
                    await self._news.wait()
            self._news.clear()
            if not self._has_read:
                await self.open()
            await self._store(self._meter)
            await asyncio.sleep(times.USAGE_PAUSE_SEC)

    def _begin(self, sheets: list[Sheet], since: float) -> None:
        capacity, now = self._cache.gangs.capacity, self._clock()
        books = Books(capacity.sharing, capacity.history, sheets, since)
        self._meter = Meter(books, self._cache.framework, lambda: self._nodes.present, capacity.inventory)
        for cached in (each for entry in self._cache.entries.values() for each in entry.children.pods):
            if cached.latest:
                self._note(self._meter.see(cached.latest, now))

    def _note(self, has_ended: bool) -> None:
        """A pod that has ended is soon deleted, and a new leader could no longer count it."""
        if self._meter and not self._meter.is_idle:
            self._work.set()
        if has_ended:
            self._news.set()

    async def _store(self, meter: Meter) -> None:
        meter.settle(now := self._clock())
        books = meter.books
        due = {namespace: list(books.take_unsaved(namespace, now)) for namespace in list(books.unsaved)}
        for namespace, sheets in due.items():
            with self._outlasting():
                while sheets and self._has_read:
                    await self._write(namespace, *sheets[0])
                    del sheets[0]
            if sheets and self._has_read and sheets[0][0] >= usage.day_of(now) - 1:
                books.unsaved[namespace].update(day for day, _ in sheets)
            elif namespace not in books.unsaved:
                books.close_old_days(namespace, now)
        if self._has_read and self._swept_day != usage.day_of(now):
            with self._outlasting():
                await self._sweep(usage.day_of(now))

    async def _write(self, namespace: str, day: int, totals: Totals) -> None:
        metadata = {"name": usage.name_of(day), "labels": {usage.DAY_LABEL: str(day)}}
        body = {"apiVersion": names.API_VERSION, "kind": usage.KIND, "metadata": metadata, "totals": totals}
        path, options = (
            f"{usage.path(namespace)}/{metadata['name']}",
            {"fieldManager": "frameworkcontroller", "force": "true"},
        )
        await self._api.request("PATCH", path, msgspec.json.encode(body), options, _APPLY)
        self._is_failing = False

    async def _sweep(self, today: int) -> None:
        for sheet in await self._list({"labelSelector": f"{usage.DAY_LABEL}<{today - usage.DAYS_KEPT}"}):
            await self._api.request("DELETE", f"{usage.path(sheet.metadata.namespace)}/{sheet.metadata.name}", b"{}")
        self._swept_day = today

    async def _list(self, query: dict[str, str]) -> list[Sheet]:
        found: ByNamespace = {}
        for scope in self._scopes:
            sink: Any = Store(found, scope, lambda _: None)
            await Informer(self._api, usage.path(scope), query, msgspec.json.Decoder(Sheet).decode, sink).list()
        return [sheet for own in found.values() for sheet in own.values()]

    @contextlib.contextmanager
    def _outlasting(self) -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            if not self._is_failing and self._meter:
                log.warning("cannot keep the record of GPU usage", cause=error.message)
                self._is_failing = True
