"""How soon the barrier lets go, how much it downloads, and what its process costs."""

import asyncio
import base64
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from typing import Any

from barrier import settings
from barrier.waiting import Waiter
from benchmarks import rig
from benchmarks.rig import FRAMEWORKS, OURS, PODS, Figures, Named, Rig, Tracked
from framework_controller.api import barrier
from framework_controller.api.addresses import is_full
from framework_controller.kube.blocking import Client
from framework_controller.kube.location import Location
from framework_controller.sandbox import furnishing, images

_WAITERS = 4


async def release(added: bool) -> Figures:
    """Real pods wait at the barrier for one more. From its address in the status, to the last first log line."""
    main = {"name": "main", "image": "busybox", "command": ["sh", "-c", "echo started; sleep inf"]}
    pod = rig.template(schedulerName="default-scheduler", containers=[main])
    if not added:
        mounts = [{"name": "files", "mountPath": barrier.DIRECTORY}]
        pod["spec"] |= {
            "serviceAccountName": furnishing.BARRIER_ACCOUNT,
            "initContainers": [{"name": barrier.ADDED_CONTAINER, "image": images.BARRIER, "volumeMounts": mounts}],
            "volumes": [{"name": "files", "emptyDir": {}}],
        }
    manifest = rig.framework("job", _WAITERS, pod, discovery={"barrier": added})
    late = rig.template(schedulerName="default-scheduler", containers=[main], schedulingGates=[{"name": "hold"}])
    manifest["spec"]["taskRoles"].append({"name": "late", "task": {"pod": late}})
    async with rig.fresh(nodes=2) as bench:
        await bench.start(OURS)
        frameworks = await bench.watch(FRAMEWORKS, Tracked)
        await bench.post(FRAMEWORKS, manifest)
        for index in range(_WAITERS):
            await _first_line(bench, f"job-a-{index}", barrier.ADDED_CONTAINER)
        await bench.patch(f"{PODS}/job-late-0", {"spec": {"schedulingGates": None}})
        await rig.until(lambda: (status := frameworks.items["job"].status) and is_full(status.addressed_tasks))
        full = time.time()
        await asyncio.sleep(5)  # so that asking for logs does not slow the pods down
        return {"release s": max([await _first_line(bench, f"job-a-{n}", "main") for n in range(_WAITERS)]) - full}


async def _first_line(bench: Rig, pod: str, container: str) -> float:
    while True:
        try:
            log = await bench.api.request(
                "GET", f"{PODS}/{pod}/log", query={"container": container, "timestamps": "true"}
            )
            return datetime.fromisoformat(log.split()[0].decode()).timestamp()
        except (IndexError, rig.ApiError):
            await asyncio.sleep(0.5)


class CountingClient(Client):
    downloads = 0

    def request(self, *arguments: Any, **options: Any) -> bytes:
        self.downloads += 1
        return super().request(*arguments, **options)


async def crowd() -> Figures:
    """200 barriers, as threads, wait while addresses come in over 20 s. One more runs as the real program."""
    size = 200
    async with rig.fresh() as bench:
        await bench.start(OURS)
        pods = await bench.watch(PODS, Named)
        await bench.post(FRAMEWORKS, rig.framework("job", size))
        await rig.until(lambda: len(pods.items) == size)
        kubeconfig = str(bench.sandbox.layout.kubeconfig)
        variables = {"FC_FRAMEWORK_NAMESPACE": "default", "FC_FRAMEWORK_NAME": "job", "KUBECONFIG": kubeconfig}
        clients = [CountingClient(Location(kubeconfig, None, False, None)) for _ in range(size)]
        process = await _start_barrier(bench.sandbox.layout.root, variables)
        with ThreadPoolExecutor(size) as pool:
            waits = [pool.submit(Waiter(client, settings.from_environment(variables)).wait) for client in clients]
            for index in range(size):
                await bench.report(f"job-a-{index}", "Running", index)
                await asyncio.sleep(0.1)
            await asyncio.gather(*map(asyncio.wrap_future, waits))
        return {"most downloads": max(each.downloads for each in clients)} | await _cost(process)


async def added_process() -> Figures:
    """It waits for 10 s, as it would in a pod, until the real ConfigMap of a job of 200 is put where it looks."""
    size = 200
    async with rig.fresh() as bench:
        await bench.start(OURS)
        pods = await bench.watch(PODS, Named)
        await bench.post(FRAMEWORKS, rig.framework("job", size, discovery={"barrier": True}))
        await rig.until(lambda: len(pods.items) == size)
        await rig.each(range(size), lambda index: bench.report(f"job-a-{index}", "Running", index))
        path, folder = "/api/v1/namespaces/default/configmaps/job-attempt", bench.sandbox.layout.root
        content = (await bench.poll(path, lambda found: "binaryData" in found))["binaryData"][barrier.FEED_KEY]
        variables = {"FC_FRAMEWORK_NAMESPACE": "default", "FC_FRAMEWORK_NAME": "job"}
        process = await _start_barrier(folder, variables | {barrier.FEED_VARIABLE: str(folder / "feed")})
        await asyncio.sleep(10)
        (folder / "new").write_bytes(base64.b64decode(content))
        (folder / "new").replace(folder / "feed")
        return await _cost(process)


async def _start_barrier(folder: Path, variables: dict[str, str]) -> asyncio.subprocess.Process:
    """Through a small parent, since a child's peak memory starts at its parent's."""
    measure = "import os, sys; _, code, use = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0); "
    measure += "print(code, use.ru_utime + use.ru_stime, use.ru_maxrss)"
    command = sys.executable, "-c", measure, Path(sys.executable).with_name("frameworkbarrier")
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.DEVNULL}
    return await asyncio.create_subprocess_exec(*command, cwd=folder, env=os.environ | variables, **pipes)


async def _cost(process: asyncio.subprocess.Process) -> Figures:
    code, cpu, kilobytes = map(float, (await process.communicate())[0].split())
    assert code == 0, "the barrier did not pass"
    return {"CPU s": cpu, "peak MB": kilobytes * 1024 / 1e6}
