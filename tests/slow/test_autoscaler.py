"""A gang that needs a node which does not exist yet."""

import json
import time

from tests.support.bench import timestamp
from tests.support.build import SLEEP, job, role, with_gpu
from tests.support.status import nodes


def test_a_gang_shows_its_pods_to_an_autoscaler_and_runs_on_the_node_that_comes_after_its_timeout(own_cluster):
    space = own_cluster(nodes=2)
    node = json.loads(space.client.request("GET", "/api/v1/nodes/node2"))
    space.kubectl("delete", "node", "node2")
    space.kubectl("-n", "kube-system", "create", "configmap", "cluster-autoscaler-status")
    space.start_controller()
    space.create(job(with_gpu(role(script=SLEEP, size=2), 2), gang={"placementTimeoutSec": 15}))
    space.says("waiting for the autoscaler; 1 of 2 pods placed")
    (pending,) = (pod["metadata"] for pod in space.pods().values() if "nodeName" not in pod["spec"])
    subject = {"kind": "Pod", **{key: pending[key] for key in ("name", "namespace", "uid")}}
    event = {"involvedObject": subject, "reason": "TriggeredScaleUp", "lastTimestamp": pending["creationTimestamp"]}
    space.apply({"apiVersion": "v1", "kind": "Event", "metadata": {"name": "scale-up"}, **event})
    space.says("the autoscaler is adding nodes")
    space.create(job(with_gpu(role(script=SLEEP)), name="rival", gang={}))
    time.sleep(30)  # the node's time to boot, which is twice the gang's own timeout
    assert space.pods()[pending["name"]]["metadata"]["uid"] == pending["uid"]
    node["metadata"] = {key: node["metadata"][key] for key in ("name", "labels")}
    for each in node["status"]["conditions"]:  # by its old heartbeat, Kubernetes would take the node for dead
        each["lastHeartbeatTime"] = timestamp(time.time())
    space.client.request("POST", "/api/v1/nodes", node)
    assert sorted(nodes(space.running())) == ["node1", "node2"]
