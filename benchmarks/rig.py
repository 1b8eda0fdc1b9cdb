"""A fresh sandbox, a controller to measure in it, and the means to watch both."""

import asyncio
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from framework_controller.agent import protocol
from framework_controller.api import names
from framework_controller.kube.connection import Connection, connect
from framework_controller.kube.errors import ApiError
from framework_controller.kube.informer import Informer
from framework_controller.sandbox import images
from framework_controller.sandbox.cluster import Sandbox
from framework_controller.sandbox.layout import Layout

T = TypeVar("T", bound="Named")
Json = dict[str, Any]
Figures = dict[str, float]
Results = dict[str, dict[str, list[float]]]  # by subject and figure

PODS = "/api/v1/namespaces/default/pods"
FRAMEWORKS = names.frameworks_path("default")
AT_A_TIME = 16
PATIENCE_SEC = 600


@dataclass(frozen=True)
class Program:
    label: str
    command: tuple[str, ...]
    config: Json


OURS = Program("ours", (str(Path(sys.executable).with_name("frameworkcontroller")),), {"barrierImage": images.BARRIER})


class Rig:
    def __init__(self, sandbox: Sandbox, api: Connection, stack: contextlib.AsyncExitStack) -> None:
        self.sandbox = sandbox
        self.api = api
        self._stack = stack

    def spawn(self, program: Program, *flags: str) -> "Process":
        directory = Path(tempfile.mkdtemp(dir=self.sandbox.layout.root))
        (directory / "frameworkcontroller.yaml").write_text(json.dumps(program.config))
        variables = {"KUBECONFIG": str(self.sandbox.layout.kubeconfig), "PYTHONPATH": os.environ.get("PYTHONPATH", "")}
        with (directory / "log").open("wb") as log:
            process = subprocess.Popen([*program.command, *flags], cwd=directory, env=variables, stdout=log, stderr=log)
        self._stack.callback(lambda: (process.kill(), process.wait()))
        return Process(process, directory / "log")

    async def start(self, program: Program, *flags: str) -> "Process":
        """Returns once it has served a Framework."""
        process = self.spawn(program, *flags)
        probing = asyncio.create_task(self.probe())
        await until(lambda: probing.done() or process.popen.poll() is not None)
        if probing.cancel():
            raise RuntimeError(f"{program.label} has exited: {process.log.read_text()[-2000:]}")
        await probing
        return process

    async def probe(self) -> None:
        manifest = framework("probe", 0, executionType="Stop") | {"metadata": {"generateName": "probe"}}
        while True:
            with contextlib.suppress(ApiError):  # the CRD may not be there yet
                path = f"{FRAMEWORKS}/{(await self.post(FRAMEWORKS, manifest))['metadata']['name']}"
                break
            await asyncio.sleep(0.1)
        await self.completed(path)

    async def completed(self, path: str) -> Json:
        return await self.poll(path, lambda found: (found.get("status") or {}).get("state") == "Completed")

    async def poll(self, path: str, condition: Callable[[Json], bool], pause_sec: float = 0.05) -> Json:
        async with asyncio.timeout(PATIENCE_SEC):
            while not condition(found := await self.get(path)):  # noqa: ASYNC110
                await asyncio.sleep(pause_sec)
        return found

    async def get(self, path: str) -> Any:
        return json.loads(await self.api.request("GET", path))

    async def post(self, path: str, body: Json) -> Any:
        return json.loads(await self.api.request("POST", path, json.dumps(body).encode()))

    async def patch(self, path: str, patch: Json) -> None:
        headers = {"Content-Type": "application/merge-patch+json"}
        await self.api.request("PATCH", path, json.dumps(patch).encode(), headers=headers)

    async def report(self, pod: str, phase: str, number: int = 1, uid: str = "", message: str = "") -> None:
        """As a kubelet would. With `uid`, it cannot hit a later pod of that name."""
        now = _now()
        ended = {"terminated": {"exitCode": int(phase == "Failed"), "finishedAt": now, "message": message}}
        state = {"running": {"startedAt": now}} if phase == "Running" else ended
        container = {"name": "main", "image": "busybox", "imageID": "", "state": state}
        status = {"phase": phase, "containerStatuses": [container]}
        address = {"podIP": f"10.1.{number // 250}.{number % 250 + 1}"} if phase == "Running" else {}
        precondition = {"metadata": {"uid": uid}} if uid else {}
        await self.patch(f"{PODS}/{pod}/status", {"status": status | address} | precondition)

    async def agent_directions(self, job: str) -> str:
        """The file that tells a job's agents how to reach the controller."""
        config_map = await self.get(f"/api/v1/namespaces/default/configmaps/{job}-attempt")
        return str(config_map["data"][".agent-controller"])

    async def agent_token(self, pod: "Identity") -> str:
        """As a kubelet would ask for it."""
        bound_to = {"apiVersion": "v1", "kind": "Pod", "name": pod.name, "uid": pod.uid}
        request = {"spec": {"audiences": [protocol.AUDIENCE], "boundObjectRef": bound_to}}
        reply = await self.post("/api/v1/namespaces/default/serviceaccounts/default/token", request)
        return str(reply["status"]["token"])

    async def add_node(self, name: str, capacity: Json) -> None:
        """It has no kubelet, so it stays ready only while that is reported."""
        status = {"capacity": capacity, "conditions": [{"type": "Ready", "status": "True"}]}
        await self.post("/api/v1/nodes", {"metadata": {"name": name}, "status": status})
        await self.patch(f"/api/v1/nodes/{name}", {"spec": {"taints": None}})

    async def report_ready(self, node: str) -> None:
        ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": _now()}
        await self.patch(f"/api/v1/nodes/{node}/status", {"status": {"conditions": [ready]}})

    async def watch(self, path: str, shape: type[T], on_change: Callable[[T], None] = lambda _: None) -> "Mirror[T]":
        mirror = Mirror(on_change)
        informer = Informer(self.api, path, {}, msgspec.json.Decoder(shape).decode, mirror)
        await informer.list()
        mirror.close = self._stack.callback(asyncio.create_task(informer.run()).cancel)
        return mirror


class Process:
    def __init__(self, popen: subprocess.Popen[bytes], log: Path) -> None:
        self.popen = popen
        self.log = log

    @property
    def cpu_sec(self) -> float:
        return cpu_sec(self.popen.pid)

    @property
    def peak_mb(self) -> float:
        return memory_mb(self.popen.pid, "VmHWM")

    async def idle(self) -> None:
        """Until it has used next to no CPU for a second and a half, which outlasts any pause between two passes."""
        cpu = -1.0
        while self.cpu_sec > cpu + 0.01:
            cpu = self.cpu_sec
            await asyncio.sleep(1.5)

    async def stop(self) -> None:
        self.popen.terminate()
        await asyncio.to_thread(self.popen.wait)


def cpu_sec(pid: int) -> float:
    return time.clock_gettime(~pid << 3 | 2)  # Linux's id for that process's CPU clock


def memory_mb(pid: int, field: str) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6


def _now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


class Identity(msgspec.Struct):
    name: str
    uid: str


class Named(msgspec.Struct):
    metadata: Identity


class Progress(msgspec.Struct, rename="camel"):
    state: str = ""
    message: str = ""
    addressed_tasks: str | None = None


class Tracked(Named):
    status: Progress | None = None

    @property
    def state(self) -> str:
        return self.status.state if self.status else ""


class Mirror(Generic[T]):
    """The objects that a watch shows, by name."""

    def __init__(self, on_change: Callable[[T], None]) -> None:
        self.items: dict[str, T] = {}
        self.uids: set[str] = set()  # of all that there have been
        self.changes = 0  # after their creation
        self.close: Callable[[], object] = lambda: None
        self._on_change = on_change

    def changed(self, item: T) -> None:
        self.changes += item.metadata.uid in self.uids
        self.uids.add(item.metadata.uid)
        self.items[item.metadata.name] = item
        self._on_change(item)

    def deleted(self, item: T, document: bytes) -> None:
        self.items.pop(item.metadata.name, None)

    def listed(self, items: list[T], version: int) -> None:
        self.items.clear()
        for item in items:
            self.changed(item)


@contextlib.asynccontextmanager
async def fresh(nodes: int = 0, gpus: int = 0, **options: Any) -> AsyncIterator[Rig]:
    async with contextlib.AsyncExitStack() as stack:
        sandbox = Sandbox(Layout(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="benchmark-")))))
        sandbox.up(nodes, gpus, controller=False, **options)
        stack.callback(sandbox.down)
        api = await stack.enter_async_context(connect(sandbox.location))
        yield Rig(sandbox, api, stack)


def add(results: Results, subject: str, figures: Figures) -> None:
    print(f"{subject}: {', '.join(f'{value:.2f} {name}' for name, value in figures.items())}", file=sys.stderr)
    for name, value in figures.items():
        results[subject][name].append(value)


async def until(condition: Callable[[], object], seconds: float = PATIENCE_SEC) -> None:
    async with asyncio.timeout(seconds):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


async def settled(mirror: Mirror[Any]) -> None:
    """Until nothing has changed for 3 s."""
    seen = -1
    while seen != mirror.changes:
        seen = mirror.changes
        await asyncio.sleep(3)


async def each(items: Iterable[Any], request: Callable[[Any], Awaitable[object]]) -> None:
    remaining = iter(items)

    async def work() -> None:
        for item in remaining:
            await request(item)

    await asyncio.gather(*(work() for _ in range(AT_A_TIME)))


def template(**spec: Any) -> Json:
    """Unless told otherwise, of a pod that no scheduler takes."""
    container = {"name": "main", "image": "busybox", "command": ["true"]}
    return {"spec": {"restartPolicy": "Never", "schedulerName": "nobody", "containers": [container], **spec}}


def framework(name: str, size: int, pod: Json | None = None, **spec: Any) -> Json:
    """With every field that FrameworkController needs."""
    policy = {"minFailedTaskCount": 1, "minSucceededTaskCount": -1}
    role = {
        "name": "a",
        "taskNumber": size,
        "frameworkAttemptCompletionPolicy": policy,
        "task": {"pod": pod or template()},
    }
    spec = {"executionType": "Start", "taskRoles": [role], **spec}
    return {"apiVersion": names.API_VERSION, "kind": names.KIND, "metadata": {"name": name}, "spec": spec}
