"""A job leaves a node that is lost or sick."""

import dataclasses

import pytest
from msgspec import UNSET

from framework_controller.agent.protocol import CHECK_FAILED
from framework_controller.api.grant import Allocation, Grant
from framework_controller.api.spec import NodeCheck
from framework_controller.reconcile.model.actions import Delete
from tests.support.bench import counts
from tests.support.build import job, policy, role, template, with_gpu
from tests.support.gangs import allocated
from tests.support.nodes import ECC, SICK, Spread, leased, spread
from tests.support.recovery import ENDPOINT, PEER

TRACEBACK = f'Traceback (most recent call last):\n  File "train.py", line 1, in main\n{ECC}'
CHECK = {"nodeCheck": {"command": ["check"]}}
DNS = {"discovery": {"dns": True}}


def forced(bench):
    return [each.name for each in bench.actions if isinstance(each, Delete) and each.force]


def withheld(*roles, **options):
    bench = leased(*roles, **options).testify("a-1").settle(after=4)
    bench.stuck.add("job-a-1")
    return bench


def plain(*roles, **spec):
    bench = Spread(job(*roles or [role(size=2)], **spec)).settle()
    for number, pod in enumerate(bench.pods):
        bench.with_node(f"n{number}").bind(pod, node=f"n{number}")
    return bench.run(*bench.pods)


def test_a_lost_node_is_left_after_the_lease_and_its_victims_failure_is_not_counted():
    bench = withheld(retryPolicy=policy(0)).crash("a-0", PEER).settle(after=6)
    assert (bench.codes(), bench.terms("a-1"), "has fallen silent" in bench.status.message) == (
        [None, None],
        None,
        True,
    )
    assert (bench.terms("a-0")["wards"], list(bench.terms("a-0")["withheld"])) == ([], [bench.uid("a-1")])
    assert (forced(bench.testify("a-1", has_expired=True).settle(after=2)), bench.status.activity) == ([], "recovering")
    bench.settle(after=1).stop_all()
    assert (forced(bench), bench.kept_off("a-1"), counts(bench.status)) == (["job-a-1"], {"n1"}, (0, 0))
    (fault,) = bench.place().status.node_faults.latest
    assert (bench.last_run.completion_status.code, fault.task, fault.moved_to) == (-104, "a-1", "n2")


@pytest.mark.parametrize("places", [None, {}], ids=["the queue has not seen the pod go", "it has no other room"])
def test_a_gangs_new_pod_keeps_off_the_bad_node_that_is_still_stored_as_its_place(places):
    bench = Spread(job(with_gpu(role(size=2), 1), gang={}, retryPolicy=policy(1), recovery={"inPlace": True}))
    bench.endpoint, bench.grant = ENDPOINT, allocated({"a": {"n0": 1, "n1": 1}})
    bench.with_node("n0").with_node("n1").settle().bind("a-0", node="n0").bind("a-1", node="n1")
    bench.show("job-a-0", hostIP="10.1.0.1").show("job-a-1", hostIP="10.1.0.2").settle().place()
    bench.grant = Grant(allocation=Allocation(nodes=places))
    bench.crash("a-1", ECC).settle().stop_all()
    assert (bench.faults, bench.status.gang.nodes) == ([("n1", -106)], {"a": {"n0": 1, "n1": 1}})
    assert bench.kept_off("a-1") == {"n1"}


def test_one_that_calls_in_time_gets_its_lease_back_and_an_old_testimony_proves_nothing_later():
    bench = withheld().testify("a-1", has_expired=True).wait(5).call("a-1").settle()
    assert (bench.lease("a-1"), bench.terms("a-1")["renews"]) == (UNSET, 7.0)
    bench.settle(after=4).settle(after=99)
    assert (bool(bench.lease("a-1")), forced(bench), bench.stall) == (True, [], "NodeAwaited")


@pytest.mark.parametrize(("size", "witnesses", "is_left"), [(3, 1, False), (3, 2, True), (4, 1, False), (4, 2, True)])
def test_it_takes_so_many_witnesses_that_the_rest_could_not_renew_it(size, witnesses, is_left):
    bench = withheld(role(size=size))
    bench.testify("a-1", ["a-0", "a-2"][:witnesses], has_expired=True).settle(after=13)
    assert bool(forced(bench)) == is_left


def test_a_new_leader_waits_out_what_the_last_one_may_have_renewed():
    bench = withheld().wait(60).restart()
    bench.endpoint = dataclasses.replace(bench.endpoint, since=bench.now)
    assert not forced(bench.testify("a-1", has_expired=True).settle(after=12))
    assert forced(bench.settle(after=1))


def taken_over():
    """By a leader that no agent has called yet."""
    bench = leased(role(size=5), retryPolicy=policy(0)).restart()
    bench.endpoint = dataclasses.replace(bench.endpoint, since=bench.now)
    return bench


@pytest.mark.parametrize("is_witness", [True, False])
def test_a_new_leader_waits_for_the_witnesses_of_a_lost_node_before_it_blames_a_peer(is_witness):
    bench = taken_over()
    testimony = {bench.uid("a-1"): {"pledge": [bench.uid(each) for each in bench.pods if each != "a-1"]}}
    bench.crash("a-0", PEER, testimonies=testimony if is_witness else {}).settle().settle(after=10)
    assert bench.codes() == 5 * [None]
    bench.testify("a-1", ["a-2", "a-3", "a-4"]).settle()
    bench.testify("a-1", ["a-2", "a-3", "a-4"], has_expired=True).settle(after=9)
    assert (bench.attempt.run_outcome.code, counts(bench.status)) == (-104, (0, 0))


def test_a_lost_node_is_still_the_cause_if_the_verdict_has_waited_for_another_that_came_back():
    bench = withheld(role(size=5), retryPolicy=policy(0)).crash("a-0", PEER).settle(after=6)
    bench.testify("a-2", ["a-1", "a-3", "a-4"]).settle().testify("a-1", ["a-2", "a-3", "a-4"], has_expired=True)
    assert bench.settle(after=4).codes() == 5 * [None]
    bench.call("a-2").settle()
    assert (bench.attempt.run_outcome.code, counts(bench.status)) == (-104, (0, 0))


@pytest.mark.parametrize(("callers", "seconds"), [(["a-1", "a-2", "a-3", "a-4"], 5), ([], 15)])
def test_it_waits_only_until_all_agents_have_called_or_are_overdue(callers, seconds):
    bench = taken_over().crash("a-0", PEER).report(*callers).settle().settle(after=seconds - 1)
    assert (bench.codes()[0], bench.settle(after=1).attempt.run_outcome.code) == (None, 1)


def test_witnesses_are_on_other_nodes_far_apart_and_a_pod_with_a_second_worker_holds_no_lease():
    bench = leased(role(size=24))
    nodes = {task.attempt_status.pod_uid: task.attempt_status.pod_node_name for task in bench.tasks()}
    assert [nodes[each] for each in bench.terms("a-0")["witnesses"]] == sorted(nodes.values())[3::3]
    pair = role(size=2)
    template(pair)["spec"]["containers"].append({"name": "second"})
    assert leased(pair).terms("a-0")["witnesses"] == {}


def test_a_replacement_on_a_node_that_is_dead_too_goes_by_force_since_it_was_never_told_to_run():
    bench = withheld(**DNS).testify("a-1", has_expired=True).settle(after=9).stop_all()
    bench.bind("a-1", node="n5").show("job-a-1", podIP="10.0.0.9").report("a-0", phase="Waiting").settle()
    assert bench.commands == ["Run", "Wait"]
    bench.with_node("n5", conditions={"Ready": "Unknown"}).settle(after=45).stop_all()
    assert (forced(bench), bench.kept_off("a-1"), counts(bench.status)) == (["job-a-1"] * 2, {"n1", "n5"}, (0, 0))


def test_a_signal_moves_one_pod_once_it_has_settled_and_there_is_room():
    bench = leased().grant_room().with_node("n1", **SICK).settle().settle(after=500)
    assert bench.status.message.endswith("GpuMemWatch=True, so the task moves as soon as there is room")
    kept = bench.uid("a-0")
    bench.grant_room("n1").settle().stop_all()
    assert (bench.uid("a-0"), bench.kept_off("a-1"), counts(bench.status), bench.faults) == (
        kept,
        {"n1"},
        (0, 0),
        [("n1", -105)],
    )


@pytest.mark.parametrize(
    "cause",
    [
        lambda bench: bench.with_node("n1", taints=[{"key": "cloud.google.com/impending-node-termination"}]),
        lambda bench: bench.with_node("n1", **SICK).fall_silent().settle(),
        lambda bench: bench.with_node("n1", **SICK).crash("a-1"),
        lambda bench: bench.with_node("n1", **SICK).begin_deletion("job-a-1"),
    ],
)
def test_without_room_it_leaves_for_a_notice_a_hang_a_crash_or_a_drain(cause):
    bench = cause(leased().grant_room()).settle()
    assert (bench.attempt.run_outcome.code, bench.attempt.restart.counted) == (-105, False)


def test_an_unhealthy_device_moves_its_task_and_bars_the_node():
    devices = [{"name": "nvidia.com/gpu", "resources": [{"health": "Unhealthy"}]}]
    bench = (
        leased()
        .grant_room("n1")
        .show("job-a-1", containerStatuses=[{"name": "main", "allocatedResourcesStatus": devices}])
    )
    assert bench.settle().settle(after=3).status.node_faults.barred == {"n1"}


@pytest.mark.parametrize(
    "retries", [policy(0), policy(3) | {"retryDisruptions": False}, policy(3) | {"retryNodeFaults": False}]
)
def test_a_job_that_allows_no_such_retry_is_never_stopped_and_keeps_its_exit_code(retries):
    bench = plain(retryPolicy=retries).grant_room("n1").with_node("n1", **SICK).settle().settle(after=999)
    assert "but the task stays" in bench.status.message
    bench.exit("a-0", 1, message=ECC).plan()
    assert (bench.outcome.code, bench.faults) == (1, [])


def test_in_a_role_that_tolerates_failures_the_task_is_run_again_alone():
    bench = plain(role(size=2, fail_at=-1), retryPolicy=policy(1)).exit("a-1", 1, message=ECC).settle()
    assert (counts(bench.status), counts(bench.tasks()[1]), bench.kept_off("a-1")) == ((0, 0), (1, 0), {"n1"})


def test_hardware_errors_are_free_three_times_and_long_work_earns_more():
    bench = leased()
    for _ in range(4):
        bench.crash("a-1", ECC).settle().stop_all().place().settle(after=100)
    assert [each.completion_status.code for each in bench.status.previous_attempts] == [-106, -106, -106, 1]
    assert bench.last_run.completion_status.diagnostics.startswith("It counts, since")
    bench.settle(after=10 * 86400).crash("a-1", ECC).settle().stop_all()
    assert (counts(bench.status), len(bench.faults)) == ((0, 1), 4)


@pytest.mark.parametrize(("code", "reason"), [(210, "Error"), (137, "OOMKilled")])
def test_an_exit_with_a_meaning_of_its_own_stays_the_jobs(code, reason):
    assert plain(retryPolicy=policy(3)).exit("a-1", code, reason=reason, message=ECC).settle().faults == []


@pytest.mark.parametrize(
    ("code", "reason", "retries", "ending"),
    [
        (255, "Unknown", 1, -104),
        (137, "ContainerStatusUnknown", 1, -104),
        (255, "Error", 1, 255),
        (255, "Unknown", 0, 255),
    ],
)
def test_a_container_that_vanished_in_a_reboot_is_the_nodes_fault_in_a_job_that_may_move(code, reason, retries, ending):
    bench = plain(retryPolicy=policy(retries)).exit("a-1", code, reason=reason)
    bench.plan()
    assert (bench.outcome.code, bench.faults) == (ending, [("n1", -104)] * (ending == -104))
    assert counts(bench.settle().status) == (retries, retries * (ending > 0))


def test_an_error_that_only_the_log_shows_makes_the_retry_free():
    bench = plain(retryPolicy=policy(1))
    bench.logs["job-a-1"] = TRACEBACK
    bench.exit("a-1", 1, message="ChildFailedError").settle()
    assert (counts(bench.status), bench.kept_off("a-0"), bench.status.node_faults.claims) == ((1, 0), {"n1"}, 1)


@pytest.mark.parametrize(
    "reopen",
    [
        lambda bench: bench.wait(3600),
        lambda bench: bench.nodes.__setitem__("n1", bench.nodes["n1"]._replace(cleared_at=bench.now)),
        lambda bench: setattr(bench, "grant", Grant(barred=frozenset())),
    ],
)
def test_a_pod_that_waits_is_made_anew_when_its_bar_ends_is_cleared_or_leaves_no_node(reopen):
    bench = plain(retryPolicy=policy(1)).exit("a-1", 1, message=ECC).settle().find_no_node("a-1").settle(after=99)
    assert bench.kept_off("a-1") == {"n1"}
    reopen(bench)
    assert (bench.settle().kept_off("a-1"), counts(bench.status), counts(bench.tasks()[1])) == (set(), (1, 0), (1, 0))


def checking(**options):
    return spread(**DNS | options).place(phase="Waiting", isChecking=True)


def fail_check(bench, *pods):
    for pod in pods:
        bench.crash(pod, f"no GPU\n{CHECK_FAILED}it exited with 1")
    return bench.settle()


def test_no_command_starts_until_all_checks_have_passed_and_a_failed_one_waits_for_the_others():
    bench = fail_check(checking(recovery=CHECK), "a-1")
    assert (bench.faults, bench.order("a-0")["allAreChecked"]) == ([], False)
    bench.report("a-0", phase="Waiting", isChecked=True).settle().stop_all().place(phase="Waiting")
    assert (bench.faults, counts(bench.status), bench.order("a-0")["allAreChecked"]) == ([("n1", -107)], (0, 0), False)
    assert bench.report(*bench.pods, phase="Waiting", isChecked=True).settle().order("a-0")["allAreChecked"]


def failing_everywhere(**options):
    bench = fail_check(checking(**options), "a-0", "a-1").settle().place(phase="Waiting")
    return fail_check(bench, "a-0", "a-1")


def test_a_check_that_fails_everywhere_ends_the_job_and_marks_no_node():
    bench = failing_everywhere(recovery=CHECK)
    assert (bench.outcome.code, bench.status.state, bench.faults) == (-360, "Completed", [])
    assert "the fault is in the check, the image or the job" in bench.outcome.diagnostics


def test_the_clusters_check_is_left_out_for_a_job_in_which_it_fails_everywhere():
    bench = failing_everywhere(config={"node_check": NodeCheck(command=("check",))}).settle(after=30)
    assert (bench.outcome, bench.faults, '"check"' in bench.variables("a-0")["FC_INTERNAL_AGENT"]) == (None, [], False)
    assert "without the cluster's node check" in bench.status.message
