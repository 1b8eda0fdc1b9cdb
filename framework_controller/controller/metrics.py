"""Prometheus metrics. Their names and labels are public."""

import time
from collections import Counter as Tally
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib.metadata import version

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from framework_controller.api.framework import Framework
from framework_controller.api.nodes import STATES, NodeHealth
from framework_controller.api.status import Activity, GangPhase, State
from framework_controller.controller.gpu_time import GpuTime

VERSION = version("framework-controller")

_PREFIX = "frameworkcontroller"
_WAIT_BUCKETS = (1, 2, 5, 10, 30, 60, 120, 300, 900, 3600, 4 * 3600, 24 * 3600)


class Metrics:
    def __init__(self, team_of: Callable[[str], str] = str) -> None:
        """`team_of` is given a namespace."""
        self.team_of = team_of
        self.registry = registry = CollectorRegistry()
        self.frameworks: Callable[[], Iterable[Framework]] = list
        self.nodes: Callable[[], Iterable[NodeHealth]] = list
        self.gpus: Callable[[], Mapping[str, int]] = dict
        Info(f"{_PREFIX}_build", "The controller's version.", registry=registry).info({"version": VERSION})
        self.outcomes = Counter(
            f"{_PREFIX}_attempt_outcomes", "Framework attempts that ended.", ["code", "phrase"], registry=registry
        )
        self.retries = Counter(f"{_PREFIX}_retries", "Retries, of a framework or a task.", ["of"], registry=registry)
        self.time_to_start = Histogram(
            f"{_PREFIX}_time_to_start_seconds",
            "From the start of an attempt until its first task runs.",
            buckets=_WAIT_BUCKETS,
            registry=registry,
        )
        self.gang_wait = Histogram(
            f"{_PREFIX}_gang_wait_seconds",
            "From a gang's submission, or its last failure, until its admission.",
            ["queue", "team"],
            buckets=_WAIT_BUCKETS,
            registry=registry,
        )
        self.restarts = Counter(f"{_PREFIX}_restarts_in_place", "Restarts in place.", registry=registry)
        self.hangs = Counter(f"{_PREFIX}_hangs", "Hangs that were detected.", registry=registry)
        self.recovery = Histogram(
            f"{_PREFIX}_recovery_seconds",
            "From a failure until the job is at work again.",
            ["by"],
            buckets=_WAIT_BUCKETS,
            registry=registry,
        )
        self.node_faults = Counter(
            f"{_PREFIX}_node_faults", "Bad nodes that jobs have met.", ["code"], registry=registry
        )
        self.gpu_time = GpuTime(team_of)
        self.agents = Gauge(f"{_PREFIX}_agents", "Agents that are connected.", registry=registry)
        self.refused_reports = Counter(
            f"{_PREFIX}_refused_reports", "Agents' reports that were refused.", ["reason"], registry=registry
        )
        self.queue_depth = Gauge(f"{_PREFIX}_work_queue_depth", "Frameworks waiting for a worker.", registry=registry)
        self.leader = Gauge(f"{_PREFIX}_leader", "1 while this replica runs the Frameworks.", registry=registry)
        self._requests = Counter(
            f"{_PREFIX}_api_requests", "Requests to the API server.", ["method", "code"], registry=registry
        )
        self._latency = Histogram(
            f"{_PREFIX}_api_request_seconds", "How long requests took.", ["method"], registry=registry
        )
        self._series: dict[tuple[str, int | None], tuple[Counter, Histogram]] = {}
        ProcessCollector(registry=registry)
        registry.register(_Census(self))

    def request_ended(self, method: str, http_status: int | None, seconds: float) -> None:
        if (method, http_status) not in self._series:  # looking up labels costs more than counting
            self._series[method, http_status] = (
                self._requests.labels(method, http_status or "none"),
                self._latency.labels(method),
            )
        count, latency = self._series[method, http_status]
        count.inc()
        latency.observe(seconds)


class _Census(Collector):
    """Counted when asked, so the figures cannot drift from the cache."""

    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics

    def collect(self) -> Iterator[Metric]:
        frameworks = list(self._metrics.frameworks())
        states = Tally(each.status.state if each.status else State.CREATION_PENDING for each in frameworks)
        by_state = GaugeMetricFamily(f"{_PREFIX}_frameworks", "Frameworks by state.", labels=["state"])
        for state in State:
            by_state.add_metric([state.value], states[state])
        yield by_state
        phases = Tally(
            (each.queue, self._metrics.team_of(each.metadata.namespace), each.status.gang.phase)
            for each in frameworks
            if each.spec.gang and each.status and each.status.gang and each.status.state is not State.COMPLETED
        )
        gangs = GaugeMetricFamily(f"{_PREFIX}_gangs", "Unfinished gangs.", labels=["queue", "team", "phase"])
        for line in {key[:2] for key in phases}:
            for phase in GangPhase:
                gangs.add_metric([*line, phase.value], phases[*line, phase])
        yield gangs
        gpu_time = CounterMetricFamily(
            f"{_PREFIX}_gpu_seconds", "Requested GPUs times secondsSpent.", labels=["team", "state"]
        )
        for (team, activity), seconds in self._metrics.gpu_time.totals(frameworks, time.time()).items():
            gpu_time.add_metric([team, str(activity)], seconds)
        yield gpu_time
        healths = Tally(each.state for each in self._metrics.nodes())
        nodes = GaugeMetricFamily(f"{_PREFIX}_nodes", "Nodes by their health.", labels=["health"])
        for health in STATES:
            nodes.add_metric([health], healths[health])
        yield nodes
        gpus = GaugeMetricFamily(f"{_PREFIX}_gpus", "GPUs of the nodes that the queue may use.", labels=["state"])
        for use, count in self._metrics.gpus().items():
            gpus.add_metric([use], count)
        yield gpus
        yield from self._held_up(frameworks)

    def _held_up(self, frameworks: list[Framework]) -> Iterator[Metric]:
        stalled, waiting = Tally[tuple[str, str]](), Tally[str]()
        for framework in frameworks:
            if not (status := framework.status) or status.state is State.COMPLETED:
                continue
            team = self._metrics.team_of(framework.metadata.namespace)
            reasons = {each.type: each.reason for each in status.conditions or () if each.status == "True"}
            if "Stalled" in reasons:
                stalled[team, reasons["Stalled"]] += 1
            elif status.gang and status.gang.phase is GangPhase.WAITING and status.activity is Activity.QUEUED:
                waiting[team] += framework.spec.gpu_total
        jobs = GaugeMetricFamily(f"{_PREFIX}_stalled", "Frameworks that need a person.", labels=["team", "reason"])
        for labels, count in stalled.items():
            jobs.add_metric(labels, count)
        yield jobs
        gpus = GaugeMetricFamily(f"{_PREFIX}_waiting_gpus", "GPUs that gangs queue for.", labels=["team"])
        for team, count in waiting.items():
            gpus.add_metric([team], count)
        yield gpus
