"""Real DDP on three nodes, of which one is lost or falls sick. And the same while the controller stands still."""

import contextlib
import itertools
import math
import signal
import time
from collections import defaultdict
from functools import partial

from benchmarks.recovery import restarting, stage
from benchmarks.recovery.stage import IN_PLACE, PYTORCH, TRAINER, Job, Stage, until
from benchmarks.rig import Figures, Program, Results, add

_GIVE_UP_SEC, _AWAY_SEC = 90, 600
_LABEL = "autopilot.ibm.com/gpuhealth"


def measure(program: Program, repeats: int) -> Results:
    with stage.fresh(with_torch=True, nodes=3, gpus=1) as here:
        here.start_controller(program=program)
        restarting.start_up(here)  # so that PyTorch's files are in memory
        subjects = {how: partial(_lose, here, how) for how in ("power", "network")}
        return stage.in_turns(repeats, subjects | {"signal": partial(_signal, here)})


def while_away(repeats: int) -> Results:
    """The repeats are jobs that train side by side."""
    results: Results = defaultdict(lambda: defaultdict(list))
    with stage.fresh(with_torch=True, gpus=repeats) as here, contextlib.ExitStack() as running:
        controller = here.start_controller()
        jobs = [
            running.enter_context(here.job(2, ["python", TRAINER], apart=True, **IN_PLACE, **PYTORCH))
            for _ in range(repeats)
        ]
        for job in jobs:
            job.time_of("first-step")
        jobs[-1].settle()
        began = time.time()
        time.sleep(60)
        controller.popen.send_signal(signal.SIGSTOP)
        stopped = time.time()
        time.sleep(_AWAY_SEC)
        controller.popen.send_signal(signal.SIGCONT)
        time.sleep(20)
        for job in jobs:
            add(results, "leader at work", _pace(job, began, stopped))
            add(
                results, "leader stopped", _pace(job, stopped, time.time() - 1) | {"runs": len(job.times("first-step"))}
            )
    return results


def _pace(job: Job, start: float, end: float) -> Figures:
    steps = [start, *(each for each in job.times("step") if start < each < end), end]
    pause = max(later - earlier for earlier, later in itertools.pairwise(steps))
    return {"longest step s": pause, "steps a second": len(steps) / (end - start)}


def _training(here: Stage) -> contextlib.AbstractContextManager[Job]:
    return here.job(2, ["python", TRAINER], apart=True, gang={}, **IN_PLACE, **PYTORCH)


def _node_of_second(job: Job) -> str:
    job.time_of("first-step")
    job.settle()
    return job.status()["attemptStatus"]["taskRoleStatuses"][0]["taskStatuses"][1]["attemptStatus"]["podNodeName"]


def _until_next_step(job: Job, began: float) -> float:
    until(lambda: job.times("first-step")[1:] or time.time() > began + _GIVE_UP_SEC)
    return next(iter(job.times("first-step")[1:]), math.inf) - began


def _costs(job: Job, pods: set[str]) -> Figures:
    return {
        "pods replaced": len(pods - job.pod_uids()),
        "retries counted": job.status()["retryPolicyStatus"]["accountableRetriedCount"],
    }


def _lose(here: Stage, how: str) -> Figures:
    with _training(here) as job:
        node, pods, began = _node_of_second(job), job.pod_uids(), time.time()
        here.sandbox.break_node(node, how)
        figures = {"next step s": _until_next_step(job, began)} | _costs(job, pods)
        here.sandbox.mend_node(node)
        time.sleep(10)  # for the old run to do what it can
        runs = [int(each) for each in (job.board / "runs").read_text().split()]
        return figures | {
            "late writes": sum(run < latest for run, latest in zip(runs, itertools.accumulate(runs, max), strict=True))
        }


def _signal(here: Stage) -> Figures:
    def label(value: str | None) -> None:
        patch, headers = {"metadata": {"labels": {_LABEL: value}}}, {"Content-Type": "application/merge-patch+json"}
        here.client.request("PATCH", f"/api/v1/nodes/{node}", patch, headers=headers)

    start_up = restarting.start_up(here)["next step s"]
    with _training(here) as job:
        node, pods, began = _node_of_second(job), job.pod_uids(), time.time()
        label("EVICT")
        seconds = _until_next_step(job, began)
        label(None)
        return {"next step s": seconds, "beyond start-up s": seconds - start_up} | _costs(job, pods)
