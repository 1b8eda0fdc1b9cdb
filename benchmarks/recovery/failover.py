"""Kill the leading controller while real DDP trains, and the next one in the middle of a restart."""

import itertools
import time

from benchmarks.recovery import stage
from benchmarks.recovery.stage import IN_PLACE, PYTORCH, TRAINER, Stage, until
from benchmarks.rig import Figures, Process, Program, Results


def measure(program: Program, repeats: int) -> Results:
    with stage.fresh(with_torch=True) as here:
        replicas = [here.start_controller(program=program), here.start_controller(program=program)]
        return stage.in_turns(repeats, {"kill -9": lambda: _twice(here, program, replicas)})


def _twice(here: Stage, program: Program, replicas: list[Process]) -> Figures:
    def kill_leader() -> None:
        replicas.pop(0).popen.kill()
        until(lambda: "watching Frameworks" in replicas[0].log.read_text())
        replicas.append(here.start_controller(program=program))

    # A second to save, so that the restart lasts long enough to be hit.
    with here.job(2, ["python", TRAINER], {"SAVING_SEC": "1"}, **IN_PLACE, **PYTORCH) as job:
        job.time_of("first-step")
        job.settle()
        pods, killed = job.pod_uids(), time.time()
        kill_leader()
        steps = [each for each in job.times("step") if each > killed]
        pause = max(later - earlier for earlier, later in itertools.pairwise([killed, *steps, time.time()]))
        time.sleep(10)  # so that no create from the job's start can still be under way
        job.order("fault-1", "kill")
        until(lambda: job.status()["attemptStatus"].get("restart"))
        kill_leader()
        seconds = job.time_of("first-step", 2) - job.time_of("fault")
        status = job.status()
        return {
            "longest pause s": pause,
            "next step s": seconds,
            "pods replaced": len(pods - job.pod_uids()),
            "retries counted": status["retryPolicyStatus"]["accountableRetriedCount"],
            "runs": len(job.times("first-step")),
        }
