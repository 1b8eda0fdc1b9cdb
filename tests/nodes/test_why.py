"""Every wait is explained in the message, a condition and an Event, and the explanation goes when the wait does."""

import contextlib

import pytest

from framework_controller.sandbox import furnishing
from tests.support.build import (
    SLEEP,
    container,
    core,
    job,
    policy,
    role,
    with_barrier,
)
from tests.support.explanations import clears, explains
from tests.support.status import code, condition, retries, tasks
from tests.support.waiting import until


def sleeper(size=1, pod=None, **fields):
    a_role = role(script=SLEEP, size=size, **(pod or {}))
    container(a_role).update(fields)
    return a_role


def test_what_the_scheduler_cannot_place_and_how_an_edit_takes_effect(live):
    claim = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "nosuch"}}]}
    cases = [
        (
            sleeper(resources={"limits": {"nvidia.com/gpu": 9}}),
            "a-0: no node: 0/2 nodes are available: 2 Insufficient nvidia",
        ),
        (sleeper(pod={"nodeSelector": {"no": "such"}}), "didn't match Pod's node affinity/selector"),
        (sleeper(3, ports=[{"containerPort": 80, "hostPort": 8123}]), "didn't have free ports"),
        (sleeper(pod=claim), 'persistentvolumeclaim "nosuch" not found'),
    ]
    live.create(job(suspend=True))
    for a_role, text in cases:
        live.patch("frameworks/job", {"spec": {"taskRoles": [a_role], "suspend": False}})
        assert "preemption" not in explains(live, "Unschedulable", text)["message"]
        assert text in live.kubectl("get", "fw", "-o", "wide")
        live.edit("suspend", True)
        live.kubectl("wait", "fw/job", "--for=condition=Suspended", "--timeout=240s")
    live.patch("frameworks/job", {"spec": {"taskRoles": [role()], "suspend": False}})
    live.kubectl("wait", "fw/job", "--for=condition=Succeeded", "--timeout=240s")
    status = live.status()
    assert (status["retryPolicyStatus"]["accountableRetriedCount"], status["previousAttempts"]) == (0, [])


@contextlib.contextmanager
def tainted_nodes(space):
    space.kubectl("taint", "nodes", "--all", "gpu_node=invalid:NoSchedule")
    try:
        yield
    finally:
        space.kubectl("taint", "nodes", "--all", "gpu_node-")


def test_an_untolerated_taint(live):
    with tainted_nodes(live):
        live.create(job(sleeper(2)))
        explains(live, "Unschedulable", "a-0 and 1 more: no node", "untolerated taint")
    clears(live)


def test_a_missing_image(live):
    live.create(job(sleeper(image="nosuch:1")))
    explains(live, "ImagePullFailed", "a-0: container main has no image", '"nosuch:1"')
    live.patch("pods/job-a-0", [{"op": "replace", "path": "/spec/containers/0/image", "value": "busybox"}])
    clears(live)


@pytest.mark.parametrize("kind", ["Secret", "ConfigMap"])
def test_a_missing_source_of_a_volume_and_then_of_variables(live, kind):
    source = {"secret": {"secretName": "files"}} if kind == "Secret" else {"configMap": {"name": "files"}}
    variables = [{"secretRef" if kind == "Secret" else "configMapRef": {"name": "words"}}]
    mounts = [{"name": "v", "mountPath": "/v"}]
    live.create(job(sleeper(pod={"volumes": [{"name": "v", **source}]}, volumeMounts=mounts, envFrom=variables)))
    explains(live, "PodSetupFailed", "a-0: ", f'{kind.lower()} "files" not found')
    live.apply(core(kind, "files"))
    explains(live, "ContainerConfigError", "a-0: container main cannot start", f'{kind.lower()} "words" not found')
    live.apply(core(kind, "words"))
    clears(live)


def test_a_crash_loop_and_its_end_by_max_container_restarts(live):
    live.create(job(role(script="echo no such dataset; exit 4", restartPolicy="OnFailure")))
    explains(live, "CrashLoop", "a-0: container main keeps crashing, with exit code 4", "no such dataset")
    live.edit("taskRoles/0/task/maxContainerRestarts", 1)
    status = live.completed()
    assert (code(status), condition(status, "Failed")) == (-330, ("True", "ContainerRestartsExceeded"))
    assert status["message"].endswith(": no such dataset")


@pytest.mark.parametrize("restart_policy", ["Never", "OnFailure"])
def test_max_container_restarts_does_not_make_a_permanent_failure_one_to_retry(live, restart_policy):
    a_role = role(script="exit 210", restartPolicy=restart_policy, retry=policy(3, fancy=True))
    a_role["task"]["maxContainerRestarts"] = 0
    status = live.run(job(a_role))
    assert (code(status), retries(tasks(status)[0])) == (210, 0)


def test_a_barrier_that_lacks_permission_and_then_waits_for_named_peers(live):
    late = role("late", size=2, schedulingGates=[{"name": "example.com/hold"}])
    live.create(job(with_barrier(role(), account="default"), late))
    live.says(f"a-0: the barrier's account system:serviceaccount:{live.name}:default may not get Frameworks")
    assert (
        "To grant it: kubectl"
        in until(lambda: [e for e in live.events() if e["reason"] == "BarrierForbidden"])[0]["message"]
    )
    _, _, binding = furnishing.barrier_account(live.name)
    live.apply(binding | {"subjects": [{"kind": "ServiceAccount", "name": "default", "namespace": live.name}]})
    assert "may not" not in live.says("the barrier waits for late-0, late-1")["message"]
    for pod in ("job-late-0", "job-late-1"):
        live.patch(f"pods/{pod}", {"spec": {"schedulingGates": None}})
    assert live.completed()["message"] == "Succeeded"
