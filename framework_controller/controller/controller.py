"""The watches, the queue and the workers, wired together."""

import asyncio
import random
import time
from collections.abc import Callable, Sequence
from typing import Any

import structlog

from framework_controller.api import names
from framework_controller.api.framework import decode_framework
from framework_controller.controller.actions import DECODERS, children_path
from framework_controller.controller.cache import Cache, ChildSink, FrameworkSink, Key
from framework_controller.controller.config import Config
from framework_controller.controller.executor import Executor
from framework_controller.controller.snapshots import Snapshots
from framework_controller.kube.connection import Api
from framework_controller.kube.informer import Informer
from framework_controller.kube.queue import WorkQueue
from framework_controller.reconcile.children import Kind

log = structlog.get_logger()


class Controller:
    def __init__(
        self,
        api: Api,
        config: Config,
        namespaces: Sequence[str] = (),
        clock: Callable[[], float] = time.time,
        rng: random.Random | None = None,
    ) -> None:
        self._workers = config.worker_number
        self.queue: WorkQueue[Key] = WorkQueue()
        self.cache = Cache(self.queue.add, Snapshots(config.log_object_snapshot))
        self._executor = Executor(api, self.cache, config, clock, rng or random.Random())
        scopes: Sequence[str | None] = sorted(set(namespaces)) or [None]
        self.informers = [informer for scope in scopes for informer in _informers(api, self.cache, scope)]

    async def run(self) -> None:
        """Raises ApiError if the first lists fail. After that it outlasts any trouble."""
        for informer in self.informers:
            await informer.list()
        log.info("watching Frameworks")
        async with asyncio.TaskGroup() as tasks:
            for informer in self.informers:
                tasks.create_task(informer.run())
            for _ in range(self._workers):
                tasks.create_task(self.queue.work(self._executor.process))


def _informers(api: Api, cache: Cache, namespace: str | None) -> list[Informer[Any]]:
    """Pods are listed before ConfigMaps, so one that went with its ConfigMap is never seen to go alone."""
    labelled = {"labelSelector": names.FRAMEWORK_NAME}
    return [
        Informer(api, names.frameworks_path(namespace), {}, decode_framework, FrameworkSink(cache, namespace)),
        *(
            Informer(api, children_path(kind, namespace), labelled, DECODERS[kind], ChildSink(cache, namespace, kind))
            for kind in (Kind.POD, Kind.CONFIG_MAP)
        ),
    ]
