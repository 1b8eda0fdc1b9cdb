"""`frameworkctl run`."""

import re
import signal

import pytest
import yaml

from tests.support import programs
from tests.support.build import SLEEP, container, job, policy, role

EXAMPLES = programs.ROOT / "examples"


def run_manifests(space, *manifests):
    return space.ctl("run", "-", stdin=yaml.safe_dump_all(manifests))


def start_run(space, manifest):
    (space.directory / "job.yaml").write_text(yaml.safe_dump(manifest))
    return space.start("frameworkctl", "run", "-n", space.name, space.directory / "job.yaml")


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


def test_it_fails_when_the_framework_is_deleted(live):
    command = start_run(live, job(role(script=SLEEP))).says("is Running")
    live.delete("frameworks/job")
    assert (command.exit_code(), "the Framework job was deleted" in command.log) == (1, True)


@pytest.mark.parametrize(
    ("manifests", "cause"),
    [
        ([job(retryPolcy={})], "spec.retryPolcy"),
        ([job(role(size=-1))], "spec.taskRoles[0].taskNumber"),
        ([job(), job(name="other")], "must hold exactly one job, and holds Framework, Framework"),
        ([job() | {"apiVersion": "v1"}], "apiVersion must be frameworkcontroller.microsoft.com/v1, not v1"),
        ([job(), {"apiVersion": "x/v1", "kind": "Odd", "metadata": {"name": "odd"}}], "no kind Odd in x/v1"),
    ],
)
def test_a_refusal_is_one_line(space, manifests, cause):
    done = run_manifests(space, *manifests)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, space.get("frameworks/job")) == (1, None)
    assert cause in line


def test_a_cluster_without_the_crd_is_one_line(bare):
    assert run_manifests(bare, job()).stderr.startswith("Error: the cluster has no Framework CRD")
