"""Jobs come, fail, restart and go for half an hour. Memory must stay flat, and no object may be left."""

import asyncio
import itertools
import random
import statistics
import time
from pathlib import Path

from benchmarks import rig, synthetic
from benchmarks.rig import FRAMEWORKS, OURS, PODS, Figures, Json, Rig, Tracked
from benchmarks.soak.kubelet import Kubelet, Pod
from framework_controller.api import names

MINUTES = 30
_JOBS_AT_A_TIME, _SAMPLE_SEC, _PARTS = 3, 5, 6
_KEEP_ALIVE_SEC = 20  # longer than the controller keeps an idle connection
_GPU_POD = {"name": "main", "image": "busybox", "command": ["true"], "resources": {"limits": {"nvidia.com/gpu": 1}}}
_OPTIONS: list[Json] = [
    {},
    {"gang": {}},
    {"discovery": {"dns": True, "barrier": True}},
    {"gang": {}, "recovery": {"inPlace": True}, "discovery": {"presets": ["pytorch"]}},
    {"keepPods": "Failed"},
]


async def run() -> Figures:
    """The pods are bound by the real scheduler, to a node whose kubelet is played."""
    async with rig.fresh() as bench:
        process = await bench.start(OURS, "--agent-address=127.0.0.1:0")
        await bench.api.request("DELETE", FRAMEWORKS)
        await bench.add_node("node", synthetic.ALLOCATABLE)
        numbers, rng, ends_at = itertools.count(), random.Random(0), time.monotonic() + 60 * MINUTES
        frameworks, samples = await bench.watch(FRAMEWORKS, Tracked), []

        async def be_a_user() -> None:
            while time.monotonic() < ends_at:
                await _one_life(bench, frameworks, f"job{next(numbers)}", rng)

        files_at_first = _open_files(process)
        async with asyncio.TaskGroup() as group:
            kubelet = Kubelet(bench, group, rng)
            pods = await bench.watch(PODS, Pod, kubelet.notice)
            users = [group.create_task(be_a_user()) for _ in range(_JOBS_AT_A_TIME)]
            while not all(each.done() for each in users):
                # Without the pages of files, which the kernel drops and reads again as it likes.
                samples.append(sum(rig.memory_mb(process.popen.pid, each) for each in ("RssAnon", "VmSwap")))
                await bench.report_ready("node")
                await asyncio.sleep(_SAMPLE_SEC)
            left = {"objects left": await _objects_left(bench)}
        await asyncio.sleep(_KEEP_ALIVE_SEC)
        left |= {"open files at first": files_at_first, "open files at last": _open_files(process)}
        length = len(samples) // _PARTS
        memory = {
            f"MB to minute {(part + 1) * MINUTES // _PARTS}": statistics.median(samples[part * length :][:length])
            for part in range(_PARTS)
        }
        errors = sum(line.startswith("E") for line in process.log.read_text().splitlines())
        counts = {"jobs": next(numbers), "pods": len(pods.uids), "errors": errors}
        return counts | kubelet.counts | memory | left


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


def _open_files(process: rig.Process) -> int:
    return len(list(Path(f"/proc/{process.popen.pid}/fd").iterdir()))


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
