"""Record what a controller stores: `python -m tests.stored.capture PROGRAM > tests/stored/NAME.json`.

A fixture is never recorded again. When the stored form changes, add one.
"""

import contextlib
import json
import sys
import tempfile
import time
from pathlib import Path

from framework_controller.api import names, usage
from framework_controller.api.network import RACK
from framework_controller.kube.errors import ApiError
from framework_controller.sandbox.cluster import Sandbox
from framework_controller.sandbox.layout import Layout
from tests.support.bench import timestamp
from tests.support.build import container, job, policy, template, unscheduled, with_gpu
from tests.support.calls import ON_LOOPBACK, agent_of
from tests.support.kubelets import finish, run
from tests.support.nodes import ECC
from tests.support.space import MERGE, Space
from tests.support.status import pod_uids
from tests.support.waiting import until

NAMESPACE = "the-namespace"
CENTURY = 100 * 365 * 86400
CONFIG = {
    "largeFrameworkCompression": True,
    "frameworkCompletedRetainSec": CENTURY,
    "frameworkMinRetryDelaySecForTransientConflictFailed": CENTURY // 2,
    "frameworkMaxRetryDelaySecForTransientConflictFailed": CENTURY // 2 + 1,
    "minRunSec": 0,
    "maxSaveTimeoutSec": CENTURY,
    "maxHoldOnFailureSec": CENTURY,
    "barrierImage": "example.com/barrier",
    "destinations": {"dead": {"url": "json://127.0.0.1:1", "namespaces": ["*"]}},
}
TEAMS = {"teams": {"vision": {}}, "accelerators": ["example.com/npu"]}


def framework(name, *roles, **spec):
    for each in roles:
        template(each)["spec"]["restartPolicy"] = "Never"
    return job(name=name, executionType="Start", taskRoles=list(roles), **spec)


def pod(space, name):
    return until(lambda: space.pods().get(name))


def set_the_scene(space):
    noisy = unscheduled(size=52, fail_at=-1)
    template(noisy)["spec"]["containers"].append(container(noisy) | {"name": "second"})
    space.create(framework("running", unscheduled("ps"), unscheduled("worker", 2, retry=policy(1), succeed_at=2)))
    space.create(framework("waiting", unscheduled(fail_at=1), retryPolicy=policy(fancy=True)))
    space.create(framework("compressed", noisy))
    space.create(framework("completed", unscheduled()))
    space.create(framework("empty"))
    first = pod(space, "running-worker-0")
    finish(space, first, 1)
    until(lambda: pod(space, "running-worker-0")["metadata"]["uid"] != first["metadata"]["uid"])
    finish(space, pod(space, "waiting-a-0"), 201)
    finish(space, pod(space, "completed-a-0"))
    for index in range(50):
        finish(space, pod(space, f"compressed-a-{index}"), 1, "x" * 4096)
    options = {
        "keepPods": "All",
        "activeDeadlineSec": 2**31 - 1,
        "retryPolicy": policy(1) | {"avoidFailedNodes": True},
    }
    options |= {"gang": {}, "discovery": {"barrier": True, "presets": ["tensorflow"]}}
    space.create(framework("gang", unscheduled(size=2, nodeName="node"), **options))
    first = pod(space, "gang-a-0")
    space.when(lambda status: status["gang"]["phase"] == "Admitted", "gang")
    finish(space, first, 1, "last words")
    space.when(lambda status: status["attemptStatus"]["id"] == 1, "gang")
    finish(space, pod(space, "gang-a-0"))
    pod(space, "gang-a-1")
    metadata = {"name": "blocked", "labels": {names.FRAMEWORK_NAME: "blocked"}}
    space.apply({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"clusterIP": "None"}})
    space.create(framework("blocked", unscheduled(), gang={}, discovery={"dns": True}))
    space.when(lambda status: "blockedBy" in status["gang"], "blocked")
    space.create(framework("suspended", unscheduled(), suspend=True))
    space.create(framework("lost", unscheduled(nodeName="node"), retryPolicy={"retryDisruptions": True}))
    marks = [{"type": "Ready", "status": "False"}, {"type": "ContainersReady", "status": "True"}]
    pod(space, "lost-a-0")
    space.patch("pods/lost-a-0/status", {"status": {"phase": "Running", "conditions": marks}})
    until(lambda: not any(name.startswith(("waiting", "completed", "compressed-a-49")) for name in space.pods()))
    for each in space.pods().values():
        if each["status"]["phase"] == "Pending":
            run(space, each)


def line_up(space):
    """A job in the second of its three stages, and one of MPI. Its Secret is not recorded."""
    first, second, third = (unscheduled(name) for name in ("prepare", "train", "evaluate"))
    for later, earlier in ((second, first), (third, second)):
        later["dependsOn"] = [{"role": earlier["name"], "state": "Succeeded"}]
    space.create(framework("staged", first, second, third))
    finish(space, pod(space, "staged-prepare-0"))
    space.create(framework("mpi", unscheduled("launcher"), unscheduled("worker"), discovery={"presets": ["mpi"]}))
    for name in ("staged-train-0", "mpi-launcher-0", "mpi-worker-0"):
        run(space, pod(space, name))


def take_turns(space):
    """One that has seen a success and waits for another Framework, and two trials of which one has its turn."""
    space.create(framework("follower", unscheduled(), after=["completed", "nosuch"]))
    for name in ("trial-1", "trial-2"):
        space.create(framework(name, unscheduled(), concurrency={"group": "trial", "limit": 1}))
    run(space, pod(space, "trial-1-a-0"))


def queue_up(space):
    """Last, since the gangs before are for a cluster without nodes."""
    status = {"capacity": {"nvidia.com/gpu": 2, "pods": 9}, "conditions": [{"type": "Ready", "status": "True"}]}
    space.client.request("POST", "/api/v1/nodes", {"metadata": {"name": "gpu"}, "status": status})
    space.client.request("PATCH", "/api/v1/nodes/gpu", {"spec": {"taints": None}}, headers=MERGE)
    options = {"gang": {}, "activeDeadlineSec": 2**31 - 1}
    space.create(framework("holder", with_gpu(unscheduled(nodeName="gpu")), **options))
    run(space, pod(space, "holder-a-0"))
    elastic = with_gpu(unscheduled(size=2, nodeName="gpu")) | {"minTaskNumber": 1}
    space.create(framework("elastic", elastic, **options))
    run(space, pod(space, "elastic-a-0"))
    space.create(framework("head", with_gpu(unscheduled()), **options | {"gang": {"queue": "unlisted"}}))
    space.when(lambda status: {"reservedNodes", "estimatedStartTime"} <= status["gang"].keys(), "head")


def preempt(space):
    """A gang that is nominated for a node whose victim has no kubelet to end its pod."""
    status = {"capacity": {"example.com/gpu": 1, "pods": 9}, "conditions": [{"type": "Ready", "status": "True"}]}
    space.client.request("POST", "/api/v1/nodes", {"metadata": {"name": "spot"}, "status": status})
    space.client.request("PATCH", "/api/v1/nodes/spot", {"spec": {"taints": None}}, headers=MERGE)
    victim, nominee = unscheduled(nodeName="spot", terminationGracePeriodSeconds=CENTURY // 2), unscheduled()
    for each in (victim, nominee):
        container(each)["resources"] = {"limits": {"example.com/gpu": 1}}
    space.create(framework("victim", victim, gang={"preemptible": True}))
    run(space, pod(space, "victim-a-0"))
    space.create(framework("nominee", nominee, gang={}))
    space.when(lambda status: "nominatedNodes" in status["gang"], "nominee")


def recover(space):
    """Returns the agent's call, which stays open."""
    recovery = {"inPlace": True, "hangTimeoutSec": 60, "progressPattern": r"step (\d+)"}
    space.create(framework("recovering", unscheduled(), recovery=recovery, retryPolicy=policy(9)))
    run(space, pod(space, "recovering-a-0"))
    space.running("recovering")
    call, stepping = agent_of(space, "recovering-a-0"), {"hasStepped": True, "step": 7, "progressAgeSec": 0}
    call.send({"restartCount": 0, "phase": "Running", "isSilent": True} | stepping).told("Dump")
    call.send({"restartCount": 0, "phase": "Dumped", "stacks": [{"frames": ["load_batch (train.py:5)"]}]}).told("Stop")
    call.send({"restartCount": 0, "phase": "Stopped", "killed": "python"}).told("Run")
    return call.send({"restartCount": 1, "phase": "Running"} | stepping)


def keep_a_record(space):
    """One that was suspended once, has figures, and has a message that cannot be sent. Returns the agent's call."""
    record = {"logs": {"claim": "logs"}, "metrics": {"loss": None}, "notify": {"to": "dead"}, "afterAny": ["completed"]}
    space.create(framework("recorded", unscheduled(), **record))
    for is_suspended in (True, False):
        space.launched("recorded")
        run(space, pod(space, "recorded-a-0"))
        space.running("recorded")
        if is_suspended:
            space.edit("suspend", True, "recorded")
            space.when(lambda status: status.get("pausedRuns"), "recorded")
            space.edit("suspend", False, "recorded")
    points = {"min": 0.5, "max": 2, "points": [[1, 1, 2], [0.5, 2, 0.5], [0, 3, None]]}
    figures = {"loss": {"last": "nan"} | points, "": {"last": 3} | points}
    report = {"restartCount": 0, "phase": "Running", "hasStepped": True, "step": 3, "progressAgeSec": 0}
    call = agent_of(space, "recorded-a-0").send(report | {"figures": figures})
    space.when(lambda status: "metrics" in status, "recorded")
    return call


def leave_nodes(space):
    """One has left a node after a hardware error. Another has passed its check, and has a sick and a silent node."""
    for name in ("faulty", "sick", "spare"):
        status = {"capacity": {"pods": 9}, "conditions": [{"type": "Ready", "status": "True"}]}
        space.client.request("POST", "/api/v1/nodes", {"metadata": {"name": name}, "status": status})
        space.client.request("PATCH", f"/api/v1/nodes/{name}", {"spec": {"taints": None}}, headers=MERGE)

    def bind(name, node):
        binding = {"metadata": {"name": name}, "target": {"name": node}}
        space.client.request("POST", space.path(f"pods/{pod(space, name)['metadata']['name']}/binding"), binding)
        return pod(space, name)

    space.create(framework("moved", unscheduled(), retryPolicy=policy(1)))
    finish(space, bind("moved-a-0", "faulty"), 1, ECC)
    space.when(lambda status: status["attemptStatus"]["id"] == 1, "moved")
    run(space, bind("moved-a-0", "spare"))
    recovery, stays = {"nodeCheck": {"command": ["true"]}}, {"retryNodeFaults": False}
    space.create(framework("warned", unscheduled("a"), unscheduled("b"), recovery=recovery, retryPolicy=stays))
    for name, node in (("warned-a-0", "sick"), ("warned-b-0", "spare")):
        run(space, bind(name, node))
    witness, holder = pod_uids(space.running("warned"))
    report = {"restartCount": 0, "phase": "Running", "isChecked": True, "testimonies": {holder: {"pledge": [witness]}}}
    call = agent_of(space, "warned-a-0").send(report)
    space.kubectl("label", "node", "sick", "autopilot.ibm.com/gpuhealth=EVICT")
    space.when(lambda status: all(key in str(status) for key in ("withheldTime", "nodeSignal", "checkedRun")), "warned")
    return call


def lose_no_work(space):
    """One has lost work and is saving, with a loss of nan. Another is held. Returns the agents' calls."""
    recovery = {"inPlace": True, "saveSignal": "SIGUSR1", "saveTimeoutSec": CENTURY // 2, "autoHangTimeout": True}
    space.create(framework("saving", unscheduled(), recovery=recovery, retryPolicy=policy(9)))
    space.create(framework("held", unscheduled(nodeName="node"), recovery={"holdOnFailureSec": CENTURY // 2}))
    for name in ("saving", "held"):
        run(space, pod(space, f"{name}-a-0"))
        space.running(name)
    failed = {"restartCount": 0, "phase": "Failed", "failure": {"exitCode": 1}}
    held, call = agent_of(space, "held-a-0"), agent_of(space, "saving-a-0")
    held.send(failed).told("Stop")
    held.send({"restartCount": 0, "phase": "Stopped"})

    def at(step, after):
        steps = {"figures": {"": {"last": step, "points": [[0, step, step]]}}, "pauses": {"moves": 9, "longestSec": 4}}
        return {
            "hasStepped": True,
            "step": step,
            "progressAgeSec": 0,
            "onset": {"afterStep": after, "ageSec": 0, "barLength": 300},
        } | steps

    call.send(failed | at(73, 0) | {"checkpoint": {"ageSec": 0, "step": 60}}).told("Stop")
    call.send({"restartCount": 0, "phase": "Stopped"}).told("Run")
    time.sleep(2)  # the two runs must not share a second
    call.send({"restartCount": 1, "phase": "Running"} | at(61, 60))
    space.when(lambda status: "setbacks" in status, "saving")
    space.patch("frameworks/saving", {"metadata": {"annotations": {names.RESTART_ANNOTATION: "1"}}})
    call.told("Save")
    call.send({"restartCount": 1, "phase": "Running", "save": "Saved"}).told("Stop")
    call.send({"restartCount": 1, "phase": "Stopped"}).told("Run")
    call.send({"restartCount": 2, "phase": "Running", "lostLoss": "loss"})
    space.edit("suspend", True, "saving")
    call.told("Save")
    return held, call.send({"restartCount": 2, "phase": "Running", "lostLoss": "loss", "save": "Asked"})


def keep_to_a_rack(space):
    """One with an accelerator that only the config names, whose time is in the record of usage."""
    status = {"capacity": {"example.com/npu": 1, "pods": 9}, "conditions": [{"type": "Ready", "status": "True"}]}
    node = {"metadata": {"name": "racked", "labels": {RACK: "r1"}}, "status": status}
    space.client.request("POST", "/api/v1/nodes", node)
    space.client.request("PATCH", "/api/v1/nodes/racked", {"spec": {"taints": None}}, headers=MERGE)
    task = unscheduled(nodeName="racked")
    container(task)["resources"] = {"limits": {"example.com/npu": 1}}
    space.create(framework("racked", task, gang={"topology": {"required": RACK}}))
    run(space, pod(space, "racked-a-0"))
    space.patch("pods/racked-a-0/status", {"status": {"startTime": timestamp(time.time())}})
    space.when(lambda status: "spread" in status, "racked")
    until(lambda: space.get(usage.PLURAL)["items"])


def main(program):
    with tempfile.TemporaryDirectory() as directory:
        sandbox = Sandbox(Layout(Path(directory)))
        sandbox.up(0, controller=False)
        try:
            space = Space(sandbox, Path(directory))
            home = space.directory / f"{space.name}-0"
            home.mkdir()
            (home / "frameworkcontroller.yaml").write_text(json.dumps(CONFIG | TEAMS))
            controller = space.start(Path(program).absolute(), ON_LOOPBACK)
            until(lambda: _is_served(space))
            set_the_scene(space)
            _calls = recover(space), keep_a_record(space)
            line_up(space)
            take_turns(space)
            queue_up(space)
            keep_to_a_rack(space)
            preempt(space)
            _last_calls = leave_nodes(space), lose_no_work(space)
            time.sleep(10)  # nothing says that the controller has come to rest
            controller.kill()
            kinds = ("frameworks", "configmaps", "services", "pods", usage.PLURAL)
            objects = {kind: space.get(kind)["items"] for kind in kinds}
        finally:
            sandbox.down()
    for kind, items in objects.items():
        objects[kind] = [each for each in items if each["metadata"]["name"] != "kube-root-ca.crt"]
        for each in items:
            each["metadata"].pop("managedFields", None)
    lines = (f'"{kind}": [\n' + ",\n".join(map(json.dumps, items)) + "\n]" for kind, items in objects.items())
    print("{" + ",\n".join(lines).replace(space.name, NAMESPACE) + "}")


def _is_served(space):
    with contextlib.suppress(ApiError):
        return space.client.get(names.frameworks_path())


if __name__ == "__main__":
    main(sys.argv[1])
