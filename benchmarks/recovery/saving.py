"""Real trainers through every kind of planned stop, and how their goodput compares with their own time stamps."""

import contextlib
import itertools
import random
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from typing import Any

from benchmarks import rig
from benchmarks.recovery import stage as stages
from benchmarks.recovery.stage import PYTORCH, TORCHRUN, Job, Stage, until
from benchmarks.rig import FRAMEWORKS, Figures, Json, Results
from framework_controller.api.goodput import goodput as goodput_of

_NODES = 3
_SHORTEST_RESTART_SEC = 2
_STEPS_FOR_A_STOP = 160  # more than are made between two stops
_SAVING = {
    "ddp": {"saveSignal": "SIGUSR1", "checkpointPattern": r"saved (\d+)", "progressPattern": r"step (\d+)"},
    "trainer": {"saveSignal": "SIGUSR1"},
    "jit": {"saveSignal": "SIGTERM", "saveTimeoutSec": 30},  # Trainer with enable_jit_checkpoint
}
_PATCH = {"Content-Type": "application/json-patch+json"}


def stops(kind: str, repeats: int) -> Results:
    """One job for each kind of stop, which it meets `repeats` times."""
    results: Results = defaultdict(lambda: defaultdict(list))
    steps, chance = _STEPS_FOR_A_STOP * (repeats + 1), random.Random(0)
    with stages.fresh(with_torch=True, nodes=_NODES, gpus=1) as stage:
        stage.start_controller()
        with _training(stage, kind, steps, _SAVING[kind], gang={}) as job:
            undisturbed = _finished(job)
        for name, (stop, options) in _STOPS.items():
            with _training(stage, kind, steps, _SAVING[kind], **options) as job:
                for number in range(repeats):
                    _await_steps(job, 4)
                    time.sleep(chance.random())
                    runs, redone = _runs(job), _redone(job)
                    stop(stage, job, number)
                    until(lambda: _runs(job) > runs and job.status()["activity"] == "running")  # noqa: B023
                    _await_steps(job, 2)
                    save = job.status()["lastSave"]
                    rig.add(results, name, {"steps redone": _redone(job) - redone, "save (s)": save["seconds"]})
                is_same = _finished(job) == undisturbed
                counted = job.status()["retryPolicyStatus"]["accountableRetriedCount"]
                rig.add(results, name, {"same weights": is_same, "retries counted": counted})
    return results


def goodput(repeats: int) -> Results:
    with stages.fresh(with_torch=True, nodes=_NODES, gpus=1) as stage:
        stage.start_controller()
        return stages.in_turns(repeats, {kind: partial(_through_troubles, stage, kind) for kind in ("ddp", "trainer")})


def _through_troubles(stage: Stage, kind: str) -> Figures:
    """It saves only every 30 steps, so each trouble loses some."""
    recovery = {"hangTimeoutSec": 10, "progressPattern": _SAVING[kind].get("progressPattern")}
    with _training(stage, kind, 200, recovery, gang={"preemptible": True}) as job:
        troubles = partial(job.order, "fault-1", "crash"), partial(job.order, "fault-1", "hang")
        for step, trouble in zip((45, 105, 165), (*troubles, partial(_make_way, stage, job, 0)), strict=True):
            until(lambda: any(int(each[2]) >= step for each in _steps(job)))  # noqa: B023
            trouble()
        status = until(lambda: (status := job.status())["state"] == "Completed" and status)
        kept = _seconds_by_step(_steps(job))
        moments = status["startTime"], status["attemptStatus"]["finishTime"]
        start, end = (datetime.fromisoformat(each).timestamp() for each in moments)
        true = 100 * sum(kept.values()) / (end - start - status["secondsSpent"]["queued"])
        reported = 100 * goodput_of(status["secondsSpent"])
        return {
            "runs": len(status["previousAttempts"]) + 1,
            "reported (%)": reported,
            "its own (%)": true,
            "points apart": abs(reported - true),
        }


@contextlib.contextmanager
def _training(stage: Stage, kind: str, steps: int, recovery: Json, **spec: Any) -> Iterator[Job]:
    variables = {"STEPS": str(steps)}
    spec |= PYTORCH | {"recovery": {"inPlace": True} | recovery, "retryPolicy": {"maxRetryCount": 3}}
    with stage.job(2, [*TORCHRUN, "/mnt/resuming_trainer.py", kind], variables, apart=True, **spec) as job:
        yield job


def _suspend(stage: Stage, job: Job, _: int) -> None:
    _edit(stage, job, "suspend", True)
    until(lambda: job.status()["message"].startswith("suspended"))
    _edit(stage, job, "suspend", False)


def _make_way(stage: Stage, job: Job, _: int) -> None:
    with stage.job(_NODES, ["true"], apart=True, gang={}) as rival:
        until(lambda: rival.status().get("state") == "Completed")


def _drain(stage: Stage, job: Job, number: int) -> None:
    tasks = job.status()["attemptStatus"]["taskRoleStatuses"][0]["taskStatuses"]
    node = tasks[number % 2]["attemptStatus"]["podNodeName"]
    kubectl = [stage.sandbox.kubectl, f"--cache-dir={job.board}/kubectl"]
    for words in (
        ["drain", node, f"--pod-selector=FC_FRAMEWORK_NAME={job.name}", "--delete-emptydir-data"],
        ["uncordon", node],
    ):
        subprocess.run(
            [*kubectl, *words], env={"KUBECONFIG": stage.sandbox.layout.kubeconfig}, check=True, capture_output=True
        )


def _resize(stage: Stage, job: Job, number: int) -> None:
    _edit(stage, job, "taskRoles/0/taskNumber", 1 + number % 2)


_STOPS: dict[str, tuple[Callable[[Stage, Job, int], None], Json]] = {
    "suspension": (_suspend, {"gang": {}}),
    "preemption": (_make_way, {"gang": {"preemptible": True}}),
    "drain": (_drain, {"gang": {}}),
    "resize": (_resize, {"role": {"minTaskNumber": 1}}),
    "slice": (_make_way, {"gang": {"requeueAfterSec": 10}}),
}


def _edit(stage: Stage, job: Job, path: str, value: object) -> None:
    patch = [{"op": "add", "path": f"/spec/{path}", "value": value}]
    stage.client.request("PATCH", f"{FRAMEWORKS}/{job.name}", patch, headers=_PATCH)


def _events(job: Job, event: str) -> list[list[str]]:
    lines = (job.board / "events").read_text().split("\n")[:-1]
    return [words for words in map(str.split, lines) if words[1] == event]


def _steps(job: Job) -> list[list[str]]:
    """Of each: when it ended, a word, its number, and when it began."""
    return _events(job, "step")


def _seconds_by_step(steps: list[list[str]]) -> dict[str, float]:
    """Of its last making. It counts from the end of the step before, unless it is the first of a run."""
    found = {}
    for before, (end, _, number, began) in zip([None, *steps], steps, strict=False):
        follows = before and float(began) - float(before[0]) < _SHORTEST_RESTART_SEC
        found[number] = float(end) - float(before[0] if follows else began)
    return found


def _await_steps(job: Job, more: int) -> None:
    job.time_of("step", len(_steps(job)) + more)


def _redone(job: Job) -> int:
    return sum(int(a[2]) + 1 - int(b[2]) for a, b in itertools.pairwise(_steps(job)))


def _runs(job: Job) -> tuple[int, int]:
    attempt = job.status()["attemptStatus"]
    return attempt["id"], attempt["restartCount"]


def _finished(job: Job) -> str:
    job.order("hurry")
    until(lambda: job.status().get("state") == "Completed")
    return _events(job, "weights")[-1][2]
