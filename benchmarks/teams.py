"""Teams and claimed devices, with real pods and the real scheduler."""

import asyncio
import contextlib
import dataclasses
import json
import random
import subprocess
import sys
import time
from datetime import datetime
from pathlib import Path

from benchmarks import rig
from benchmarks.recovery import stage
from benchmarks.rig import FRAMEWORKS, PODS, Figures, Json, Named, Program, Results, Tracked
from framework_controller.api import names
from framework_controller.sandbox import furnishing

_SAVE_SEC, _GIVE_UP_SEC = 3, 60
_SAVER = f"""
import os, signal, time
signal.signal(signal.SIGUSR1, lambda *_: (time.sleep({_SAVE_SEC}), os._exit(0)))
time.sleep(9999)
"""
_SIZES = [(1, 1)] * 3 + [(2, 1)] * 3 + [(1, 2), (3, 1), (4, 1), (2, 2), (3, 2), (2, 4)]  # pods, and the GPUs of each


class _Pod(Named):
    status: Json


def reclaim(program: Program, repeats: int) -> Results:
    """Four gangs that have just started hold all 8 GPUs, and take 3 s to save. A team returns with two for its 6."""
    teams = {"teams": {"returning": {"guaranteedGpus": 6}}}
    with stage.fresh(gpus=4) as here:
        (config := here.sandbox.layout.root / "config.json").write_text(json.dumps(teams))
        here.start_controller(f"--config={config}", program=program)
        here.sandbox.furnish_namespace("returning")
        return stage.in_turns(repeats, {"guarantee": lambda: _reclaim(here)})


def _reclaim(here: stage.Stage) -> Figures:
    own = names.frameworks_path("returning")
    for number in range(4):
        pod = _pod({"image": "localhost/sandbox/python", "command": ["python3", "-c", _SAVER]}, 1)
        here.client.request(
            "POST", FRAMEWORKS, rig.framework(f"job{number}", 2, pod, gang={}, recovery={"saveSignal": "SIGUSR1"})
        )
    stage.until(lambda: all(e.get("readyTasks") == "2/2" for e in _statuses(here, FRAMEWORKS)))
    time.sleep(2)  # for the handlers
    began = time.monotonic()
    for name, size in (("first", 4), ("second", 2)):
        here.client.request("POST", own, rig.framework(name, size, _pod({"command": ["sleep", "9999"]}, 1), gang={}))

    def has_them() -> bool:
        return all(each.get("gang", {}).get("phase") == "Admitted" for each in _statuses(here, own))

    stage.until(lambda: has_them() or time.monotonic() > began + _GIVE_UP_SEC)
    figures = {"admitted": has_them(), "beyond the save s": time.monotonic() - began - _SAVE_SEC}
    saved = [each["lastSave"]["result"] for each in _statuses(here, FRAMEWORKS) if "lastSave" in each]
    for path in (FRAMEWORKS, own):
        for each in here.client.get(path)["items"]:
            here.client.request("DELETE", f"{path}/{each['metadata']['name']}")
    stage.until(lambda: not here.client.get("/api/v1/pods")["items"])
    return figures | {"victims that saved": saved.count("Ended")}


def _statuses(here: stage.Stage, path: str) -> list[Json]:
    return [each.get("status", {}) for each in here.client.get(path)["items"]]


async def claims(program: Program, seed: int) -> Figures:
    """12 gangs compete for 8 GPUs that they claim, every third as a plain resource. The controller is killed once."""
    rng, pods = random.Random(seed), dict[str, _Pod]()
    jobs = {f"job{number:02}": size for number, size in enumerate(rng.sample(_SIZES, len(_SIZES)))}
    async with rig.fresh(nodes=2, gpus=4, claims=True) as bench:
        program = dataclasses.replace(program, command=(*program.command, "--no-leader-elect"))
        process = await bench.start(program)
        for gpus in (1, 2, 4):
            await bench.post("/apis/resource.k8s.io/v1/namespaces/default/resourceclaimtemplates", _template(gpus))

        def note(pod: _Pod) -> None:
            """A kubelet may forget a container's times once its pod is being deleted."""
            if pod.metadata.uid not in pods or pods[pod.metadata.uid].status["phase"] not in ("Succeeded", "Failed"):
                pods[pod.metadata.uid] = pod

        await bench.watch(PODS, _Pod, note)
        frameworks = await bench.watch(FRAMEWORKS, Tracked)
        for number, (name, (size, gpus)) in enumerate(jobs.items()):
            pod = _pod({"command": ["sleep", str(rng.randint(20, 30))]}, gpus, is_claimed=number % 3 > 0)
            await bench.post(FRAMEWORKS, rig.framework(name, size, pod, gang={}))

        def ended() -> list[str]:
            return [name for name in jobs if name in frameworks.items and frameworks.items[name].state == "Completed"]

        with contextlib.suppress(TimeoutError):
            await rig.until(lambda: len(ended()) >= 4, 400)
            process.popen.kill()
            await asyncio.sleep(5)
            bench.spawn(program)
            await rig.until(lambda: len(ended()) == len(jobs), 400)
        statuses = {name: (await bench.get(f"{FRAMEWORKS}/{name}"))["status"] for name in jobs}
        figures = {
            "succeeded": sum(each["message"] == "Succeeded" for each in statuses.values()),
            "further tries": sum(each["attemptStatus"]["id"] for each in statuses.values()),
            "started in part": sum(
                _has_started_in_part(name, size, list(pods.values())) for name, (size, _) in jobs.items()
            ),
        }
        await asyncio.sleep(4)
        command = (
            Path(sys.executable).with_name("frameworkctl"),
            "usage",
            "-ojson",
            "--kubeconfig",
            bench.sandbox.layout.kubeconfig,
        )
        if rows := json.loads((await asyncio.to_thread(subprocess.run, command, capture_output=True)).stdout or "[]"):
            held = sum(jobs[pod.metadata.name[:5]][1] * _seconds(pod.status) for pod in pods.values())
            figures["usage off by %"] = 100 * abs(sum(row["gpuSeconds"] for row in rows) / held - 1)
        return figures


def _has_started_in_part(job: str, size: int, pods: list[_Pod]) -> bool:
    """Whether a container began before the last pod had its node."""
    own = [pod.status for pod in pods if pod.metadata.name.startswith(job)][-size:]
    bound = [
        c["lastTransitionTime"]
        for e in own
        for c in e.get("conditions", ())
        if (c["type"], c["status"]) == ("PodScheduled", "True")
    ]
    starts = [
        state["startedAt"]
        for each in own
        for c in each.get("containerStatuses", ())
        for state in c["state"].values()
        if state.get("startedAt")
    ]
    return bool(starts) and (len(bound) < size or min(starts) < max(bound))


def _seconds(status: Json) -> float:
    """The pods of a failed try have not run."""
    if not (end := next((e["state"]["terminated"]["finishedAt"] for e in status.get("containerStatuses", ())), None)):
        return 0
    return (datetime.fromisoformat(end) - datetime.fromisoformat(status["startTime"])).total_seconds()


def _template(gpus: int) -> Json:
    selector = {
        "cel": {"expression": f'device.capacity["{furnishing.GPU_DRIVER}"].memory.isGreaterThan(quantity("40Gi"))'}
    }
    wish = {"deviceClassName": furnishing.GPU_DRIVER, "count": gpus, "selectors": [selector] * (gpus > 1)}
    return {
        "metadata": {"name": f"gpus-{gpus}"},
        "spec": {"spec": {"devices": {"requests": [{"name": "gpus", "exactly": wish}]}}},
    }


def _pod(container: Json, gpus: int, is_claimed: bool = False) -> Json:
    resources = {"claims": [{"name": "gpus"}]} if is_claimed else {"limits": {furnishing.GPU: gpus}}
    return rig.template(
        schedulerName="default-scheduler",
        containers=[{"name": "main", "image": "busybox", "resources": resources} | container],
        resourceClaims=[{"name": "gpus", "resourceClaimTemplateName": f"gpus-{gpus}"}] * is_claimed,
        terminationGracePeriodSeconds=1,
    )
