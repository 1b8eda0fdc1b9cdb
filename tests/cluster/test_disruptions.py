"""What real kubelets and Kubernetes' own controllers do to a job's pods."""

import contextlib
import os
import signal

import pytest
import yaml

from framework_controller.api import crd
from tests.cluster.conftest import install, sandbox_in
from tests.cluster.test_cli import ok, rows
from tests.support.build import SLEEP, container, job, role, with_gpu
from tests.support.programs import processes_of, read
from tests.support.space import Space, code, condition, nodes, result, retries, tasks
from tests.support.waiting import until

SAVES = "trap 'exit 0' TERM; echo ready; sleep inf & wait"
FREE_RETRIES = {"retryDisruptions": True}


@pytest.fixture
def own(root, tmp_path):
    """A namespace in a cluster that the test may harm."""
    with sandbox_in(tmp_path / "sandbox", nodes=2) as sandbox, contextlib.closing(Space(sandbox, tmp_path)) as space:
        install(sandbox, crd.definition())
        space.start_controller()
        yield space


def test_a_node_that_dies_is_named_avoided_and_costs_no_retry_once_it_is_deleted(own):
    talker = with_gpu(role(script=f"echo hello; {SLEEP}", size=2), 2)
    own.create(job(talker, gang={}, retryPolicy=FREE_RETRIES))
    survivor = nodes(own.running()).index("node1")
    (kubelet,) = (each for each in processes_of(own.sandbox) if b"--node-ip=10.95.0.102" in read(each / "cmdline"))
    os.kill(int(kubelet.name), signal.SIGSTOP)

    own.create(job(role(nodeSelector={"kubernetes.io/hostname": "node2"}), name="late", gang={}))
    assert condition(own.says("the node node2 has not answered", "late"), "Admitted")[0] == "False"
    logs = own.ctl("logs", "job", "--all")
    assert (logs.returncode, logs.stdout, "node2 does not answer" in logs.stderr) == (
        1,
        f"[a-{survivor}] hello\n",
        True,
    )
    assert condition(own.says("the node node2 has stopped answering"), "Stalled") == ("True", "NodeLost")
    shown = rows(ok(own, "get", "job"))
    assert (shown[f"job-a-{survivor}"][0], shown[f"job-a-{1 - survivor}"][0]) == ("Running", "Unknown")

    own.kubectl("delete", "node", "node2")
    status = own.when(retries)
    outcome = status["previousAttempts"][0]["completionStatus"]
    assert (outcome["code"], "node2, which no longer exists" in outcome["diagnostics"]) == (-101, True)
    assert (status["retryPolicyStatus"]["accountableRetriedCount"], code(own.status("late"))) in [(0, None), (0, -130)]


def test_a_trainer_that_exits_0_when_its_kubelet_stops_it_has_not_succeeded(own):
    own.create(job(with_gpu(role(script=SAVES, nodeName="node1"), 2), keepPods="All"))
    own.running()
    until(lambda: own.log_of("job-a-0"))
    critical = with_gpu(role(script=SLEEP, nodeName="node1", priorityClassName="system-node-critical"), 2)
    own.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "critical"}, **critical["task"]["pod"]})
    outcome = result(tasks(own.completed())[0])
    assert (outcome["code"], outcome["pod"]["containers"][0]["code"]) == (-102, 0)
    assert "stopped by the node node1: Pod was preempted" in outcome["diagnostics"]


def test_a_drain_is_named_and_costs_submit_no_retry(live):
    ok(live, "submit", "job", "--name=job", "--image=busybox", "--retry=1", SAVES)
    (node,) = nodes(live.running())
    until(lambda: live.log_of("job-worker-0"))
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "job-worker-0"}}
    live.client.request("POST", live.path("pods/job-worker-0/eviction"), eviction)
    assert live.when(retries)["retryPolicyStatus"]["accountableRetriedCount"] == 0
    assert f"evicted from the node {node}, as by a drain" in ok(live, "get", "job")


def test_a_pod_that_its_node_rejects_is_the_nodes_fault(live):
    outcome = result(live.run(job(role(nodeName="node1", nodeSelector={"no": "such"}))))
    assert (outcome["code"], outcome["type"]["attributes"]) == (-103, ["Transient"])
    assert "rejected by the node node1 (NodeAffinity)" in live.status()["message"]


def test_a_pod_that_overfills_its_own_volume_has_failed_even_if_it_exits_0_and_gets_no_free_retry(root, space):
    volumes = [{"name": "d", "emptyDir": {"sizeLimit": "1Mi"}}]
    filler = role(script=f"dd if=/dev/zero of=/d/x bs=1M count=4; {SAVES}", volumes=volumes)
    container(filler)["volumeMounts"] = [{"name": "d", "mountPath": "/d"}]
    first = space.start_controller()
    space.create(job(filler, retryPolicy={"fancyRetryPolicy": True}))
    space.launched()
    first.kill()
    until(lambda: space.pods()["job-a-0"]["status"]["phase"] in ("Succeeded", "Failed"))
    space.client.request("DELETE", space.path("events"))  # the only word that Kubernetes gives of it may be lost
    space.start_controller()
    status = space.when(lambda status: result(status))
    assert (code(status), retries(status)) == (-1007, 0)


def test_a_native_sidecar_that_never_starts_ends_the_task(live):
    probe = {"exec": {"command": ["false"]}, "periodSeconds": 1}
    sidecar = {
        "name": "side",
        "image": "busybox",
        "command": ["false"],
        "restartPolicy": "Always",
        "startupProbe": probe,
    }
    held_up = role(initContainers=[sidecar], restartPolicy="OnFailure")
    held_up["task"]["maxContainerRestarts"] = 1
    done = live.ctl("run", "-", stdin=yaml.safe_dump(job(held_up)))
    assert (done.returncode, code(live.status())) == (1, -330)
