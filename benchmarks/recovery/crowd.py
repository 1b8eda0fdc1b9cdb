"""Thousands of stand-ins for agents, with real tokens and the real protocol, for pods whose status is patched."""

import asyncio
import json
import random
import resource
import ssl
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import uvloop

from benchmarks import bystander, renewals, rig
from benchmarks.recovery.stage import IN_PLACE, PYTORCH
from benchmarks.rig import FRAMEWORKS, PODS, Json, Named, Program, Results, Rig, Tracked
from framework_controller.agent import protocol
from framework_controller.controller.main import collect_garbage_seldom

_IDLE_SEC = 35  # long enough to hold a write of the progress


class StandIn:
    def __init__(self, size: int) -> None:
        self._size = size
        self.count, self.phase, self.started_at = 0, "Running", 0.0
        self._failure: Json = {}

    async def connect(self, directions: Json, tls: ssl.SSLContext, token: str) -> None:
        self._reader, self._writer = await asyncio.open_connection(directions["host"], directions["port"], ssl=tls)
        self._send({"token": token, "framework": "job"})
        self._report()
        assert json.loads(await self._reader.readline())["command"] == "Run"

    async def obey(self, log: Path) -> None:
        while line := await self._reader.readline():
            order = json.loads(line)
            if order["command"] == "Stop" and self.phase != "Stopped":
                self.phase = "Stopped"
                self._report()
            elif order["command"] == "Run" and order["restartCount"] > self.count:
                assert order["variables"]["WORLD_SIZE"] == str(self._size)
                self.count, self.phase, self.started_at, self._failure = (
                    order["restartCount"],
                    "Running",
                    time.time(),
                    {},
                )
                self._report()
        words = await asyncio.to_thread(log.read_text)
        raise ConnectionError(f"the controller has hung up. Its log ends:\n{words[-2000:]}")

    async def beat(self, offset: float) -> None:
        await asyncio.sleep(offset)
        while True:
            self._report()
            await asyncio.sleep(protocol.HEARTBEAT_SEC)

    def crash(self) -> None:
        self.phase, self._failure = "Failed", {"failure": {"exitCode": 1, "message": "ValueError"}}
        self._report()

    def _report(self) -> None:
        progress = {"hasStepped": True, "step": int(time.time()), "progressAgeSec": 0.1}
        self._send({"restartCount": self.count, "phase": self.phase, **progress, **self._failure})

    def _send(self, message: Json) -> None:
        self._writer.write(json.dumps(message).encode() + b"\n")


def measure(size: int, program: Program, repeats: int) -> Results:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    collect_garbage_seldom()  # real agents would take nothing of these cores
    return uvloop.run(_measure(size, program, repeats))


async def _measure(size: int, program: Program, repeats: int) -> Results:
    results: Results = defaultdict(lambda: defaultdict(list))
    async with rig.fresh() as bench, asyncio.TaskGroup() as group:
        process = await bench.start(program, "--agent-address=127.0.0.1:0")
        pods, frameworks = await bench.watch(PODS, Named), await bench.watch(FRAMEWORKS, Tracked)
        recovery = {"inPlace": True, "hangTimeoutSec": 600, "progressPattern": r"step (\d+)"}
        spec = IN_PLACE | PYTORCH | {"recovery": recovery, "retryPolicy": {"maxRetryCount": -1}}
        await bench.post(FRAMEWORKS, rig.framework("job", size, **spec))
        await rig.until(lambda: len(pods.items) == size)
        await rig.each(range(size), lambda index: bench.report(f"job-a-{index}", "Running", index))
        rng, work = random.Random(0), []

        def set_to_work(agent: StandIn) -> None:
            work.append(group.create_task(agent.obey(process.log)))
            work.append(group.create_task(agent.beat(rng.uniform(0, protocol.HEARTBEAT_SEC))))

        unconnected_mb = process.peak_mb
        agents = await _connect(bench, pods, set_to_work)
        await rig.settled(frameworks)
        renewed_at = await renewals.watch(bench)
        for count in range(1, repeats + 1):
            del renewed_at[:-1]
            cpu, writes = process.cpu_sec, frameworks.changes
            await asyncio.sleep(_IDLE_SEC)
            idle = {"idle CPU %": 100 * (process.cpu_sec - cpu) / _IDLE_SEC, "idle writes": frameworks.changes - writes}
            async with bystander.waits(bench) as of_others:
                writes, began = frameworks.changes, time.time()
                agents[count].crash()
                await rig.until(lambda count=count: all(each.count == count for each in agents))
            await rig.settled(frameworks)
            figures = {
                "released s": max(each.started_at for each in agents) - began,
                "others wait s": max(of_others),
                "writes": frameworks.changes - writes,
                "pods made, gone": len(pods.uids) - size + size - len(pods.items),
                "longest Lease gap s": renewals.longest_gap(renewed_at),
                "MB before agents": unconnected_mb,
                "peak MB": process.peak_mb,
            }
            rig.add(results, f"{size} agents", figures | idle)
        for task in work:
            task.cancel()
    return results


async def _connect(bench: Rig, pods: rig.Mirror[Named], then: Callable[[StandIn], None]) -> list[StandIn]:
    directions = json.loads(await bench.agent_directions("job"))
    tls = ssl.create_default_context(cadata=directions["certificates"])
    tls.check_hostname = False
    agents = [StandIn(len(pods.items)) for _ in pods.items]

    async def connect(index: int) -> None:
        token = await bench.agent_token(pods.items[f"job-a-{index}"].metadata)
        await agents[index].connect(directions, tls, token)
        then(agents[index])

    await rig.each(range(len(agents)), connect)
    return agents
