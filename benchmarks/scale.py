"""Many Frameworks, one huge one, and a cluster full of finished ones."""

import asyncio
import json
import time

from benchmarks import rig
from benchmarks.rig import FRAMEWORKS, OURS, PODS, Figures, Named, Program, Rig, Tracked

IDLE_SEC = 60


async def many(program: Program) -> Figures:
    """200 Frameworks of 4 tasks. Each pod is reported Running, and then Succeeded, as soon as it appears."""
    count = 200
    async with rig.fresh() as bench:
        process = await bench.start(program)
        appeared: asyncio.Queue[str] = asyncio.Queue()
        seen = set()

        def notice(pod: Named) -> None:
            if pod.metadata.uid not in seen:
                seen.add(pod.metadata.uid)
                appeared.put_nowait(pod.metadata.name)

        async def be_a_kubelet() -> None:
            while True:
                name = await appeared.get()
                await bench.report(name, "Running")
                await bench.report(name, "Succeeded")

        await bench.watch(PODS, Named, notice)
        frameworks = await bench.watch(FRAMEWORKS, Tracked)
        async with asyncio.TaskGroup() as group:
            kubelets = [group.create_task(be_a_kubelet()) for _ in range(rig.AT_A_TIME)]
            cpu, began = process.cpu_sec, time.monotonic()
            await rig.each(range(count), lambda number: bench.post(FRAMEWORKS, rig.framework(f"job{number}", 4)))
            await rig.until(lambda: sum(each.state == "Completed" for each in frameworks.items.values()) > count)
            for kubelet in kubelets:
                kubelet.cancel()
        return {
            "time s": time.monotonic() - began,
            "writes each": frameworks.changes / count,
            "CPU s": process.cpu_sec - cpu,
        }


async def huge(size: int) -> Figures:
    """One Framework from its launch to its end. A small one is submitted when half of its pods exist."""
    async with rig.fresh() as bench:
        process = await bench.start(OURS)
        pods, frameworks = await bench.watch(PODS, Named), await bench.watch(FRAMEWORKS, Tracked)
        began = time.monotonic()
        await bench.post(FRAMEWORKS, rig.framework("job", size))
        await rig.until(lambda: len(pods.uids) >= size // 2)
        submitted = time.monotonic()
        await bench.post(FRAMEWORKS, rig.framework("small", 4))
        await rig.until(lambda: all(f"small-a-{index}" in pods.items for index in range(4)))
        small = time.monotonic() - submitted
        await rig.until(lambda: len(pods.uids) == size + 4)
        launch = time.monotonic() - began
        for phase in ("Running", "Succeeded"):
            await rig.each(range(size), lambda index, phase=phase: bench.report(f"job-a-{index}", phase, index))
        await rig.until(lambda: frameworks.items["job"].state == "Completed")
        return {
            "launch s": launch,
            "whole life s": time.monotonic() - began,
            "small job s": small,
            "peak MB": process.peak_mb,
        }


async def idle() -> Figures:
    """10,000 completed Frameworks and 5,000 pods of other owners."""
    async with rig.fresh() as bench:
        await add_completed(bench, 10_000)
        await rig.each(range(5000), lambda n: bench.post(PODS, rig.template() | {"metadata": {"name": f"other{n}"}}))
        frameworks = await bench.watch(FRAMEWORKS, Named)
        began = time.monotonic()
        process = await bench.start(OURS)
        ready = time.monotonic() - began
        await rig.settled(frameworks)
        cpu, writes = process.cpu_sec, frameworks.changes
        await asyncio.sleep(IDLE_SEC)
        busy = 100 * (process.cpu_sec - cpu) / IDLE_SEC
        return {
            "ready s": ready,
            "peak MB": process.peak_mb,
            "idle writes": frameworks.changes - writes,
            "idle CPU %": busy,
        }


async def add_completed(bench: Rig, count: int) -> None:
    """Frameworks of 4 tasks, which are copies of one that ran. No controller runs afterwards."""
    controller = await bench.start(OURS)
    await bench.post(FRAMEWORKS, rig.framework("model", 4))
    await bench.poll(PODS, lambda pods: len(pods["items"]) == 4)
    await rig.each(range(4), lambda index: bench.report(f"model-a-{index}", "Succeeded"))
    status = (await bench.completed(f"{FRAMEWORKS}/model"))["status"]
    await controller.stop()
    await bench.api.request("DELETE", FRAMEWORKS)

    async def copy(name: str) -> None:
        stored = await bench.post(FRAMEWORKS, rig.framework(name, 4))
        body = json.dumps(stored | {"status": status}).replace("model-", f"{name}-")
        await bench.api.request("PUT", f"{FRAMEWORKS}/{name}/status", body.encode())

    await rig.each((f"done{number}" for number in range(count)), copy)
