"""frameworkctl's commands, as a user types them."""

import json
import re
import urllib.request

from framework_controller.sandbox import images
from tests.support.cli import ok, refusal, rows
from tests.support.git import serve_repository
from tests.support.waiting import until


def test_the_walk_through_with_tainted_nodes(own_cluster):
    space = own_cluster(nodes=3)
    space.start_controller()
    space.kubectl("taint", "nodes", "node1", "node2", "gpu_node=invalid:NoSchedule")
    space.kubectl("taint", "nodes", "node3", "ssd_node=invalid:NoSchedule")
    url = serve_repository(space, "sample", {"main.py": "import os\nprint('cloned, and run in', os.getcwd())\n"})
    submit = ("submit", "tfjob", f"--image={images.PYTHON}", "--gpus=1", "--sync-mode=git", f"--sync-source={url}")
    command = "python3 code/sample/main.py"

    space.ctl(*submit, "--name=gang", command)
    space.says("does not tolerate: gpu_node=invalid:NoSchedule, ssd_node=invalid:NoSchedule", "gang")
    done = space.ctl(*submit, "--name=plain", "--no-gang", command)
    assert "taints gpu_node=invalid:NoSchedule, ssd_node=invalid:NoSchedule" in done.stderr
    space.says("taint", "plain")
    shown = ok(space, "get", "plain")
    assert (rows(shown)["Status:"], rows(shown)["plain-chief-0"][0]) == (["Pending"], "Pending")
    assert re.search(r"Waiting: chief-0: no node: .*untolerated taint.*gpu_node.*ssd_node", shown, re.S), shown
    assert "there is no log yet" in refusal(space, "logs", "plain")

    ok(space, *submit, "--name=ssd", "--toleration=ssd_node", command)
    ok(space, *submit, "--name=any", "--toleration", "all", f'"{command}"')
    for name in ("ssd", "any"):
        assert ok(space, "wait", name) == f"{name} is Succeeded\n"
        assert ok(space, "logs", name) == "cloned, and run in /root\n"
    status, _, *rest = rows(ok(space, "get", "ssd"))["ssd-chief-0"]
    assert (status, rest) == ("Succeeded", ["yes", "1", "node3", "0"])


def scalars(space, address):
    """What TensorBoard answers to a pod of the cluster."""
    url = f"http://{address}:6006/data/plugin/scalars/scalars?run=.&tag=accuracy"
    done = space.kubectl("exec", "asker", "--", "wget", "-qO-", url, check=False)
    return done.returncode == 0 and json.loads(done.stdout)


def test_tensorboard_serves_a_finished_runs_scalars_and_goes_with_the_framework(live):
    live.claim_shared_volume()
    live.kubectl("run", "asker", "--image=busybox", "--", "sleep", "inf")
    logdir = f"/data/{live.name}"
    flags = (
        f"--image={images.PYTHON}",
        "--data=shared:/data",
        "--tensorboard",
        f"--logdir={logdir}",
        "--working-dir=/workspace",
    )
    train = f"python3 examples/tensorflow/strategies.py mirrored --steps=100 --train_dir={logdir}"
    accuracy = re.search(r"accuracy (\S+)", ok(live, "submit", "tfjob", "--name=job", *flags, "--follow", train))[1]

    service = live.get("services/job-tensorboard")["spec"]
    assert (service["type"], "frameworkctl port-forward job" in ok(live, "get", "job")) == ("ClusterIP", True)
    address = until(lambda: live.get("endpoints/job-tensorboard").get("subsets", [{}])[0].get("addresses"))[0]["ip"]
    ((_, step, value),) = until(lambda: scalars(live, address))
    assert (step, f"{value:.3f}") == (100, accuracy)
    client = live.sdk()
    with client.port_forward("job") as port, urllib.request.urlopen(f"http://127.0.0.1:{port}/data/runs") as reply:
        assert json.load(reply) == ["."]
    ok(live, "delete", "job")
    until(lambda: list(live.pods()) == ["asker"] and not live.get("services")["items"])
