"""Every way in which Kubernetes ends a pod. The reasons and messages are those that its components write."""

import pytest

from framework_controller.api.nodes import DELETED, NodeHealth
from framework_controller.reconcile.model.actions import Delete
from tests.support.bench import START, Bench, counts, disruption, ended
from tests.support.build import container, job, policy, role
from tests.support.gangs import admitted, placing

BY_KUBELET = "TerminationByKubelet"
SHUTDOWN = "Pod was terminated in response to imminent node shutdown."
HEALTHY, SILENT = NodeHealth(has_kubelet=True), NodeHealth(has_kubelet=True, trouble="has stopped answering")


def running(*roles, **spec):
    return Bench(job(*roles, **spec)).settle().bind("a-0").run("a-0").wait(100)


def task_outcome(bench):
    return bench.settle().tasks()[0].attempt_status.completion_status


@pytest.mark.parametrize(
    ("reason", "words"),
    [
        ("EvictionByEvictionAPI", "evicted from the node node0, as by a drain"),
        ("PreemptionByScheduler", "preempted on the node node0"),
        ("DeletionByTaintManager", "removed from the node node0 for a taint"),
        ("SomethingNew", "disrupted on the node node0 (SomethingNew)"),
    ],
)
@pytest.mark.parametrize("exit_code", [None, 0, 1])
def test_a_deletion_names_its_cause_and_the_node_however_the_container_exits(reason, words, exit_code):
    bench = running()
    bench.children["job-a-0"]["status"]["conditions"] = [disruption(reason, bench.now)]
    if exit_code is not None:
        bench.exit("a-0", exit_code)
    outcome = task_outcome(bench.begin_deletion("job-a-0"))
    assert (outcome.code, words in outcome.diagnostics) == (-101, True)


def test_a_pod_that_is_marked_failed_because_its_node_was_deleted_is_retried():
    bench = running(retryPolicy=policy(fancy=True))
    bench.show("job-a-0", phase="Failed", conditions=[disruption("DeletionByPodGC", bench.now)]).settle()
    (earlier,) = bench.status.previous_attempts
    assert (earlier.completion_status.code, counts(bench.status)) == (-101, (1, 0))
    assert "the node node0, which no longer exists" in earlier.completion_status.diagnostics


@pytest.mark.parametrize(
    ("reason", "exit_code", "seconds_before", "code"),
    [
        ("Terminated", 0, 0, -102),
        ("Terminated", 0, 4, -102),
        ("Terminated", 0, 5, 0),
        ("Terminated", 1, 0, -102),
        ("Terminated", 139, 0, -102),
        ("Terminated", 210, 0, 210),
        ("Evicted", 0, 0, -1000),
        ("Evicted", 0, 60, 0),
        ("Preempting", 0, 0, -1003),
        ("", 0, 0, -102),
    ],
)
def test_an_exit_that_the_kubelet_brought_about_is_not_the_tasks_own(reason, exit_code, seconds_before, code):
    bench = running()
    bench.show(
        "job-a-0",
        phase="Failed" if exit_code else "Succeeded",
        reason=reason,
        conditions=[disruption(BY_KUBELET, bench.now, SHUTDOWN)],
        containerStatuses=[ended(exit_code, bench.now - seconds_before)],
    )
    outcome = task_outcome(bench)
    assert outcome.code == code
    assert code != -102 or outcome.diagnostics == f"The pod was stopped by the node node0: {SHUTDOWN}"


def test_a_success_that_was_seen_first_stands():
    bench = running().exit("a-0", 0)
    bench.show("job-a-0", reason="Terminated", conditions=[disruption(BY_KUBELET, bench.now)])
    assert task_outcome(bench).code == 0


@pytest.mark.parametrize(
    ("reason", "code"),
    [
        *((each, -103) for each in ("NodeShutdown", "NodeAffinity", "TopologyAffinityError", "SMTAlignmentError")),
        ("Terminated", -102),
        ("SysctlForbidden", -300),
    ],
)
def test_a_nodes_own_fault_is_transient(reason, code):
    outcome = task_outcome(running().show("job-a-0", phase="Failed", reason=reason, message="why"))
    is_the_nodes = code != -300
    assert (outcome.code, bool(outcome.type.attributes)) == (code, is_the_nodes)
    assert ("the node node0" in outcome.diagnostics) is is_the_nodes


@pytest.mark.parametrize(
    ("message", "code"),
    [
        ('Usage of EmptyDir volume "d" exceeds the limit "1Mi". ', -1007),
        ("Pod ephemeral local storage usage exceeds the total limit of containers 1Gi. ", -1007),
        ('Container main exceeded its local ephemeral storage limit "1Gi". ', -1007),
        ("The node was low on resource: ephemeral-storage. ", -1000),
    ],
)
def test_a_pod_that_gets_itself_evicted_is_not_retried_for_free(message, code):
    bench = running(role(retry=policy(fancy=True)))
    bench.show("job-a-0", phase="Failed", reason="Evicted", message=message, containerStatuses=[ended(137)]).settle()
    assert (bench.codes(), counts(bench.tasks()[0])) == (([code], (0, 0)) if code == -1007 else ([None], (1, 0)))


@pytest.mark.parametrize(
    ("own", "then"),
    [
        (None, []),
        ({"exec": {"command": ["bash", "-c", "save"]}}, ["bash", "-c", "save"]),
        ({"exec": {"command": ["save"]}}, None),
    ],
)
def test_a_pod_with_a_storage_limit_gets_a_hook_that_marks_a_stop_and_keeps_its_own(own, then):
    limited = role()
    container(limited).update(resources={"limits": {"ephemeral-storage": "1Gi"}}, lifecycle={"preStop": own})
    hook = running(limited).pod_spec("a-0")["containers"][0]["lifecycle"]["preStop"]
    assert hook == own if then is None else hook["exec"]["command"][3:] == ["/dev/termination-log", *then]
    in_memory = role(volumes=[{"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": "1Gi"}}])
    assert "lifecycle" not in running(in_memory).pod_spec("a-0")["containers"][0]


def test_an_eviction_that_only_an_event_tells_of_is_no_success():
    bench = running()
    bench.cache.pods.find("job-a-0", bench.tasks()[0].attempt_status.pod_uid).eviction = "Usage of EmptyDir volume"
    assert task_outcome(bench.exit("a-0", 0)).code == -1007


@pytest.mark.parametrize(
    ("end", "expected"),
    [
        (lambda bench: bench.remove("job-a-0"), (1, 0)),
        (lambda bench: bench.show("job-a-0", phase="Failed", reason="NodeShutdown"), (1, 0)),
        (lambda bench: bench.show("job-a-0", phase="Failed", reason="Evicted"), (1, 0)),
        (lambda bench: bench.exit("a-0", 137), (1, 1)),
        (lambda bench: bench.exit("a-0", 210), (1, 1)),
        (lambda bench: bench.exit("a-0", 137, reason="OOMKilled"), (1, 1)),
    ],
)
def test_retry_disruptions_spends_no_retry_on_what_the_cluster_did(end, expected):
    bench = running(retryPolicy={"maxRetryCount": 1, "retryDisruptions": True})
    assert counts(end(bench).settle().status) == expected


@pytest.mark.parametrize(
    ("phase", "exit_code", "code"), [("Pending", 1, -330), ("Pending", 0, -330), ("Running", 1, None)]
)
@pytest.mark.parametrize("restart_policy", ["OnFailure", "Never"])
def test_a_native_sidecar_that_never_starts_counts_as_restarts(restart_policy, phase, exit_code, code):
    a_role = role(restartPolicy=restart_policy, initContainers=[{"name": "side", "restartPolicy": "Always"}])
    a_role["task"]["maxContainerRestarts"] = 1
    waiting = {"waiting": {"reason": "CrashLoopBackOff"}}
    sidecar = {"name": "side", "restartCount": 1, "state": waiting, "lastState": ended(exit_code, START)["state"]}
    assert Bench(job(a_role)).settle().show(
        "job-a-0", phase=phase, initContainerStatuses=[sidecar]
    ).settle().codes() == [code]


def with_node(bench, health):
    bench.nodes["node0"] = health
    return bench.settle()


@pytest.mark.parametrize("trouble", ["has stopped answering", DELETED])
def test_a_lost_node_is_told_at_once_and_no_longer_when_it_is_back(trouble):
    bench = with_node(running(), HEALTHY._replace(trouble=trouble))
    assert (bench.stall, bench.tasks()[0].attempt_status.node_lost, bench.codes()) == ("NodeLost", True, [None])
    assert f"the node node0 {trouble}, so its pod may no longer run" in bench.status.message
    assert (with_node(bench, HEALTHY).stall, bool(bench.tasks()[0].attempt_status.node_lost)) == (None, False)


@pytest.mark.parametrize(
    ("containers_ready", "reason", "stall"),
    [("True", "", "NodeLost"), ("False", "ContainersNotReady", None), ("True", "ReadinessGatesNotReady", None)],
)
def test_without_the_right_to_watch_nodes_the_pod_tells(containers_ready, reason, stall):
    conditions = [
        {"type": "Ready", "status": "False", "reason": reason},
        {"type": "ContainersReady", "status": containers_ready},
    ]
    assert running().show("job-a-0", conditions=conditions).settle().stall == stall


def test_a_gang_is_admitted_only_when_every_kubelet_has_answered():
    bench = with_node(placing().bind("a-0", "a-1").show("job-a-0", hostIP="10.1.0.1"), HEALTHY)
    assert "the node node0 has not answered" in bench.settle(after=15).status.message
    assert bench.status.gang.phase == "Placing"
    assert bench.show("job-a-1", hostIP="10.1.0.1").settle().status.gang.phase == "Admitted"


def forced(bench):
    return {action.name for action in bench.actions if isinstance(action, Delete) and action.force}


def test_a_gang_that_has_not_started_leaves_a_lost_node_at_once():
    bench = with_node(placing().bind("a-0"), HEALTHY)
    bench.stuck.add("job-a-0")
    with_node(bench, SILENT)
    assert (forced(bench), counts(bench.status)) == ({"job-a-0"}, (1, 0))


def test_a_pod_that_may_run_on_a_lost_node_is_never_forced():
    bench = admitted(retryPolicy=policy(1))
    bench.stuck.add("job-a-0")
    with_node(bench, SILENT).exit("a-1", 1).settle().settle(after=3600)
    assert (forced(bench), bench.pods, counts(bench.status)) == (set(), ["a-0"], (0, 0))
    assert "the node node0 has stopped answering, so its pod cannot end" in bench.status.message
