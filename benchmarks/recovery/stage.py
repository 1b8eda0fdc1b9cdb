"""A sandbox with real kubelets, in which jobs note what happens to them on a shared volume."""

import contextlib
import itertools
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from benchmarks import rig
from benchmarks.rig import FRAMEWORKS, OURS, PODS, Figures, Json, Results
from framework_controller.kube.errors import ApiError
from framework_controller.sandbox import images, tools
from framework_controller.sandbox.cluster import Sandbox
from framework_controller.sandbox.layout import GATEWAY, Layout

T = TypeVar("T")

IN_PLACE = {"recovery": {"inPlace": True}, "retryPolicy": {"maxRetryCount": 3}}
PYTORCH = {"discovery": {"presets": ["pytorch"]}}
NOTE = 'note() { echo "$(date +%s.%N) $1 $FC_TASK_INDEX" >>"$BOARD/events"; }; '
TORCHRUN = ("python", "-m", "torch.distributed.run")
TRAINER = "/mnt/trainer.py"


def until(condition: Callable[[], T]) -> T:
    deadline = time.monotonic() + 180
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError("the job did not get there")
        time.sleep(0.05)
    return value


def in_turns(repeats: int, subjects: dict[str, Callable[[], Figures]]) -> Results:
    """Every other round is in reverse, so that no subject always follows the same one."""
    results: Results = defaultdict(lambda: defaultdict(list))
    for number in range(repeats):
        for subject, measure in list(subjects.items())[:: -1 if number % 2 else 1]:
            rig.add(results, subject, measure())
    return results


class Stage:
    def __init__(self, sandbox: Sandbox, stack: contextlib.ExitStack, torch: Path | None) -> None:
        self.sandbox, self.client, self.torch = sandbox, sandbox.client(), torch
        self._stack = stack
        self._numbers = itertools.count()

    def start_controller(self, *flags: str, program: rig.Program = OURS) -> rig.Process:
        log = self.sandbox.layout.logs / f"controller-{next(self._numbers)}.log"
        command = [*self.sandbox.entering(), *program.command, f"--agent-address={GATEWAY}:8444", *flags]
        with log.open("wb") as file:
            variables = {"KUBECONFIG": str(self.sandbox.layout.inner_kubeconfig)}
            process = subprocess.Popen([shutil.which(command[0]), *command[1:]], env=variables, stderr=file)
        self._stack.callback(lambda: (process.kill(), process.wait()))
        until(lambda: "watching Frameworks" in log.read_text() or "standing by" in log.read_text())
        return rig.Process(process, log)

    def under_each(
        self, programs: list[rig.Program], subjects: dict[str, Callable[[], Figures]]
    ) -> dict[str, Callable[[], Figures]]:
        """Each program's turn at a subject follows the other's at once, since the machine's speed drifts."""
        return {
            f"{program.label} {subject}": partial(self._under, program, measure)
            for subject, measure in subjects.items()
            for program in programs
        }

    def _under(self, program: rig.Program, measure: Callable[[], Figures]) -> Figures:
        with self.start_controller(program=program).popen as process:
            try:
                return measure()
            finally:
                process.terminate()

    @contextlib.contextmanager
    def job(
        self,
        size: int,
        command: list[str],
        variables: Json | None = None,
        apart: bool = False,
        role: Json | None = None,
        **spec: Any,
    ) -> Iterator["Job"]:
        """With `apart`, each pod takes a GPU on a node of its own."""
        job = Job(self, f"job{next(self._numbers)}")
        pod = self.pod(job, command, variables or {})
        if apart:
            own = {
                "labelSelector": {"matchLabels": {"FC_FRAMEWORK_NAME": job.name}},
                "topologyKey": "kubernetes.io/hostname",
            }
            pod["spec"]["affinity"] = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [own]}}
            pod["spec"]["containers"][0]["resources"] = {"limits": {"nvidia.com/gpu": 1}}
        framework = rig.framework(job.name, size, pod, **spec)
        framework["spec"]["taskRoles"][0] |= role or {}
        self.client.request("POST", FRAMEWORKS, framework)
        yield job
        self.client.request("DELETE", f"{FRAMEWORKS}/{job.name}", {"propagationPolicy": "Foreground"})
        until(lambda: not self.get(f"{FRAMEWORKS}/{job.name}"))

    def pod(self, job: "Job", command: list[str], variables: Json) -> Json:
        volumes: list[Json] = [{"name": "shared", "persistentVolumeClaim": {"claimName": "shared"}}]
        mounts, variables = [{"name": "shared", "mountPath": "/mnt"}], variables | {"BOARD": f"/mnt/{job.name}"}
        if self.torch:
            volumes.append({"name": "torch", "hostPath": {"path": str(self.torch)}})
            mounts.append({"name": "torch", "mountPath": "/torch"})
            variables |= {"PATH": "/torch/bin:/usr/bin:/bin", "PYTHONPATH": ""}
        container = {"name": "main", "image": images.PYTHON, "command": command, "volumeMounts": mounts}
        container["env"] = [{"name": key, "value": value} for key, value in variables.items()]
        return {"spec": {"restartPolicy": "Never", "containers": [container], "volumes": volumes}}

    def get(self, path: str) -> Json | None:
        try:
            return self.client.get(path)
        except ApiError as error:
            if error.status != 404:
                raise
            return None


class Job:
    def __init__(self, stage: Stage, name: str) -> None:
        self.name = name
        self.board = stage.sandbox.layout.shared / name
        self.board.mkdir()
        (self.board / "events").touch()
        self._stage = stage

    def times(self, event: str) -> list[float]:
        lines = (self.board / "events").read_text().split("\n")[:-1]
        return [float(words[0]) for words in map(str.split, lines) if words[1] == event]

    def time_of(self, event: str, count: int = 1) -> float:
        """Waits until it has happened that often."""
        return until(lambda: sorted(self.times(event))[count - 1 :])[0]

    def order(self, name: str, content: str = "") -> None:
        (self.board / "draft").write_text(content)
        (self.board / "draft").rename(self.board / name)

    def status(self) -> Json:
        return json.loads(self._stage.client.request("GET", f"{FRAMEWORKS}/{self.name}")).get("status") or {}

    def pod_uids(self) -> set[str]:
        pods = self._stage.client.get(PODS, {"labelSelector": f"FC_FRAMEWORK_NAME={self.name}"})["items"]
        return {pod["metadata"]["uid"] for pod in pods}

    def settle(self) -> None:
        """Until the kubelets have reported every pod, so that no subject is timed while its start goes on."""
        until(lambda: len(set(self.status().get("readyTasks", "0/1").split("/"))) == 1)
        time.sleep(2)


@contextlib.contextmanager
def fresh(with_torch: bool = False, nodes: int = 2, gpus: int = 0) -> Iterator[Stage]:
    torch = tools.pytorch(lambda line: print(line, file=sys.stderr)) if with_torch else None
    with contextlib.ExitStack() as stack:
        sandbox = Sandbox(Layout(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="benchmark-")))))
        sandbox.up(nodes, gpus, controller=False)
        stack.callback(sandbox.down)
        for script in ("trainer.py", "resuming_trainer.py"):
            shutil.copy(Path(__file__).with_name(script), sandbox.layout.shared)
        yield Stage(sandbox, stack, torch)
