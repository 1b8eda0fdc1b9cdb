"""From a fault until the job runs again, with real pods."""

import math
import time
from functools import partial

from benchmarks.recovery import stage
from benchmarks.recovery.stage import IN_PLACE, NOTE, PYTORCH, TORCHRUN, TRAINER, Job, Stage, until
from benchmarks.rig import OURS, PODS, Figures, Json, Program, Results

_PODS, _RANKS = 8, 2
_CRASHES_ON_ORDER = (
    NOTE + "trap 'exit 143' TERM; note start; if [ $FC_TASK_INDEX != 0 ]; then sleep inf & wait; fi; "
    'until rm "$BOARD/fault" 2>/dev/null; do sleep 0.05; done; grep VmHWM /proc/1/status >"$BOARD/memory"; '
    "note fault; exit 1"
)


def crash(programs: list[Program], repeats: int) -> Results:
    with stage.fresh() as here:
        recreating = {"retryPolicy": IN_PLACE["retryPolicy"]}
        subjects = {"in place": partial(_crash, here, IN_PLACE), "new pods": partial(_crash, here, recreating)}
        return stage.in_turns(repeats, here.under_each(programs, subjects))


def _crash(here: Stage, spec: Json) -> Figures:
    with here.job(_PODS, ["sh", "-c", _CRASHES_ON_ORDER], **spec) as job:
        job.time_of("start", _PODS)
        job.settle()
        job.order("fault")
        figures = {"all run s": job.time_of("start", 2 * _PODS) - job.time_of("fault")}
        megabytes = int((job.board / "memory").read_text().split()[1]) * 1024 / 1e6
        return figures | ({"agent MB": megabytes} if "recovery" in spec else {})


def ddp(programs: list[Program], repeats: int) -> Results:
    rendezvous = ("--max-restarts=3", "--rdzv-backend=c10d", "--rdzv-endpoint=$(MASTER_ADDR):29400", "--rdzv-id=job")
    own_restarts = " ".join(["exec", *TORCHRUN, *rendezvous, "--local-addr=$(hostname -i)", TRAINER])
    with stage.fresh(with_torch=True) as here:
        references = {
            "bare start-up": partial(start_up, here),
            "max-restarts": partial(_fault, here, ["sh", "-c", own_restarts], {}),
            "pod + start-up": partial(_pod_and_start_up, here),
        }
        subjects = {
            "in place": partial(_fault, here, ["python", TRAINER], IN_PLACE),
            "via torchrun": partial(_fault, here, [*TORCHRUN, TRAINER], IN_PLACE),
            "lost pod": partial(_lost_pod, here),
        }
        turns = here.under_each([OURS], references) | here.under_each(programs, subjects)
        turns[f"{OURS.label} bare start-up"]()  # so that PyTorch's files are in memory for every subject
        return stage.in_turns(repeats, turns)


def start_up(here: Stage) -> Figures:
    """In pods that run already, whose names are known."""
    held = "until getent hosts $MASTER_ADDR >/dev/null; do sleep 0.2; done; note ready; "
    held += f'until [ -e "$BOARD/go" ]; do sleep 0.02; done; note start; exec python {TRAINER}'
    with here.job(_RANKS, ["sh", "-c", NOTE + held], {"SAVING_SEC": "0"}, **PYTORCH) as job:
        job.time_of("ready", _RANKS)
        job.settle()
        job.order("go")
        return {"next step s": job.time_of("first-step") - job.time_of("start")}


def _fault(here: Stage, command: list[str], spec: Json) -> Figures:
    with here.job(_RANKS, command, **spec, **PYTORCH) as job:
        job.time_of("first-step")
        job.settle()
        job.order("fault-1", "raise")
        began = job.time_of("fault")
        try:
            return _resumed(job, began, "next step s")
        except TimeoutError:
            if "recovery" in spec:
                raise
            return {"next step s": math.inf}  # torchrun's own restart does not always get there


def _resumed(job: Job, began: float, name: str) -> Figures:
    """A rank that joins before rank 0 listens backs off for 0.25 to 0.75 s. "joining s" leaves out that chance."""
    return {name: job.time_of("first-step", 2) - began, "joining s": job.time_of("joining", 2 * _RANKS) - began}


def _pod_and_start_up(here: Stage) -> Figures:
    """The least that a lost pod can cost: delete it, create it again, and start the script."""
    job = Job(here, f"bare{time.monotonic_ns()}")
    command = ["sh", "-c", NOTE + "trap 'exit 143' TERM; note start; sleep inf & wait"]
    pod = here.pod(job, command, {}) | {"metadata": {"name": job.name}}

    def delete() -> None:
        here.client.request("DELETE", f"{PODS}/{job.name}")
        until(lambda: not here.get(f"{PODS}/{job.name}"))

    here.client.request("POST", PODS, pod)
    job.time_of("start")
    time.sleep(3)
    began = time.time()
    delete()
    here.client.request("POST", PODS, pod)
    seconds = job.time_of("start", 2) - began
    delete()
    return {"lost pod s": seconds + start_up(here)["next step s"]}


def _lost_pod(here: Stage) -> Figures:
    with here.job(_RANKS, ["python", TRAINER], **IN_PLACE, **PYTORCH) as job:
        job.time_of("first-step")
        job.settle()
        before, began = job.pod_uids(), time.time()
        here.client.request("DELETE", f"{PODS}/{job.name}-a-0")
        return _resumed(job, began, "lost pod s") | {"pods created": len(job.pod_uids() - before)}
