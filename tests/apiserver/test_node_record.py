"""The nodes' record, under a controller for the whole cluster."""

import contextlib

from tests.support import probes
from tests.support.build import job, policy, unscheduled, with_gpu
from tests.support.cli import ok, refusal, rows
from tests.support.kubelets import finish
from tests.support.nodes import ECC
from tests.support.space import MERGE, Space
from tests.support.waiting import until


def add_node(space, name):
    status = {"capacity": {"nvidia.com/gpu": 1, "pods": 9}, "conditions": [{"type": "Ready", "status": "True"}]}
    space.client.request("POST", "/api/v1/nodes", {"metadata": {"name": name}, "status": status})
    space.client.request("PATCH", f"/api/v1/nodes/{name}", {"spec": {"taints": None}}, headers=MERGE)


def meet_an_error(space, node):
    """Its job is then deleted, so only the record remembers."""
    space.create(job(unscheduled(), retryPolicy=policy(1)))
    pod = until(space.pods)["job-a-0"]
    space.client.request(
        "POST", space.path("pods/job-a-0/binding"), {"metadata": {"name": "job-a-0"}, "target": {"name": node}}
    )
    finish(space, pod, 1, ECC)
    until(lambda: f"{space.name}/job" in ok(space, "nodes"))
    space.delete("frameworks/job")


def test_two_namespaces_close_a_node_through_a_failover_until_an_admin_clears_it(own_cluster, tmp_path):
    space = own_cluster(nodes=0)
    for number in range(10):
        add_node(space, f"n{number}")

    def start():
        signals = [{"label": "fan", "value": "broken"}]
        return space.start_controller(probes.PROBES, everywhere=True, cordonAvoidedNodes=True, nodeSignals=signals)

    def is_cordoned():
        return space.client.get("/api/v1/nodes/n0")["spec"].get("unschedulable", False)

    first = start()
    meet_an_error(space, "n0")
    assert (rows(ok(space, "nodes"))["n0"][0], is_cordoned()) == ("Suspected", False)
    first.kill()
    second = start()
    with contextlib.closing(Space(space.sandbox, tmp_path)) as other:
        meet_an_error(other, "n0")
    until(is_cordoned)
    space.kubectl("label", "node", "n1", "fan=broken")
    shown = " ".join(ok(space, "nodes").split())
    assert all(each in shown for each in ("n0 Avoided", "jobs of 2 namespaces", "n1 Unhealthy", "the label fan=broken"))
    until(lambda: probes.metric(second, "nodes", health="Unhealthy") == 1)
    until(lambda: "NodeAvoided" in space.kubectl("describe", "node", "n0"))

    space.create(job(with_gpu(unscheduled(size=9)), name="large", gang={}))
    assert "have 8 in all" in space.says("it keeps off n0, n1", "large")["message"]
    assert refusal(space, "nodes", "clear", "n99") == "Error: there is no node n99"
    assert "It stays unused, since it has the label fan=broken" in ok(space, "nodes", "clear", "n1")
    assert ok(space, "nodes", "clear", "n0").startswith("The record of n0 is cleared.")
    assert "n0" in space.when(lambda status: status["gang"].get("nodes"), "large")["gang"]["nodes"]["a"]
    assert not is_cordoned()
