"""The watches, the queue and the workers, wired together."""

import asyncio
import random
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial
from typing import Any

import msgspec
import structlog

from framework_controller import times
from framework_controller.api import names
from framework_controller.api.core import PodEvent
from framework_controller.controller.actions import Means
from framework_controller.controller.agents.exchange import Exchange
from framework_controller.controller.cache import Cache, ChildSink, FrameworkSink, Key, PodEventSink
from framework_controller.controller.capacity import CapacityWatch
from framework_controller.controller.capacity_sinks import OwnPodSink
from framework_controller.controller.config import Config
from framework_controller.controller.decoders import DECODERS
from framework_controller.controller.errands import Errands
from framework_controller.controller.executor import Executor
from framework_controller.controller.kept_logs import LogKeeper
from framework_controller.controller.metrics import Metrics
from framework_controller.controller.node_recorder import NodeRecorder
from framework_controller.controller.notifier import Notifier
from framework_controller.controller.reporter import Reporter
from framework_controller.controller.snapshots import Snapshots
from framework_controller.controller.usage.recorder import UsageRecorder
from framework_controller.kube.connection import Api
from framework_controller.kube.events import EventSender
from framework_controller.kube.informer import Informer
from framework_controller.kube.queue import WorkQueue
from framework_controller.reconcile.model.children import Kind
from framework_controller.scheduler.capacity import Capacity

log = structlog.get_logger()


class Controller:
    def __init__(
        self,
        api: Api,
        config: Config,
        metrics: Metrics,
        namespaces: Sequence[str] = (),
        settled: bool = False,
        clock: Callable[[], float] = time.time,
        rng: random.Random | None = None,
        serve_agents: Callable[[Exchange], AbstractAsyncContextManager[object]] = nullcontext,
    ) -> None:
        """`settled` is whether all writes of earlier leaders are known to be over."""
        self._serve_agents = serve_agents
        self._clock = clock
        self._workers = config.worker_number
        self.queue: WorkQueue[Key] = WorkQueue()
        self.has_listed = False
        snapshots = Snapshots(config.log_object_snapshot)
        capacity = Capacity(config.sharing(), config.min_run_sec, config.topology_patience_sec, config.accelerators)
        self.cache = Cache(self.queue.add, snapshots, capacity, clock)
        self._events = EventSender(api, "frameworkcontroller")
        reporter = Reporter(snapshots, self._events, metrics)
        self.agents = Exchange(
            self.cache, clock, lambda reason: metrics.refused_reports.labels(reason).inc(), api.writes.are_allowed
        )
        self._errands = errands = Errands()
        logs = LogKeeper(api, errands, capacity.quotas)
        means = Means(api, clock, logs, Notifier(config.destinations, errands), self.queue.add)
        self._executor = Executor(means, self.cache, self.agents, reporter, config, rng or random.Random())
        if not settled:
            self._executor.predecessor_done_at = clock() + times.PREDECESSOR_SEC
        scopes: list[str | None] = [*sorted(set(namespaces))] or [None]
        self._capacity = CapacityWatch(api, self.cache, clock, config)
        self._usage = UsageRecorder(api, self.cache, self._capacity.nodes, scopes, clock)
        self._capacity.set_autoscaler(bool(config.autoscaler))
        self._detects_autoscaler = config.autoscaler is None and config.queue_counts_nodes
        self.informers = [each for scope in scopes for each in _informers(api, self.cache, self._usage, config, scope)]
        self.informers += self._capacity.informers(scopes)
        # The record is about the whole cluster, and a controller for some namespaces has no right to speak for that.
        self._recorder = None if namespaces else NodeRecorder(api, self._capacity.nodes, self._events, config, clock)
        if self._recorder:
            self.informers.append(self._recorder.informer)
            self.cache.on_framework = self._recorder.note

    @property
    def awaits_predecessor(self) -> bool:
        return self._clock() < self._executor.predecessor_done_at

    def stuck_watch(self) -> str | None:
        quietest = max(self.informers, key=lambda informer: informer.silence)
        if quietest.silence > times.STUCK_WATCH_SEC:
            return f"the watch of {quietest.path} has not worked for {quietest.silence:.0f} s"
        return None

    async def run(self) -> None:
        """Raises ApiError if the first lists are refused. After that it outlasts any trouble."""
        for informer in self.informers:
            await informer.first_list()
        await self._usage.open()
        if self._detects_autoscaler:
            await self._capacity.look_for_autoscaler()
        async with self._serve_agents(self.agents), asyncio.TaskGroup() as tasks:
            self.has_listed = True
            log.info("watching Frameworks")
            for informer in self.informers:
                tasks.create_task(informer.run())
            tasks.create_task(self._events.run())
            tasks.create_task(self._errands.run())
            tasks.create_task(self._usage.run())
            if self._recorder:
                tasks.create_task(self._recorder.run(self.cache.frameworks))
            if self._detects_autoscaler:
                tasks.create_task(self._capacity.keep_looking_for_autoscaler())
            for _ in range(self._workers):
                tasks.create_task(self.queue.work(self._executor.process))


def _informers(
    api: Api, cache: Cache, usage: UsageRecorder, config: Config, namespace: str | None
) -> list[Informer[Any]]:
    """Pods are listed before ConfigMaps, so one that went with its ConfigMap is never seen to go alone."""
    labelled, decode_event = {"labelSelector": names.FRAMEWORK_NAME}, msgspec.json.Decoder(PodEvent).decode
    decode_framework = partial(cache.known_or_decoded, config.framework_decoder())
    watched = (kind for kind in Kind if kind is not Kind.SECRET)
    sinks: dict[Kind, ChildSink[Any]] = {kind: ChildSink(cache, namespace, kind) for kind in watched}
    sinks[Kind.POD] = OwnPodSink(cache, namespace, usage)
    events = f"/api/v1/namespaces/{namespace}/events" if namespace else "/api/v1/events"
    return [
        Informer(api, names.frameworks_path(namespace), {}, decode_framework, FrameworkSink(cache, namespace)),
        # The CRDs of PodGroups and Workloads may be missing. The server then answers 403 to a role that omits them.
        *(
            Informer(api, kind.path(namespace), labelled, DECODERS[kind], sink, optional=bool(kind.group))
            for kind, sink in sinks.items()
        ),
        *(
            Informer(api, events, {"fieldSelector": selector}, decode_event, PodEventSink(sinks[Kind.POD]))
            for selector in PodEventSink.SELECTORS
        ),
    ]
