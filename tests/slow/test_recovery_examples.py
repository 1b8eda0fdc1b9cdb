"""Recovery with real TensorFlow and real PyTorch."""

import re

import pytest

from tests.support import programs
from tests.support.build import container, policy
from tests.support.status import pod_uids, restarts
from tests.support.torch import ddp_example
from tests.support.waiting import until

RECOVERY = programs.ROOT / "examples" / "recovery"


@pytest.fixture
def ddp(recovering):
    recovering.claim_shared_volume()
    return ddp_example("pytorch.yaml")


def test_the_demonstration_crashes_hangs_loses_a_pod_and_a_node_and_finishes_training(recovering):
    space = recovering
    space.claim_shared_volume()
    flags = f"--kubeconfig={space.sandbox.layout.kubeconfig}", f"--namespace={space.name}"
    variables = {"HOME": space.directory, "FRAMEWORK_SANDBOX_DIR": space.sandbox.layout.root}
    done = programs.run("python", RECOVERY / "demo.py", space.sandbox.kubectl, *flags, **variables)
    runs = space.status("recovery")["previousAttempts"]
    outcomes = [(run["completionStatus"], run.get("inPlace")) for run in runs]
    told = [(outcome["code"], outcome.get("trigger", {}).get("taskIndex"), in_place) for outcome, in_place in outcomes]
    assert (done.returncode, told) == (0, [(1, 1, True), (-340, 0, True), (-101, 1, True), (-104, 1, True)]), (
        done.stdout
    )
    assert re.search(r"ValueError: a bad batch.*\| load_batch .*with a new pod for worker-1\n", done.stdout, re.DOTALL)
    assert re.search(r"Moved: +worker-1 from node. to node.", done.stdout)
    assert float(re.search(r"accuracy (\S+) on 360", done.stdout)[1]) > 0.9


def test_ddp_under_torchrun_goes_on_from_its_checkpoint_in_the_same_pods(recovering, ddp):
    space = recovering
    container(ddp["spec"]["taskRoles"][0])["command"].append("--steps=1000000000")
    space.create(ddp)
    pods = pod_uids(space.when(lambda status: status["activity"] == "running"))
    space.kubectl(
        "exec",
        "job-worker-1",
        "--",
        "sh",
        "-c",
        "kill -9 $(grep -l 'TORCHELASTIC_RUN_I[D]' /proc/*/environ | cut -d/ -f3)",
    )
    resumed = until(lambda: re.search(r"resumed at step (\d+)\nstep (\d+)", space.log_of("job-worker-0", "pytorch")))
    status = space.status()
    (run,) = status["previousAttempts"]
    assert (pod_uids(status), restarts(status), run["completionStatus"]["trigger"]["taskIndex"]) == (pods, 1, 1)
    assert (int(resumed[1]) >= 50, int(resumed[2]) - int(resumed[1])) == (True, 50)


def test_without_an_agent_the_users_exception_is_found_behind_torchruns(recovering, ddp):
    script = "import torch, torch.distributed as d; d.init_process_group('gloo'); d.barrier()"
    script += "; 1 / (1 - d.get_rank()); d.barrier()"
    del ddp["spec"]["recovery"]
    ddp["spec"]["retryPolicy"] = policy(0)
    container(ddp["spec"]["taskRoles"][0])["command"] = ["torchrun", "--no-python", "python", "-c", script]
    status = recovering.run(ddp)
    assert re.search(r"in worker-1 on node.: ZeroDivisionError: division by zero$", status["message"]), status[
        "message"
    ]
    assert "Culprit: worker-1" in recovering.ctl("why", "job").stdout
    assert "ZeroDivisionError" in recovering.ctl("logs", "job", "--role=worker", "-i1").stdout
