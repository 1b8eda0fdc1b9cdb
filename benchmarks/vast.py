"""The queue's picture of a vast cluster. Its nodes and pods are generated, and all else is a real API server's."""

import asyncio
import json
import multiprocessing
import os
import time
from collections.abc import AsyncGenerator, Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import uvloop

from benchmarks import rig, synthetic
from benchmarks.rig import FRAMEWORKS, Figures, Json
from framework_controller import logs
from framework_controller.api.capacity import NOMINATED_PODS
from framework_controller.controller import install
from framework_controller.controller.config import Config
from framework_controller.controller.controller import Controller
from framework_controller.controller.main import collect_garbage_seldom
from framework_controller.controller.metrics import Metrics
from framework_controller.kube.connection import Connection, Query, connect
from framework_controller.kube.location import Location

_NODES, _PODS = "/api/v1/nodes", "/api/v1/pods"
_PODS_ON_A_NODE, _EVENTS = 20, 2000
_ROUNDS = 10  # of those events, each of which undoes what it has done
_CHURN_PER_SEC, _CHURN_SEC = 100, 10


async def run(nodes: int) -> Figures:
    """The controller has a process of its own, so that its memory can be told."""
    async with rig.fresh() as bench:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return await asyncio.wrap_future(pool.submit(_in_process, str(bench.sandbox.layout.kubeconfig), nodes))


def _in_process(kubeconfig: str, nodes: int) -> Figures:
    logs.configure("benchmarks", level="error")
    collect_garbage_seldom()
    return uvloop.run(_measure(kubeconfig, nodes))


async def _measure(kubeconfig: str, nodes: int) -> Figures:
    pods = nodes * _PODS_ON_A_NODE
    async with connect(Location(kubeconfig, None, False, None)) as real, asyncio.TaskGroup() as group:
        await install.prepare_crd(real, Config(), True)
        api = _Generated(real, {_NODES: (nodes, _node), _PODS: (pods, lambda number: _pod(number, nodes))})
        controller = Controller(api, Config(), Metrics(), settled=True)
        running = group.create_task(controller.run())
        await rig.until(lambda: controller.has_listed)
        assert len(controller.cache.gangs.capacity.pods) == pods
        some = range(_EVENTS // 2)
        churn = [(kind, _pod(pods + number, nodes)) for number in some for kind in ("ADDED", "DELETED")]
        cordons = [("MODIFIED", _node(number % nodes, cordon)) for number in some for cordon in (True, False)]
        joins = [(kind, _node(nodes + number)) for number in some for kind in ("ADDED", "DELETED")]
        figures = {
            "pod us": await api.cost_us(_PODS, churn),
            "cordon us": await api.cost_us(_NODES, cordons),
            "node joins us": await api.cost_us(_NODES, joins),
        }
        await real.request("POST", FRAMEWORKS, json.dumps(_waiting_gang()).encode())
        await rig.until(lambda: any(each.status and each.status.message for each in controller.cache.frameworks()))
        cost_us = await api.cost_us(_PODS, churn[: _CHURN_PER_SEC * _CHURN_SEC], 1 / _CHURN_PER_SEC)
        running.cancel()
    return figures | {"pod, a gang waits us": cost_us, "peak MB": rig.memory_mb(os.getpid(), "VmHWM")}


class _Generated:
    """It answers for all nodes and all bound pods, and passes other requests on."""

    def __init__(self, real: Connection, kinds: dict[str, tuple[int, Callable[[int], Json]]]) -> None:
        self.writes, self._real, self._kinds = real.writes, real, kinds
        self._lines: dict[str, asyncio.Queue[bytes]] = {path: asyncio.Queue() for path in kinds}

    async def cost_us(self, path: str, events: Iterable[tuple[str, Json]], pause_sec: float = 0) -> float:
        lines = [json.dumps({"type": kind, "object": item}).encode() for kind, item in events]
        lines *= 1 if pause_sec else _ROUNDS
        began = time.process_time()
        for line in lines:
            self._lines[path].put_nowait(line)
            await self._lines[path].join()
            await asyncio.sleep(pause_sec)
        return 1e6 * (time.process_time() - began) / len(lines)

    async def request(
        self, method: str, path: str, body: bytes | None = None, query: Query | None = None, **options: Any
    ) -> bytes:
        if not (query and self._is_ours(path, query)):
            return await self._real.request(method, path, body, query, **options)
        (total, make), first = self._kinds[path], int(query.get("continue", 0))
        end = min(first + int(query["limit"]), total)
        position = {"resourceVersion": "1", "continue": str(end) if end < total else ""}
        return json.dumps({"metadata": position, "items": [make(number) for number in range(first, end)]}).encode()

    async def watch(self, path: str, query: Query, seconds: int) -> AsyncGenerator[bytes]:
        if not self._is_ours(path, query):
            async for line in self._real.watch(path, query, seconds):
                yield line
            return
        while True:
            yield await self._lines[path].get()
            self._lines[path].task_done()

    def _is_ours(self, path: str, query: Query) -> bool:
        return (
            path in self._kinds
            and "labelSelector" not in query
            and query.get("fieldSelector") != NOMINATED_PODS["fieldSelector"]
        )


def _node(number: int, is_cordoned: bool = False) -> Json:
    name = f"node{number:05}.region-1.compute.internal"
    labels = {f"example.com/feature-{each}": f"value-{each}" for each in range(40)} | {"kubernetes.io/hostname": name}
    status = {
        "allocatable": synthetic.ALLOCATABLE,
        "conditions": [{"type": "Ready", "status": "True"}],
        "nodeInfo": {"kubeletVersion": "v1.34.3"},
    }
    metadata = {"name": name, "uid": f"{number:036}", "resourceVersion": "2", "labels": labels}
    return {"metadata": metadata, "spec": {"unschedulable": is_cordoned}, "status": status}


def _pod(number: int, nodes: int) -> Json:
    """Of 500 different sizes. The first on each node takes its GPUs."""
    requests = {"cpu": f"{100 + number % 500}m", "memory": "1Gi", "nvidia.com/gpu": 8 * (number < nodes)}
    variables = [{"name": f"SETTING_{each}", "value": "v" * 60} for each in range(40)]
    container = {"name": "main", "image": "server", "env": variables, "resources": {"requests": requests}}
    metadata = {"name": f"server-5d9c7b6f4-{number:06}", "namespace": f"team-{number % 200}", "uid": f"{number:036}"}
    return {
        "metadata": metadata | {"resourceVersion": "2", "creationTimestamp": "2020-01-01T00:00:00Z"},
        "spec": {"nodeName": f"node{number % nodes:05}.region-1.compute.internal", "containers": [container]},
        "status": {"phase": "Running"},
    }


def _waiting_gang() -> Json:
    container = {"name": "main", "image": "busybox", "resources": {"limits": {"nvidia.com/gpu": synthetic.NODE_GPUS}}}
    return rig.framework("job", 4, rig.template(schedulerName="default-scheduler", containers=[container]), gang={})
