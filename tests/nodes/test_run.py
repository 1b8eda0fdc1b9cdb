"""`frameworkctl run`."""

import re
import signal

from tests.support import programs
from tests.support.build import container, job, policy, role
from tests.support.cli import run_manifests, start_run

EXAMPLES = programs.ROOT / "examples"


def test_it_shows_the_log_of_every_pod_however_brief(live):
    done = live.ctl("run", EXAMPLES / "batch.yaml")
    lines = done.stdout.splitlines()
    assert (done.returncode, lines[-1]) == (0, "Framework batch Succeeded")
    assert sorted(line for line in lines if line.startswith("[")) == [
        f"[shard-{n}] shard {n} is done" for n in range(4)
    ]

    again = live.ctl("run", EXAMPLES / "batch.yaml")
    assert (again.returncode, "has already completed" in again.stderr) == (1, True)


def test_it_applies_other_objects_follows_retries_and_reports_a_failure(live):
    greeting = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "words"}, "data": {"WORD": "hello"}}
    failing = role(script=r'printf "\033[31m$WORD $FC_FRAMEWORK_ATTEMPT_ID\a"; exit 9')
    container(failing)["envFrom"] = [{"configMapRef": {"name": "words"}}]
    done = run_manifests(live, job(failing, retryPolicy=policy(1)), greeting)
    assert (done.returncode, re.findall(r"\[a-0\] (.*)", done.stdout)) == (1, ["hello 0", "hello 1"])
    assert "Framework job Failed: ContainerUnrecognizedFailed (9) in a-0 on node" in done.stdout


def test_it_says_why_pods_wait_and_leaves_the_job_running_on_ctrl_c(live):
    no_image = role("b")
    container(no_image)["image"] = "nosuch"
    command = start_run(live, job(role("a", nodeSelector={"no": "such"}), no_image))
    command.says("a-0: no node: 0/2 nodes").says("b-0: container main has no image")
    command.process.send_signal(signal.SIGINT)
    assert (command.exit_code(), "frameworkctl stop job" in command.log, live.status()["state"]) == (
        130,
        True,
        "AttemptPreparing",
    )
