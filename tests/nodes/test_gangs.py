"""Gangs on two nodes with two pretend GPUs each, under the real scheduler.

With BLIND, the queue is that of a controller which may not see nodes. test_queue.py has more of the usual one.
"""

import contextlib

import pytest

from tests.support.build import SLEEP, UNTIL_GO, container, job, policy, role, with_barrier, with_gpu
from tests.support.probes import PROBES, metric
from tests.support.space import Space
from tests.support.status import code, condition, counted, phase, pod_uids, result, retries, tasks
from tests.support.waiting import until

BLIND = {"queueCountsNodes": False}


def gang(name, size, script="sleep 1", retry=None, **options):
    return job(with_gpu(role(script=script, size=size, retry=retry)), name=name, gang=options)


def assert_all_succeed(space, *jobs):
    assert [(code(status), counted(status)) for status in map(space.completed, jobs)] == [(0, 0)] * len(jobs)


def test_two_gangs_of_three_on_four_gpus_take_turns(gpus):
    controller = gpus.start_controller(PROBES, **BLIND)
    gpus.create(gang("one", 3, UNTIL_GO))
    gpus.create(job(with_barrier(with_gpu(role(size=3)), BARRIER_CHECK_TIMEOUT_SEC="20"), name="two", gang={}))
    gpus.create(gang("zlast", 1))
    status = gpus.says("1 of 3 pods placed: 0/2 nodes are available: 2 Insufficient nvidia.com/gpu", "two")
    assert (condition(status, "Admitted"), condition(status, "Stalled")[0]) == (("False", "Placing"), "False")
    gpus.says(f"waiting behind {gpus.name}/two in queue default", "zlast")
    gpus.kubectl("wait", "fw/one", "--for=condition=Admitted")
    counts = [metric(controller, "gangs", queue="default", phase=each) for each in ("Admitted", "Placing", "Waiting")]
    assert counts == [1, 1, 1]

    gpus.running("one")
    gpus.let_go(*(f"one-a-{index}" for index in range(3)))
    assert_all_succeed(gpus, "one", "two", "zlast")
    assert metric(controller, "gang_wait_seconds_count", queue="default") == 3


def test_they_do_so_when_the_controller_is_killed_during_placement(gpus):
    gpus.start_controller(kubeClientQps=2, kubeClientBurst=1)
    for name in ("one", "two"):
        gpus.create(gang(name, 3))
    until(gpus.pods)
    gpus.controller.kill()
    assert phase(gpus.status("one")) == "Placing"
    gpus.start_controller()
    gpus.when(lambda status: phase(status) != "Waiting", "two")
    gpus.controller.kill()
    gpus.start_controller()
    assert_all_succeed(gpus, "one", "two")


def test_two_queues_that_each_hold_half_of_the_gpus_both_succeed(gpus):
    gpus.start_controller(**BLIND, queueWeights={"one": 1, "two": 1})
    for name in ("one", "two"):
        late = with_gpu(role("late", schedulingGates=[{"name": "example.com/hold"}]))
        gpus.create(job(with_gpu(role(size=2)), late, name=name, gang={"queue": name}))
    for name in ("one", "two"):
        gpus.when(lambda status: status["gang"]["placedTasks"] == 2, name)
    for name in ("one", "two"):
        gpus.patch(f"pods/{name}-late-0", {"spec": {"schedulingGates": None}})
        gpus.edit("taskRoles/1/task/pod/spec/schedulingGates", [], name)
    assert_all_succeed(gpus, "one", "two")
    assert (retries(gpus.status("one")), retries(gpus.status("two")) > 0) == (0, True)
    assert gpus.status("two")["previousAttempts"] == []


def test_an_impossible_gang_says_so_and_lets_another_namespaces_through(gpus):
    with contextlib.closing(Space(gpus.sandbox, gpus.directory)) as other:
        other.start_controller("--namespace", gpus.name, **BLIND)
        other.create(gang("huge", 5, placementTimeoutSec=8))
        other.says("4 of 5 pods placed", "huge")
        gpus.create(gang("small", 2))
        gpus.says("waiting behind a gang of another namespace in queue default", "small")
        assert_all_succeed(gpus, "small")
        # Its first stall may be over by now. It then tries again, and stalls again.
        words = ("did not fit while no other gang ran", "Insufficient nvidia.com/gpu")
        status = other.when(lambda status: all(each in status["message"] for each in words), "huge")
        assert (condition(status, "Stalled"), counted(status), status["runTime"]) == (
            ("True", "GangDoesNotFit"),
            0,
            None,
        )


@pytest.mark.parametrize("level", ["task", "framework"])
def test_a_gang_that_loses_a_task_to_eviction_gets_it_back(gpus, level):
    gpus.start_controller()
    manifest = gang("job", 3, SLEEP, retry=policy(fancy=level == "task"))
    gpus.create(manifest | {"spec": manifest["spec"] | {"retryPolicy": policy(fancy=True)}})
    before = pod_uids(gpus.running())
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "job-a-1"}}
    gpus.client.request("POST", gpus.path("pods/job-a-1/eviction"), eviction)
    gpus.when(lambda status: pod_uids(status)[1] != before[1])
    status = gpus.running()
    kept = len(set(before) & set(pod_uids(status)))
    assert (phase(status), counted(status), kept) == ("Admitted", 0, 2 if level == "task" else 0)


@pytest.mark.parametrize(("config", "words"), [({}, "3 GPUs, 1 free (position 1"), (BLIND, "1 of 3 pods placed")])
def test_gangs_that_are_stopped_deleted_suspended_or_rescaled_in_the_queue(gpus, config, words):
    gpus.start_controller(**config)
    gpus.create(gang("a-running", 3, UNTIL_GO))
    gpus.running("a-running")
    for name in ("b-stopped", "c-deleted", "d-suspended", "e-shrunk", "f-stopped", "g-deleted", "h-grown"):
        gpus.create(gang(name, 3))

    def at_the_head(name):
        gpus.says(words, name)

    at_the_head("b-stopped")
    gpus.stop("f-stopped")
    gpus.delete("frameworks/g-deleted")
    gpus.edit("taskRoles/0/taskNumber", 4, "h-grown")
    gpus.stop("b-stopped")
    at_the_head("c-deleted")
    gpus.delete("frameworks/c-deleted", propagationPolicy="Foreground")
    at_the_head("d-suspended")
    gpus.edit("suspend", True, "d-suspended")
    at_the_head("e-shrunk")
    gpus.edit("taskRoles/0/taskNumber", 1, "e-shrunk")
    assert_all_succeed(gpus, "e-shrunk")
    gpus.let_go(*(f"a-running-a-{index}" for index in range(3)))
    assert_all_succeed(gpus, "a-running", "h-grown")
    assert [code(gpus.completed(name)) for name in ("b-stopped", "f-stopped")] == [-210, -210]
    assert (len(tasks(gpus.status("h-grown"))), condition(gpus.status("d-suspended"), "Suspended")[0]) == (4, "True")
    until(lambda: not gpus.pods())


def test_an_init_container_under_an_account_without_rights_waits_too(gpus):
    gpus.start_controller()
    early = with_gpu(role(initContainers=[container(role()) | {"name": "first"}], automountServiceAccountToken=False))
    late = role("late", schedulingGates=[{"name": "example.com/hold"}])
    gpus.create(job(early, late, gang={}))
    until(lambda: "CreateContainerConfigError" in str(gpus.pods().get("job-a-0")))
    assert "cannot start" not in gpus.says("1 of 2 pods placed")["message"]
    gpus.patch("pods/job-late-0", {"spec": {"schedulingGates": None}})
    assert_all_succeed(gpus, "job")


def test_gangs_that_can_create_no_pod_or_are_scaled_to_none_let_others_pass_and_run_later(gpus):
    gpus.start_controller(**BLIND)
    gpus.apply(
        {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "a-blocked"}, "spec": {"clusterIP": "None"}}
    )
    gpus.create(job(with_gpu(role()), name="a-blocked", gang={}, discovery={"dns": True}))
    gpus.create(gang("b-emptied", 5))
    gpus.create(gang("c-last", 4))
    gpus.says("4 of 5 pods placed", "b-emptied")
    gpus.edit("taskRoles/0/taskNumber", 0, "b-emptied")
    assert_all_succeed(gpus, "c-last")
    message = gpus.status("a-blocked")["message"]
    assert ("its name is taken" in message, "other gangs go first" in message) == (True, True)
    gpus.delete("services/a-blocked")
    gpus.edit("taskRoles/0/taskNumber", 2, "b-emptied")
    assert_all_succeed(gpus, "a-blocked", "b-emptied")


def test_a_gang_with_a_refused_role_fails_and_starts_nothing_whatever_that_role_tolerates(live):
    live.create(job(role("fine", SLEEP), role("refused", serviceAccountName="nosuch", fail_at=-1), gang={}))
    status = live.completed()
    assert (code(status), result(status)["trigger"]["taskRoleName"]) == (-310, "refused")
    assert (status["attemptStatus"]["admitTime"], status["runTime"]) == (None, None)


def test_a_pod_that_its_kubelet_rejects_during_placement_backs_off_and_is_remembered(space):
    space.start_controller(**BLIND)
    node = space.client.get("/api/v1/nodes")["items"][0]["metadata"]["name"]
    rejected = role("rejected", nodeName=node)
    container(rejected)["resources"] = {"requests": {"cpu": 1000}}
    space.create(job(rejected, role("late", schedulingGates=[{"name": "example.com/hold"}]), gang={}))
    status = space.when(lambda status: (status["retryPolicyStatus"]["retryDelaySec"] or 0) >= 2)
    (failure,) = status["previousAttempts"][0]["failedTasks"]
    assert (failure["code"], failure["nodeName"], "cpu" in failure["logTail"]) == (-1002, node, True)
    assert (counted(status), f"in rejected-0 on {node}" in status["message"]) == (0, True)
