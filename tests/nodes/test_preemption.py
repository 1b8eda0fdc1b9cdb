"""Preemption under the real scheduler, on two nodes with two pretend GPUs each. Only the gang in the way may go."""

import pytest

from tests.support.build import SLEEP, container, job, role, template, with_gpu
from tests.support.status import code, nodes
from tests.support.waiting import until

HOST = "kubernetes.io/hostname"


def gang(name, gpus, script=SLEEP, on=None, pod=None, **options):
    worker = with_gpu(role(script=script), gpus)
    template(worker)["spec"] |= (pod or {}) | ({"nodeSelector": {HOST: on}} if on else {})
    return job(worker, name=name, gang=options)


def two_preemptible(space):
    """The one on node2 is smaller, and so the first choice of a gang that could use either node."""
    space.start_controller()
    for name, gpus, node in (("blocker", 2, "node1"), ("bystander", 1, "node2")):
        space.create(gang(name, gpus, on=node, preemptible=True))
        space.running(name)


def preemptions(space, name):
    return [each["completionStatus"]["code"] for each in space.running(name)["previousAttempts"]].count(-132)


def outsider(space, labels=None, ports=(), **spec):
    main = container(role(script=SLEEP)) | {"ports": list(ports)}
    spec = {"nodeName": "node2", "terminationGracePeriodSeconds": 0, "containers": [main], **spec}
    space.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "outsider", "labels": labels}, "spec": spec})


def term(**labels):
    required = [{"topologyKey": HOST, "labelSelector": {"matchLabels": labels}}]
    return {"requiredDuringSchedulingIgnoredDuringExecution": required}


def volume_on_node1(space, wants):
    there = {"matchExpressions": [{"key": HOST, "operator": "In", "values": ["node1"]}]}
    shared = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    volume = shared | {"capacity": {"storage": "1Mi"}, "hostPath": {"path": "/tmp"}}
    volume |= {"nodeAffinity": {"required": {"nodeSelectorTerms": [there]}}}
    claim = shared | {"volumeName": space.name, "resources": {"requests": {"storage": "1Mi"}}}
    space.apply(
        {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": space.name}, "spec": volume},
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "disk"}, "spec": claim},
    )
    until(lambda: space.get("persistentvolumeclaims/disk")["status"]["phase"] == "Bound")
    template(wants)["spec"]["volumes"] = [{"name": "disk", "persistentVolumeClaim": {"claimName": "disk"}}]


def port_taken_on_node2(space, wants):
    outsider(space, ports=[{"containerPort": 1, "hostPort": 8471, "hostIP": "127.0.0.1"}])
    container(wants)["ports"] = [{"containerPort": 2, "hostPort": 8471}]


def repelled_from_node2(space, wants):
    outsider(space, affinity={"podAntiAffinity": term(FC_FRAMEWORK_NAME="wants")})


def nominated_for_node2(space, wants):
    main = container(with_gpu(role(script=SLEEP)))
    outsider(space, nodeName=None, schedulerName="nobody", containers=[main])
    space.patch("pods/outsider/status", {"status": {"nominatedNodeName": "node2"}})


def protected_on_node2(space, wants):
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"FC_FRAMEWORK_NAME": "bystander"}}}
    space.apply({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "b"}, "spec": spec})


@pytest.mark.parametrize(
    "arrange", [volume_on_node1, port_taken_on_node2, repelled_from_node2, nominated_for_node2, protected_on_node2]
)
def test_it_preempts_once_and_only_where_it_then_runs(gpus, arrange):
    wants = gang("wants", 2, "true")
    arrange(gpus, wants["spec"]["taskRoles"][0])
    two_preemptible(gpus)
    gpus.create(wants)
    status = gpus.completed("wants")
    assert (code(status), status["attemptStatus"]["id"], nodes(status)) == (0, 0, ["node1"])
    assert [preemptions(gpus, name) for name in ("blocker", "bystander")] == [1, 0]


def test_after_a_try_that_the_scheduler_refuses_it_preempts_elsewhere(gpus):
    """The queue does not count pod affinity."""
    outsider(gpus, {"app": "cache"}, nodeName="node1")
    two_preemptible(gpus)
    gpus.create(gang("wants", 2, "true", pod={"affinity": {"podAffinity": term(app="cache")}}, placementTimeoutSec=3))
    refused = gpus.when(lambda status: "refusal" in status["gang"] or status["state"] == "Completed", "wants")
    assert refused["gang"]["refusal"]["nodes"] == ["node2"]
    assert nodes(gpus.completed("wants")) == ["node1"]
    assert [preemptions(gpus, name) for name in ("blocker", "bystander")] == [1, 1]


def test_a_head_that_waits_for_one_node_shields_no_gang_on_the_other(gpus):
    gpus.start_controller()
    gpus.create(gang("long", 2, on="node1"))
    gpus.create(gang("spot", 2, on="node2", preemptible=True))
    gpus.running("spot")
    gpus.create(gang("head", 2, on="node1"))
    gpus.when(lambda status: "reservedNodes" in status["gang"], "head")
    gpus.create(gang("small", 1, "true"))
    assert (nodes(gpus.completed("small")), preemptions(gpus, "spot")) == (["node2"], 1)
    assert gpus.status("head")["gang"]["reservedNodes"] == {"a": {"node1": 1}}


def test_a_limit_ranges_defaults_and_pending_pods_count_against_a_quota_as_they_do_for_the_server(free_gpus):
    space, limits = free_gpus, [{"type": "Container", "default": {"memory": "100Mi"}}]
    space.apply(
        {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "l"}, "spec": {"limits": limits}},
        {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": {"hard": {"memory": "250Mi"}}},
    )
    until(lambda: space.get("resourcequotas/q")["status"].get("used"))
    space.start_controller()
    space.create(gang("pending", 1, pod={"schedulerName": "nobody"}))
    until(lambda: space.get("resourcequotas/q")["status"]["used"]["memory"] == "100Mi")
    space.create(gang("second", 1))
    space.running("second")
    space.create(gang("third", 1))
    space.says("needs 100Mi of memory, and the quota q has 50Mi left for it", "third")
    assert space.status("pending")["attemptStatus"]["id"] == 0
