"""Launch 1,000 pods, fail one, and wait until all exist again.

The subjects take turns on one control plane, which is empty and idle before each. A first round only warms it up.
Every other round is in reverse, so that no subject always follows the same one.
"""

import asyncio
import contextlib
import json
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Coroutine, Iterator
from datetime import UTC, datetime
from functools import partial
from typing import Any

from benchmarks import rig
from benchmarks.rig import FRAMEWORKS, PODS, Figures, Json, Mirror, Named, Program, Results, Rig, Tracked
from framework_controller.agent import processes
from framework_controller.api.core import Metadata
from framework_controller.api.status import FrameworkAttempt, RoleStatus, TaskAttempt, TaskStatus
from framework_controller.kube.errors import ApiError
from framework_controller.pods import manifests

SIZE = 1000
STOCK_QPS, AMPLE_QPS = 20, 1000  # of kube-controller-manager

_CONFIG_MAPS = "/api/v1/namespaces/default/configmaps"
_JOBS = "/apis/batch/v1/namespaces/default/jobs"
_CONTROL_PLANE = {
    "kube-apiserver": "API server",
    "etcd": "etcd",
    "kube-controller": "manager",  # Linux cuts the name
    "kube-scheduler": "scheduler",
}


class _Turn:
    def __init__(self, bench: Rig, pods: Mirror[Named]) -> None:
        self.bench, self.pods = bench, pods
        self.figures: Figures = {}
        self.pids = {_CONTROL_PLANE[e.name]: e.pid for e in processes.descendants() if e.name in _CONTROL_PLANE}
        self._made = len(pods.uids)

    @contextlib.contextmanager
    def timing(self, phase: str) -> Iterator[None]:
        began, before = time.monotonic(), self._cpu_sec()
        yield
        self.figures[f"{phase} s"] = time.monotonic() - began
        for name, seconds in self._cpu_sec().items():
            self.figures[f"{phase}: {name} CPU s"] = seconds - before[name]

    async def all_pods_made(self) -> None:
        self._made += SIZE
        await rig.until(lambda: len(self.pods.uids) == self._made)

    async def calm(self) -> None:
        """Until all use less than a tenth of a core, for longer than a controller waits with a status write."""
        used = -1.0
        while (now := sum(self._cpu_sec().values())) > used + 0.12:
            used = now
            await asyncio.sleep(1.2)
        # A collection of its garbage costs the API server as much as hundreds of pods, so all start just after one.
        await self.bench.api.request("GET", "/debug/pprof/heap", query={"gc": "1"})

    async def clear(self, *collections: str) -> None:
        for path in (*collections, PODS):
            await self.bench.api.request("DELETE", path, b'{"propagationPolicy": "Background"}')
        await rig.each(list(self.pods.items), lambda name: self._strip(f"{PODS}/{name}"))
        await rig.until(lambda: not self.pods.items)

    async def _strip(self, path: str) -> None:
        with contextlib.suppress(ApiError):  # it has gone
            await self.bench.patch(path, {"metadata": {"finalizers": None}})

    def _cpu_sec(self) -> Figures:
        return {name: rig.cpu_sec(pid) for name, pid in self.pids.items()} | {"benchmark": time.process_time()}


async def measure(programs: list[Program], manager_qps: int, repeats: int) -> Results:
    subjects: dict[str, Callable[[_Turn], Coroutine[Any, Any, None]]] = {"the limit": _limit}
    subjects |= {each.label: partial(_controller, each) for each in programs}
    if manager_qps == AMPLE_QPS:
        subjects["Indexed Job"] = _indexed_job
    results: Results = defaultdict(lambda: defaultdict(list))
    async with rig.fresh(manager_qps=manager_qps) as bench:
        pods = await bench.watch(PODS, Named)
        for number in range(repeats + 1):
            for label in list(subjects)[:: 1 if number % 2 else -1]:
                await subjects[label](turn := _Turn(bench, pods))
                if number:
                    rig.add(results, label, turn.figures)
    return results


async def _limit(turn: _Turn) -> None:
    """Bare requests for the same pods as a controller makes."""
    api, owner = turn.bench.api, await turn.bench.post(_CONFIG_MAPS, {"metadata": {"name": "job-attempt"}})
    bodies = [json.dumps(_pod(owner["metadata"]["uid"], index)).encode() for index in range(SIZE)]
    await turn.calm()
    with turn.timing("launch"):
        await rig.each(bodies, lambda body: api.request("POST", PODS, body))
        await turn.all_pods_made()
    await turn.calm()
    with turn.timing("restart"):
        await rig.each(list(turn.pods.items), lambda name: api.request("DELETE", f"{PODS}/{name}"))
        await rig.each(bodies, lambda body: api.request("POST", PODS, body))
        await turn.all_pods_made()
    await turn.clear(_CONFIG_MAPS)


async def _indexed_job(turn: _Turn) -> None:
    """Its pods have the labels, annotations, variables and volume of ours."""
    pod = _pod("", 0)
    template = {"metadata": {key: pod["metadata"][key] for key in ("labels", "annotations")}, "spec": pod["spec"]}
    spec = {"completionMode": "Indexed", "completions": SIZE, "parallelism": SIZE, "template": template}
    await turn.calm()
    with turn.timing("launch"):
        await turn.bench.post(_JOBS, {"metadata": {"name": "job"}, "spec": spec})
        await turn.all_pods_made()
    await turn.clear(_JOBS)


async def _controller(program: Program, turn: _Turn) -> None:
    bench = turn.bench
    process = await bench.start(program)
    turn.pids["controller"] = process.popen.pid
    frameworks = await bench.watch(FRAMEWORKS, Tracked)
    await turn.calm()
    with turn.timing("launch"):
        await bench.post(FRAMEWORKS, rig.framework("job", SIZE, retryPolicy={"maxRetryCount": 1}))
        await turn.all_pods_made()
    await turn.calm()
    with turn.timing("restart"):
        await bench.report("job-a-0", "Failed")
        await turn.all_pods_made()
    await turn.calm()
    turn.figures["writes"] = frameworks.changes
    frameworks.close()
    await process.stop()
    await turn.clear(FRAMEWORKS, _CONFIG_MAPS)
    await bench.poll(_CONFIG_MAPS, lambda found: all(e["metadata"]["name"] != "job-attempt" for e in found["items"]))


def _pod(owner_uid: str, index: int) -> Json:
    now, uid = datetime.now(UTC), str(uuid.uuid4())
    attempt = FrameworkAttempt(
        id=0, start_time=now, config_map_name="job-attempt", config_map_uid=owner_uid, instance_uid=f"0_{owner_uid}"
    )
    own = TaskAttempt(id=0, start_time=now, pod_name=f"job-a-{index}")
    task = TaskStatus(index=index, instance_uid=uid, start_time=now, transition_time=now, attempt_status=own)
    metadata, role = Metadata(name="job", namespace="default", uid=uid), RoleStatus(name="a", instance_uid=uid)
    return manifests.finish_pod(manifests.draft_pod(metadata, attempt, role, task, rig.template()))
