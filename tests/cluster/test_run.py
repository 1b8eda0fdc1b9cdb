"""`frameworkctl run`, and the examples through it."""

import re
import signal

import pytest
import yaml

from framework_controller.sandbox import furnishing
from tests.support import programs
from tests.support.build import SLEEP, container, job, policy, role
from tests.support.space import code, retries, tasks
from tests.support.waiting import until

EXAMPLES = programs.ROOT / "examples"


def run(space, file, stdin=None):
    flags = ("-n", space.name, "--kubeconfig", space.sandbox.layout.kubeconfig)
    return programs.run("frameworkctl", "run", *flags, file, stdin=stdin)


def run_manifests(space, *manifests):
    return run(space, "-", stdin=yaml.safe_dump_all(manifests))


def start_run(space, manifest):
    (space.directory / "job.yaml").write_text(yaml.safe_dump(manifest))
    return space.start("frameworkctl", "run", "-n", space.name, space.directory / "job.yaml")


def test_it_shows_the_log_of_every_pod_however_brief(live):
    done = run(live, EXAMPLES / "batch.yaml")
    lines = done.stdout.splitlines()
    assert (done.returncode, lines[-1]) == (0, "Framework batch Succeeded")
    assert sorted(line for line in lines if line.startswith("[")) == [
        f"[shard-{n}] shard {n} is done" for n in range(4)
    ]

    again = run(live, EXAMPLES / "batch.yaml")
    assert (again.returncode, "has already completed" in again.stderr) == (1, True)


def test_it_applies_other_objects_follows_retries_and_reports_a_failure(live):
    greeting = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "words"}, "data": {"WORD": "hello"}}
    failing = role(script=r'printf "\033[31m$WORD $FC_FRAMEWORK_ATTEMPT_ID\a"; exit 9')
    container(failing)["envFrom"] = [{"configMapRef": {"name": "words"}}]
    done = run_manifests(live, job(failing, retryPolicy=policy(1)), greeting)
    assert (done.returncode, re.findall(r"\[a-0\] (.*)", done.stdout)) == (1, ["hello 0", "hello 1"])
    assert "Framework job Failed in task a-0: ContainerUnrecognizedFailed (9)" in done.stdout


def test_it_says_why_pods_wait_and_leaves_the_job_running_on_ctrl_c(live):
    no_image = role("b")
    container(no_image)["image"] = "nosuch"
    command = start_run(live, job(role("a", nodeSelector={"no": "such"}), no_image))
    command.says("a-0 waits for a node: 0/2 nodes").says("b-0 waits: ErrImageNeverPull")
    command.process.send_signal(signal.SIGINT)
    assert (command.exit_code(), "delete fw job" in command.log, live.status()["state"]) == (
        130,
        True,
        "AttemptPreparing",
    )


def test_it_fails_when_the_framework_is_deleted(live):
    command = start_run(live, job(role(script=SLEEP))).says("is running")
    live.delete("frameworks/job")
    assert (command.exit_code(), "the Framework job was deleted" in command.log) == (1, True)


@pytest.mark.parametrize(
    ("manifests", "cause"),
    [
        ([job(retryPolcy={})], "spec.retryPolcy"),
        ([job(role(size=-1))], "spec.taskRoles[0].taskNumber"),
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


def test_the_batch_with_service_example(live):
    done = run(live, EXAMPLES / "batch-with-service.yaml")
    assert (done.returncode, done.stdout.count("] hello from batch-with-service-server-0")) == (0, 2)


def test_the_service_example_outlives_its_pods(live):
    live.kubectl("apply", "-f", EXAMPLES / "service.yaml")
    live.when(lambda status: status["readyTasks"] == "2/2", "service")
    live.delete("pods/service-server-1")
    live.when(lambda status: retries(tasks(status)[1]) == 1 and status["readyTasks"] == "2/2", "service")
    live.stop("service")
    assert code(live.completed("service")) == -210


def test_tensorflow_trains_on_two_servers_and_three_workers(live):
    live.apply(*furnishing.shared_claim(live.name))
    until(lambda: live.get("persistentvolumeclaims/shared")["status"]["phase"] == "Bound")
    done = run(live, EXAMPLES / "tensorflow" / "parameter-server.yaml")
    assert done.returncode == 0, done.stdout
    (framework,) = live.get("frameworks")["items"]
    assert [code(task) for task in tasks(framework["status"])] == [-220, -220, 0, 0, 0]
    assert float(re.search(r"accuracy (\S+) on 360 held-out images", done.stdout)[1]) > 0.9

    assert all(re.search(rf"ps {server} holds .*/kernel", done.stdout) for server in (0, 1))
    # Each server writes the variables that it holds to a shard of its own. Step 900 takes all three workers.
    shards = sorted((live.sandbox.layout.shared / framework["metadata"]["name"]).glob("model-900.data-*"))
    assert [shard.suffix for shard in shards] == [".data-00000-of-00002", ".data-00001-of-00002"]
    assert all(shard.stat().st_size > 20_000 for shard in shards)
