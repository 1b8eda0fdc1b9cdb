"""One gang: its phases, its gate and its PodGroup. When it yields is in the tables of the rules."""

import pytest
from msgspec.structs import replace

from framework_controller.api import names
from framework_controller.api.grant import Allocation, Explanation, Grant
from tests.support.bench import START, counts
from tests.support.build import policy, role, with_gpu
from tests.support.errors import api_error
from tests.support.gangs import (
    ALONE,
    HEAD,
    TIMEOUT,
    TRYING,
    admitted,
    allocated,
    half_placed,
    placing,
    queued,
    with_token,
)

OVER_QUOTA = api_error(403, "Forbidden", "exceeded quota: gpus")
DENIED = api_error(403, "Forbidden", "denied by policy")


def gate_key(bench):
    variables = bench.pod_spec("a-0")["containers"][0]["env"]
    (gate,) = (each for each in variables if each["name"] == "FC_INTERNAL_GANG_GATE")
    return gate["valueFrom"]["configMapKeyRef"]["key"]


def is_open(bench):
    data = bench.children.get("job-attempt", {}).get("data", {})
    return any(key.startswith(names.GATE_KEY_PREFIX) for key in data)


def releasing():
    bench = half_placed()
    bench.stuck.add("job-a-0")
    return bench.settle(after=TIMEOUT)


def retried_as_soon_as_placed():
    bench = queued(role(retry=policy(1)), gang={"provider": "volcano"}).settle()
    return bench.bind("a-0").remove("job-a-0").settle()


def without_token(bench):
    return with_token(bench, queued().grant)


@pytest.mark.parametrize(
    ("arrange", "phase", "pods", "gate_is_open"),
    [
        (lambda: queued().settle(), "Waiting", 0, False),
        (lambda: placing(suspend=True), "Waiting", 0, False),
        (lambda: placing(role(size=0)), "Waiting", 0, False),
        (placing, "Placing", 2, False),
        (half_placed, "Placing", 2, False),
        (lambda: placing().resize(3).bind("a-0", "a-1").settle(), "Placing", 3, False),
        (lambda: half_placed().resize(1).settle(), "Admitted", 1, True),
        (admitted, "Admitted", 2, True),
        (lambda: without_token(admitted()).settle(), "Admitted", 2, True),
        (releasing, "Releasing", 1, False),
        (lambda: without_token(releasing()).remove("job-a-0").settle(), "Waiting", 0, False),
        (lambda: without_token(admitted(retryPolicy=policy(1))).exit("a-0", 1).settle(), "Waiting", 0, False),
        (lambda: queued(gang={"provider": "volcano"}).settle(), "Placing", 2, False),
        (retried_as_soon_as_placed, "Placing", 1, False),
    ],
)
def test_phases(arrange, phase, pods, gate_is_open):
    bench = arrange()
    assert (bench.status.gang.phase, len(bench.pods), is_open(bench)) == (phase, pods, gate_is_open)


def test_the_gate_opens_only_after_the_admission_is_stored():
    bench = placing().bind("a-0", "a-1")
    assert (bench.plan().actions, bench.status.gang.phase) == ((), "Admitted")
    assert bench.settle().children["job-attempt"]["data"] == {gate_key(bench): "true"}


def test_each_attempt_has_a_key_of_its_own():
    bench = admitted(retryPolicy=policy(1))
    first = gate_key(bench)
    assert gate_key(bench.exit("a-0", 1).settle()) != first


@pytest.mark.parametrize(
    ("grant", "rounds_lost", "stalls", "rests"), [(TRYING, 0, 0, False), (HEAD, 1, 0, True), (ALONE, 0, 1, True)]
)
def test_what_a_yield_costs(grant, rounds_lost, stalls, rests):
    bench = half_placed(grant=grant).wait(TIMEOUT)
    bench.plan()
    gang = without_token(bench).settle().status.gang
    assert (gang.rounds_lost, gang.stalls, gang.rest_until is not None) == (rounds_lost, stalls, rests)
    assert (bench.status.retry_policy_status.accountable_retried_count, bench.status.previous_attempts or []) == (0, [])


@pytest.mark.parametrize("restarts", [False, True])
def test_the_time_that_a_gang_has_been_alone_outlasts_the_controller(restarts):
    bench = half_placed()
    bench.status = replace(bench.status, gang=replace(bench.status.gang, rounds_lost=5))
    with_token(bench, ALONE).settle(after=10).settle(after=TIMEOUT - 1)
    if restarts:
        bench.restart()
    assert bench.settle().status.gang.stalls == 0
    assert bench.settle(after=1).status.gang.stalls == 1


def test_a_pod_that_is_rejected_again_and_again_backs_off_and_is_remembered():
    bench, delays = placing(), []
    for _ in range(6):
        bench.bind("a-0").show("job-a-0", phase="Failed", reason="UnexpectedAdmissionError").settle()
        delays.append(bench.status.retry_policy_status.retry_delay_sec or 0)
        bench.settle(after=delays[-1])
    assert delays == [0, 0, 1, 2, 4, 8]
    assert (len(bench.status.previous_attempts), bench.status.retry_policy_status.accountable_retried_count) == (6, 0)


@pytest.mark.parametrize(
    ("refused", "error", "blocked_by"),
    [
        (["job-attempt"], DENIED, "Other"),
        (["job"], api_error(409, "AlreadyExists", "exists"), "Other"),
        (["job-attempt"], OVER_QUOTA, "Quota"),
        (["job-a-0", "job-a-1"], OVER_QUOTA, "Quota"),
        (["job-a-1"], OVER_QUOTA, None),
    ],
)
def test_a_gang_that_can_create_no_pod_is_marked_for_the_queue_until_it_can(refused, error, blocked_by):
    bench = with_token(queued(discovery={"dns": True}))
    bench.refusals = {("create", name): error for name in refused}
    assert not bench.settle().settle(after=2).status.gang.blocked_by
    assert (bench.settle(after=1).status.gang.blocked_by or None) == blocked_by
    bench.refusals.clear()
    assert (bool(bench.settle(after=5).status.gang.blocked_by), bench.pods) == (False, ["a-0", "a-1"])


def steered(bench, pod):
    """The terms that it must meet, and the nodes that it prefers."""
    affinity = bench.pod_spec(pod).get("affinity", {}).get("nodeAffinity", {})
    terms = affinity.get("requiredDuringSchedulingIgnoredDuringExecution", {}).get("nodeSelectorTerms", [])
    liked = affinity.get("preferredDuringSchedulingIgnoredDuringExecution", [])
    return [term["matchFields"][0]["values"] for term in terms], [
        each["preference"]["matchFields"][0]["values"] for each in liked
    ]


EITHER_ZONE = {
    "requiredDuringSchedulingIgnoredDuringExecution": {
        "nodeSelectorTerms": [
            {"matchExpressions": [{"key": "zone", "operator": "In", "values": [zone]}]} for zone in "ab"
        ]
    }
}


@pytest.mark.parametrize(
    ("workers", "expected"),
    [
        (with_gpu(role(size=3)), ([["n1"]], [])),
        (with_gpu(role(size=3, affinity={"nodeAffinity": EITHER_ZONE})), ([["n1"], ["n1"]], [])),
        (with_gpu(role(size=3, affinity={"podAntiAffinity": {"any": "thing"}})), ([], [["n1"]])),
        (with_gpu(role(size=3, schedulerName="other")), ([], [["n1"]])),
        (role(size=3), ([], [])),
    ],
)
def test_each_pod_is_steered_to_its_node(workers, expected):
    bench = placing(workers, grant=allocated({"a": {"n1": 1, "n0": 2}}))
    assert steered(bench, "a-2") == expected


def test_after_a_pinned_try_it_keeps_its_room_and_only_prefers_it():
    bench = half_placed(with_gpu(role(size=2)), grant=allocated()).wait(3)
    bench.plan()
    gang = without_token(bench).settle().status.gang
    assert (gang.phase, gang.nodes, gang.rest_until) == ("Waiting", {"a": {"node0": 2}}, None)
    assert steered(with_token(bench, allocated()).settle(), "a-1") == ([], [["node0"]])


def test_a_task_that_is_retried_prefers_the_place_that_it_had():
    bench = placing(with_gpu(role(size=2, retry=policy(1))), grant=allocated({"a": {"n0": 1, "n1": 1}}))
    bench.bind("a-0", node="n0").bind("a-1", node="n1").settle().exit("a-0", 1).settle()
    assert steered(bench, "a-0") == ([], [["n0"]])


def test_a_preemption_costs_no_retry_gives_up_the_room_and_is_remembered():
    bench = with_token(admitted(grant=allocated()), Grant(allocation=Allocation(is_preempted=True)))
    bench.plan()
    status = without_token(bench).settle().status
    assert (counts(status), bool(status.gang.nodes), status.previous_attempts[0].completion_status.code) == (
        (1, 0),
        False,
        -132,
    )


def test_a_position_far_back_is_stored_anew_only_in_another_stretch_of_the_queue():
    bench, stored = queued(), []
    for position in (40, 31, 30, 9, 8, 7):
        explanation = Explanation(position, "needs 2 GPUs, 1 free", START + 0.5)
        stored.append(
            with_token(bench, Grant(explanation=explanation, allocation=Allocation())).settle().status.gang.position
        )
    assert (stored, bench.status.gang.estimated_start_time.timestamp()) == ([40, 40, 30, 30, 8, 7], START + 1)
    assert bench.status.message == "needs 2 GPUs, 1 free (position 7 in queue default)"
    assert not bench.edit(suspend=True).settle().status.gang.position


def pod_group(bench):
    (name,) = (name for name, child in bench.children.items() if child["kind"] == "PodGroup")
    return name


@pytest.mark.parametrize(
    ("provider", "scheduler", "fields", "mark"),
    [
        (
            "volcano",
            "volcano",
            {"minTaskMember": {"a": 2}, "queue": "default"},
            ("annotations", "scheduling.k8s.io/group-name"),
        ),
        (
            "coscheduling",
            "scheduler-plugins-scheduler",
            {"scheduleTimeoutSeconds": TIMEOUT},
            ("labels", "scheduling.x-k8s.io/pod-group"),
        ),
    ],
)
def test_an_outside_scheduler_gets_a_pod_group_that_is_restored_when_deleted(provider, scheduler, fields, mark):
    bench = queued(with_gpu(role(size=2), 4), gang={"provider": provider}).settle()
    name, pod = pod_group(bench), bench.children["job-a-0"]
    expected = {"minMember": 2, "minResources": {"nvidia.com/gpu": "8"}, **fields}
    assert bench.children[name]["spec"] == expected
    assert (pod["spec"]["schedulerName"], pod["metadata"][mark[0]][mark[1]]) == (scheduler, name)
    assert "FC_INTERNAL_GANG_GATE" not in bench.variables("a-0")
    assert bench.remove(name).settle().children[name]["spec"] == expected


def test_a_pod_group_stops_counting_a_task_that_has_completed():
    bench = admitted(gang={"provider": "volcano"}).exit("a-0", 0).settle()
    assert bench.children[pod_group(bench)]["spec"]["minMember"] == 1


@pytest.mark.parametrize("own", [None, "false"])
def test_no_autoscaler_moves_a_gangs_pod_unless_its_template_allows_that(own):
    worker = role()
    if own:
        worker["task"]["pod"]["metadata"] = {"annotations": {"karpenter.sh/do-not-disrupt": own}}
    annotations = placing(worker).children["job-a-0"]["metadata"]["annotations"]
    assert annotations["karpenter.sh/do-not-disrupt"] == (own or "true")
    assert annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] == "false"


def test_it_names_the_scheduling_gates_that_someone_else_has_put_on_a_pod():
    bench = half_placed().change("job-a-1", {"spec": {"schedulingGates": [{"name": "kueue.x-k8s.io/admission"}]}})
    assert "held by the scheduling gates kueue.x-k8s.io/admission" in bench.settle().status.message


@pytest.mark.parametrize(("size", "code"), [(1, None), (2, -130)])
def test_a_pod_that_is_lost_as_its_task_is_scaled_away_ends_no_try(size, code):
    bench = placing(grant=allocated()).resize(size).begin_deletion("job-a-1").settle()
    assert (bench.outcome and bench.outcome.code, bench.status.attempt_status.id) == (code, 0)


def test_a_try_that_waits_for_a_task_that_was_scaled_away_does_not_blame_the_scheduler():
    bench = placing(grant=allocated())
    bench.stuck.add("job-a-1")
    bench.resize(1).settle().resize(2).settle().bind("a-0").settle().settle(after=TIMEOUT)
    assert bench.outcome.diagnostics == "1 of 2 pods placed: a-1 waits for the task that had its index to go"
