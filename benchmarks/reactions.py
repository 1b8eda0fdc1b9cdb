"""How soon a standby takes over, a wait is explained, and a failure is told."""

import signal
import time
from collections import defaultdict
from dataclasses import replace

from aiohttp import test_utils, web

from benchmarks import rig
from benchmarks.rig import FRAMEWORKS, OURS, PODS, Figures, Named, Tracked


async def failover() -> Figures:
    """From the signal until the standby has served a new Framework."""
    figures = {}
    async with rig.fresh() as bench:
        leader = await bench.start(OURS)
        for ending in (signal.SIGTERM, signal.SIGKILL):
            standby = bench.spawn(OURS)
            await rig.until(lambda log=standby.log: "standing by" in log.read_text())
            began = time.monotonic()
            leader.popen.send_signal(ending)
            await rig.until(lambda log=standby.log: "watching Frameworks" in log.read_text())
            pods = await bench.watch(PODS, Named)
            await bench.post(FRAMEWORKS, rig.framework(name := ending.name.lower(), 1))
            await rig.until(lambda pods=pods, name=name: f"{name}-a-0" in pods.items)
            figures[f"{ending.name} s"], leader = time.monotonic() - began, standby
    return figures


async def explanation() -> Figures:
    """From the submission of a Framework whose pod cannot start, until its message says why."""
    container = {"name": "main", "image": "busybox"}
    faults = {
        "no node": {"nodeSelector": {"no": "such"}},
        "no image": {"containers": [container | {"image": "nosuch"}]},
        "not found": {
            "containers": [container | {"volumeMounts": [{"name": "v", "mountPath": "/v"}]}],
            "volumes": [{"name": "v", "secret": {"secretName": "nosuch"}}],
        },
        "unknown field": {"nodeSelecter": {}},
    }
    figures = {}
    async with rig.fresh(nodes=1) as bench:
        await bench.start(OURS)
        frameworks = await bench.watch(FRAMEWORKS, Tracked)
        for text, fault in faults.items():
            name, began = text.replace(" ", ""), time.monotonic()
            await bench.post(
                FRAMEWORKS, rig.framework(name, 1, rig.template(schedulerName="default-scheduler", **fault))
            )
            await rig.until(lambda name=name, text=text: text in str(frameworks.items.get(name)))
            figures[f"{text} s"] = time.monotonic() - began
    return figures


async def notification() -> Figures:
    """From a pod's failure until a server on loopback is told, also if the leader gets SIGTERM at that moment."""
    arrivals: dict[str, list[float]] = defaultdict(list)

    async def receive(request: web.BaseRequest) -> web.Response:
        arrivals[(await request.json())["title"]].append(time.monotonic())
        return web.Response()

    figures = {}
    async with test_utils.RawTestServer(receive) as server, rig.fresh() as bench:
        destination = {"url": f"json://127.0.0.1:{server.port}/", "namespaces": ["*"]}
        program = replace(OURS, config=OURS.config | {"destinations": {"team": destination}})
        leader, standby = await bench.start(program), bench.spawn(program)
        await rig.until(lambda: "standing by" in standby.log.read_text())
        pods = await bench.watch(PODS, Named)
        for name in ("steady", "failover"):
            await bench.post(FRAMEWORKS, rig.framework(name, 1, notify={"to": "team", "when": ["Failed"]}))
            await rig.until(lambda name=name: f"{name}-a-0" in pods.items)
            began, told = time.monotonic(), arrivals[f"default/{name} has failed"]
            if name == "failover":
                leader.popen.terminate()
            await bench.report(f"{name}-a-0", "Failed")
            await rig.until(lambda told=told: told)
            figures[f"{name} s"] = told[0] - began
        await bench.completed(f"{FRAMEWORKS}/failover")
        await standby.idle()
    return figures | {"messages of 2": sum(map(len, arrivals.values()))}
