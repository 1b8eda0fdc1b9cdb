"""5,000 gangs wait for 1,000 nodes: how long a decision takes, and what one admission costs."""

import asyncio
import dataclasses
import math
import random
import statistics
import time

from benchmarks import rig, synthetic
from benchmarks.rig import FRAMEWORKS, OURS, PODS, Figures, Json, Named, Tracked
from framework_controller.controller.main import collect_garbage_seldom
from framework_controller.scheduler.gang import Gang, by_node
from framework_controller.scheduler.schedule import decide
from framework_controller.scheduler.snapshot import Snapshot
from framework_controller.scheduler.transaction import Transaction

GANGS, NODES = 5000, 1000
CLUSTERS = ("full", "crowded", "preempting", "empty")

_SIZES = [(1, 1)] * 4 + [(2, 1), (4, 1), (1, 4), (8, 1), (8, 2), (8, 4), (8, 16)]  # GPUs of a pod, and pods


async def decision(cluster: str) -> Figures:
    """Nearly every gang asks for other amounts, in one of 5 queues. A third name a pool, and a tenth have two roles."""
    rng, capacity, gangs = random.Random(0), synthetic.cluster(NODES), []

    def draw(number: int, run_sec: float) -> Gang:
        selector = {"pool": f"pool{rng.randrange(4)}"} if rng.random() < 1 / 3 else None
        roles = [
            synthetic.role(*rng.choice(_SIZES), selector, cpu=str(rng.randint(1, 8)), memory=f"{rng.randint(1, 99)}Gi")
        ]
        roles += [synthetic.role(0, 2, cpu="1")] * (rng.random() < 0.1)
        return Gang(f"/{number}", tuple(roles), queue=f"team{number % 5}", created=(number, ""), run_sec=run_sec)

    free = Transaction.over(capacity.index, {})
    for number in range(NODES * synthetic.NODE_GPUS if cluster == "crowded" else 0):
        gang = Gang(f"/{number}", (synthetic.role(1, 1),), created=(number, ""), run_sec=rng.uniform(600, 86400))
        gangs.append(synthetic.start(gang, {"of1": {f"node{number % NODES:04}": 1}}, capacity, 0)[0])
    for number in range(1500 if cluster in ("full", "preempting") else 0):
        gang = dataclasses.replace(draw(number, rng.uniform(600, 86400)), is_preemptible=cluster == "preempting")
        if nodes := free.find(gang.roles):
            free.place(by_node(gang.roles, nodes))
            gangs.append(synthetic.start(gang, nodes, capacity, 0)[0])
    running = len(gangs)
    gangs += [draw(10_000 + number, rng.choice((600, 7200, math.inf))) for number in range(GANGS)]
    seconds = []
    collect_garbage_seldom()
    for _ in range(11):
        began = time.perf_counter()
        decide(Snapshot.of(gangs, capacity, 1))
        seconds.append(time.perf_counter() - began)
    return {"running gangs": running, "first ms": 1000 * seconds[0], "median ms": 1000 * statistics.median(seconds)}


async def one_admission() -> Figures:
    """On a real API server, with its scheduler. The nodes have no kubelets, and pods outside the queue fill them."""
    async with rig.fresh() as bench:
        await rig.each(range(NODES), lambda number: _add_full_node(bench, f"node{number:04}"))
        heartbeats = asyncio.create_task(_keep_nodes_ready(bench))
        process = await bench.start(OURS)
        frameworks = await bench.watch(FRAMEWORKS, Tracked)
        await rig.each(range(GANGS), lambda number: bench.post(FRAMEWORKS, _gang(f"job{number:04}")))
        await rig.until(lambda: sum(bool(each.state) for each in frameworks.items.values()) > GANGS)
        await _quiet(frameworks)

        created: list[float] = []
        await bench.watch(
            PODS, Named, lambda pod: created.append(time.monotonic()) if "job" in pod.metadata.name else None
        )
        writes, cpu, began = frameworks.changes, process.cpu_sec, time.monotonic()
        await bench.api.request("DELETE", f"{PODS}/node0000", b'{"gracePeriodSeconds": 0}')
        await rig.until(lambda: created, 60)
        await rig.until(lambda: any(each.state == "AttemptPreparing" for each in frameworks.items.values()))
        await _quiet(frameworks)
        heartbeats.cancel()
        return {
            "first pod s": created[0] - began,
            "status writes": frameworks.changes - writes,
            "CPU s": process.cpu_sec - cpu,
            "peak MB": process.peak_mb,
        }


async def _add_full_node(bench: rig.Rig, name: str) -> None:
    await bench.add_node(name, synthetic.ALLOCATABLE)
    await bench.post(PODS, {"metadata": {"name": name}, **_pod(nodeName=name)})


async def _keep_nodes_ready(bench: rig.Rig) -> None:
    """Each reports every 20 s."""
    while True:
        for first in range(0, NODES, NODES // 20):
            nodes = (f"node{number:04}" for number in range(first, first + NODES // 20))
            await asyncio.gather(asyncio.sleep(1), *map(bench.report_ready, nodes))


async def _quiet(frameworks: rig.Mirror[Tracked]) -> None:
    await asyncio.sleep(5)
    await rig.settled(frameworks)


def _pod(**spec: str) -> Json:
    container = {"name": "main", "image": "busybox", "resources": {"limits": {"nvidia.com/gpu": synthetic.NODE_GPUS}}}
    return rig.template(schedulerName="default-scheduler", containers=[container], **spec)


def _gang(name: str) -> Json:
    return rig.framework(name, 1, _pod(), gang={})
