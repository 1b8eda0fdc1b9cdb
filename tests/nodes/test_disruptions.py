"""What real kubelets and Kubernetes' own controllers do to a job's pods."""

import yaml

from tests.support.build import SLEEP, container, job, role, with_gpu
from tests.support.cli import ok
from tests.support.status import code, nodes, result, retries, tasks
from tests.support.waiting import until

SAVES = "trap 'exit 0' TERM; echo ready; sleep inf & wait"


def test_a_trainer_that_exits_0_when_its_kubelet_stops_it_has_not_succeeded(free_gpus, space):
    space.start_controller()
    space.create(job(with_gpu(role(script=SAVES, nodeName="node1"), 2), keepPods="All"))
    space.running()
    until(lambda: space.log_of("job-a-0"))
    critical = with_gpu(role(script=SLEEP, nodeName="node1", priorityClassName="system-node-critical"), 2)
    space.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "critical"}, **critical["task"]["pod"]})
    outcome = result(tasks(space.completed())[0])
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


def test_a_pod_that_overfills_its_own_volume_has_failed_even_if_it_exits_0_and_gets_no_free_retry(space):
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
