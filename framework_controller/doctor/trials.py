"""Small jobs that try what a real one needs. Each is deleted afterwards."""

import contextlib
import secrets
import time
from typing import Any

from framework_controller.access.errors import FrameworkError, NotFound
from framework_controller.client import FrameworkClient, Job
from framework_controller.jobs.job import framework_of
from framework_controller.submission import launch, submitting
from framework_controller.submission.listener import Listener

_FIRST_ANSWER_SEC = 20
_NO_DNS = "cannot resolve"
_MAY_BE_SLOW = ("SchedulerSilent", "PodStuckTerminating", "ConfigMapStuckTerminating")  # a busy cluster shows these too

# The second task fails once, on purpose. Only agents can then run both again in the same pods.
# It looks for its peer only in the first run, since one that has ended has no name.
_RECOVER = f"""
import os, pathlib, socket, sys, time
is_first_run, proof = os.environ["FC_RESTART_COUNT"] == "0", pathlib.Path("/tmp/resolved")
if os.environ["FC_TASK_INDEX"] == "0":
    time.sleep(3600 if is_first_run else 0)
    sys.exit()
peer, deadline = os.environ["FC_FRAMEWORK_NAME"] + "-worker-0", time.monotonic() + 45
while is_first_run and time.monotonic() < deadline:
    try:
        proof.write_text(socket.gethostbyname(peer))
        sys.exit("failing once, on purpose")
    except socket.gaierror:
        time.sleep(0.5)
sys.exit(0 if proof.exists() else "{_NO_DNS} " + peer)
"""
_ALL_REDUCE = """
import os, sys, torch, torch.distributed as group
has_gpu = torch.cuda.is_available()
device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if has_gpu else "cpu")
if has_gpu:
    torch.cuda.set_device(device)
group.init_process_group("nccl" if has_gpu else "gloo")
ones = torch.ones(1 << 20, device=device)
group.all_reduce(ones)
if not bool((ones == group.get_world_size()).all()):
    raise RuntimeError("the sum is wrong")
group.destroy_process_group()
if not has_gpu:
    raise RuntimeError("PyTorch sees no GPU; the image needs a CUDA build that suits the driver")
"""


def recovery(client: FrameworkClient, options: dict[str, Any], timeout: float) -> str:
    own = {"gang": True, "restart_in_place": True, "retry": 1, "grace": 1, "cpu": "250m", "memory": "128Mi", "shm": "0"}
    job = _run(client, "job", ("python3", "-c", _RECOVER), own | options, timeout)
    if not job.succeeded and _NO_DNS in str(job.document.get("status")):  # it may be of an earlier run
        raise FrameworkError(
            "a pod cannot resolve its peer; see that the cluster's DNS works, and that policies let it pass"
        )
    if _has_new_pods_for_a_retry(job):
        raise FrameworkError(
            "it was not restarted in its own pods; the image needs Python 3.8, and pods must reach the controller's "
            "Service of agents on port 8443"
        )
    _require_success(job, timeout)
    return "two pods passed the gate, found each other by DNS, and were restarted in place by their agents"


def all_reduce(client: FrameworkClient, options: dict[str, Any], gpus: int, timeout: float) -> str:
    command = "torchrun", "--no-python", "python3", "-c", _ALL_REDUCE
    _require_success(_run(client, "pytorchjob", command, options | {"gpus": gpus}, timeout), timeout)
    return f"an all-reduce with NCCL among {2 * gpus} GPUs in two pods gave the right sum"


def cannot_go_on(job: Job) -> bool:
    conditions = status.conditions if (status := framework_of(job).status) else ()
    return any(
        (each.type, each.status) == ("Stalled", "True") and each.reason not in _MAY_BE_SLOW for each in conditions
    )


def _has_new_pods_for_a_retry(job: Job) -> bool:
    status = framework_of(job).status
    return bool(status and status.retry_policy_status.accountable_retried_count and job.attempt and not job.restarts)


def _require_success(job: Job, timeout: float) -> None:
    if not job.succeeded:
        state = "failed" if job.completed else f"is still {job.status}"
        raise FrameworkError(
            f"the trial job {state}: {job.message or f'after {timeout:g} s'}; see docs/troubleshooting.md"
        )


def _run(client: FrameworkClient, kind: str, command: tuple[str, ...], options: dict[str, Any], timeout: float) -> Job:
    """As it is once it has ended or got new pods for a retry, cannot go on, or has had its time."""
    name = f"doctor-{secrets.token_hex(3)}"
    common = {"name": name, "workers": 2, "project": False, "time": timeout}
    with submitting.prepared(client, kind, command, common | options, Listener()) as ready:
        job = launch.launch_temporary(client, ready, Listener())
    deadline = time.monotonic() + timeout
    try:
        if not any("status" in each.document for each in client.watch(name, min(timeout, _FIRST_ANSWER_SEC))):
            raise FrameworkError(f"no controller answers; install one that serves the namespace {client.namespace}")
        for job in client.watch(name, max(deadline - time.monotonic(), 1)):
            if _has_new_pods_for_a_retry(job) or cannot_go_on(job):
                break
        return job
    finally:
        with contextlib.suppress(NotFound):
            client.delete(name, wait=False)
