"""Jobs come, fail, restart and go for half an hour. Memory must stay flat, and no object may be left."""

import asyncio
import contextlib
import itertools
import random
import statistics
import time

import msgspec

from benchmarks import rig, synthetic
from benchmarks.rig import FRAMEWORKS, OURS, PODS, Figures, Json, Named, Rig, Tracked
from framework_controller.api import names
from framework_controller.kube.errors import ApiError

MINUTES = 30
_JOBS_AT_A_TIME, _SAMPLE_SEC, _PARTS = 3, 5, 6
_FAILING = 0.1  # of all pods
_GPU_POD = {"name": "main", "image": "busybox", "resources": {"limits": {"nvidia.com/gpu": 1}}}
_OPTIONS: list[Json] = [
    {},
    {"gang": {}},
    {"discovery": {"dns": True, "barrier": True}},
    {"gang": {}, "recovery": {"inPlace": True}, "discovery": {"presets": ["pytorch"]}},
    {"keepPods": "Failed"},
]


async def run() -> Figures:
    """The pods are bound by the real scheduler, to a node without a kubelet. Their status is patched."""
    async with rig.fresh() as bench:
        process = await bench.start(OURS, "--agent-address=127.0.0.1:0")
        await bench.api.request("DELETE", FRAMEWORKS)
        await bench.add_node("node", synthetic.ALLOCATABLE)
        numbers, rng, ends_at = itertools.count(), random.Random(0), time.monotonic() + 60 * MINUTES
        frameworks, samples = await bench.watch(FRAMEWORKS, Tracked), []

        async def be_a_user() -> None:
            while time.monotonic() < ends_at:
                await _one_life(bench, frameworks, f"job{next(numbers)}", rng)

        kubelet = _Kubelet(bench, rng)
        pods = await bench.watch(PODS, _Pod, kubelet.notice)
        async with asyncio.TaskGroup() as group:
            users = [group.create_task(be_a_user()) for _ in range(_JOBS_AT_A_TIME)]
            while not all(each.done() for each in users):
                # Without the pages of files, which the kernel drops and reads again as it likes.
                samples.append(sum(rig.memory_mb(process.popen.pid, each) for each in ("RssAnon", "VmSwap")))
                await bench.report_ready("node")
                await asyncio.sleep(_SAMPLE_SEC)
        length = len(samples) // _PARTS
        memory = {
            f"MB to minute {(part + 1) * MINUTES // _PARTS}": statistics.median(samples[part * length :][:length])
            for part in range(_PARTS)
        }
        errors = sum(line.startswith("E") for line in process.log.read_text().splitlines())
        counts = {"jobs": next(numbers), "pods": len(pods.uids), "failed pods": kubelet.failures, "errors": errors}
        return counts | memory | {"objects left": await _objects_left(bench)}


async def _one_life(bench: Rig, frameworks: rig.Mirror[Tracked], name: str, rng: random.Random) -> None:
    """Most jobs run to their end. The others are suspended and resumed, stopped, or deleted on the way."""
    pod, path = rig.template(schedulerName="default-scheduler", containers=[_GPU_POD]), f"{FRAMEWORKS}/{name}"
    manifest = rig.framework(name, rng.randint(1, 4), pod, retryPolicy={"maxRetryCount": 2}, **rng.choice(_OPTIONS))
    manifest["spec"]["taskRoles"][0]["task"]["retryPolicy"] = {"maxRetryCount": rng.randint(0, 1)}
    await bench.post(FRAMEWORKS, manifest)
    await rig.until(lambda: name in frameworks.items)
    await asyncio.sleep(rng.uniform(0, 2))
    fate = rng.choices(("ends", "is suspended", "is stopped", "is deleted"), (5, 1, 1, 1))[0]
    if fate == "is suspended":
        await bench.patch(path, {"spec": {"suspend": True}})
        await asyncio.sleep(1)
        await bench.patch(path, {"spec": {"suspend": False}})
    elif fate == "is stopped":
        await bench.patch(path, {"spec": {"executionType": "Stop"}})
    if fate != "is deleted":
        await rig.until(lambda: frameworks.items[name].state == "Completed")
    await bench.api.request("DELETE", path)


class _Spec(msgspec.Struct, rename="camel"):
    node_name: str = ""


class _Metadata(rig.Identity, rename="camel"):
    deletion_timestamp: str | None = None


class _Pod(Named):
    metadata: _Metadata
    spec: _Spec


class _Kubelet:
    def __init__(self, bench: Rig, rng: random.Random) -> None:
        self._bench, self._rng = bench, rng
        self._work: dict[tuple[str, bool], asyncio.Task[None]] = {}
        self.failures = 0

    def notice(self, pod: _Pod) -> None:
        is_deleting = pod.metadata.deletion_timestamp is not None
        if pod.spec.node_name and (key := (pod.metadata.uid, is_deleting)) not in self._work:
            self._work[key] = asyncio.create_task(self._serve(pod.metadata, is_deleting))

    async def _serve(self, pod: _Metadata, is_deleting: bool) -> None:
        with contextlib.suppress(ApiError):  # it has gone, or has ended
            if is_deleting:
                options = f'{{"gracePeriodSeconds": 0, "preconditions": {{"uid": "{pod.uid}"}}}}'
                await self._bench.api.request("DELETE", f"{PODS}/{pod.name}", options.encode())
                return
            await self._bench.report(pod.name, "Running", len(self._work) % 60_000, uid=pod.uid)
            await asyncio.sleep(self._rng.uniform(1, 3))
            fails = self._rng.random() < _FAILING
            await self._bench.report(pod.name, "Failed" if fails else "Succeeded", uid=pod.uid)
            self.failures += fails


async def _objects_left(bench: Rig) -> int:
    """The garbage collector gets a minute."""
    kinds = ("pods", "configmaps", "services", "secrets")
    paths = [FRAMEWORKS, *(f"/api/v1/namespaces/default/{kind}" for kind in kinds)]
    for _ in range(60):
        items = [item["metadata"] for path in paths for item in (await bench.get(path))["items"]]
        left = [
            each for each in items if each["name"].startswith("job") or names.FRAMEWORK_NAME in each.get("labels", {})
        ]
        if not left:
            break
        await asyncio.sleep(1)
    return len(left)
