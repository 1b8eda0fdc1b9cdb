"""`dependsOn`."""

import pytest

from framework_controller.api.grant import Grant
from tests.support import kueue, recovery
from tests.support.bench import counts
from tests.support.build import policy, role, with_gpu
from tests.support.gangs import HEAD, with_token
from tests.support.lineup import after, become_ready, finish, ordered, phases, start

BOTH = pytest.mark.parametrize("spec", [{}, {"gang": {}}, {"gang": {"provider": "volcano"}}], ids=str)


def in_second_stage(**spec):
    return start(finish(start(ordered(**spec)), "a-0"))


@BOTH
def test_stages_run_in_order_within_one_attempt(spec):
    bench = start(ordered(**spec))
    assert (bench.pods, bench.status.message, bench.status.addressed_tasks) == (
        ["a-0"],
        "b: waits for a to succeed",
        "1/1",
    )
    assert finish(bench, "a-0").pods == ["b-0", "b-1"]
    assert finish(start(bench), "b-0").pods == ["b-1"]
    assert (finish(bench, "b-1").pods, phases(bench)) == (["c-0"], ["Over", "Over", None])
    finish(start(bench), "c-0")
    assert (bench.outcome.code, counts(bench.status), [bench.codes(each) for each in range(3)]) == (
        0,
        (0, 0),
        [[0], [0, 0], [0]],
    )


def test_a_later_stage_queues_for_itself_and_has_a_gate_of_its_own():
    bench = finish(with_token(start(ordered(gang={})), Grant()), "a-0")
    assert (bench.pods, bench.status.gang.phase, bench.status.active_since) == ([], "Waiting", None)
    with_token(bench, HEAD).settle().bind("b-0").settle()
    (gate,) = (each["valueFrom"] for each in bench.pod_spec("b-0")["containers"][0]["env"] if "GATE" in each["name"])
    assert bench.status.message.startswith("1 of 2 pods placed")
    assert gate["configMapKeyRef"]["key"] not in bench.children["job-attempt"]["data"]
    assert gate["configMapKeyRef"]["key"] in bench.bind("b-1").settle().children["job-attempt"]["data"]


def test_kueue_is_asked_for_one_stage_at_a_time():
    def asked(bench):
        (workload,) = (each for each in bench.children.values() if each["kind"] == "Workload")
        return [(each["name"], each["count"]) for each in workload["spec"]["podSets"]]

    bench = kueue.waiting(role("a"), after(role("b", size=2), a="Succeeded"))
    assert asked(bench) == [("a", 1)]
    finish(start(kueue.admit(bench).settle()), "a-0")
    assert (asked(bench), bench.pods) == ([("b", 2)], [])


def test_a_preset_covers_only_the_stage():
    variables = in_second_stage(discovery={"presets": ["pytorch"]}).variables("b-1")
    assert (variables["WORLD_SIZE"], variables["RANK"], variables["MASTER_ADDR"]) == ("2", "1", "job-b-0.job")


@BOTH
def test_a_pause_goes_on_at_its_stage_and_a_retry_begins_anew(spec):
    bench = in_second_stage(retryPolicy=policy(1), **spec)
    bench.edit(suspend=True).settle().edit(suspend=False).settle()
    assert (bench.pods, bench.codes(), counts(bench.status)) == (["b-0", "b-1"], [0], (1, 0))
    assert (finish(start(bench), "b-0", code=1).pods, phases(bench)) == (["a-0"], [None, "Later", "Later"])


def test_a_stage_that_ends_as_the_job_is_suspended_does_not_run_again():
    bench = start(ordered()).exit("a-0", 0).edit(suspend=True).settle()
    assert bench.edit(suspend=False).settle().pods == ["b-0", "b-1"]


def test_a_restart_in_place_repeats_only_the_current_stage():
    roles = role("a"), after(role("b", size=2), a="Succeeded"), after(role("c"), b="Succeeded")
    bench = finish(recovery.training(*roles), "a-0").start_all()
    uids = [bench.uid(pod) for pod in bench.pods]
    bench.crash("b-1").settle().stop_all()
    assert ([bench.uid(pod) for pod in bench.pods], bench.commands) == (uids, ["Run", "Run"])
    assert (bench.attempt.restart_count, bench.codes(0), bench.codes(2)) == (1, [0], [None])


def test_a_success_policy_ends_only_its_stage_and_spares_what_is_awaited():
    last = after(role("d"), a="Succeeded", c="Succeeded")
    bench = finish(start(ordered(role("a", size=2, succeed_at=1), role("b"), role("c"), last)), "a-0")
    assert (bench.outcome, bench.pods, bench.codes(0), bench.codes(1)) == (None, ["c-0"], [0, -220], [-220])
    assert finish(start(finish(bench, "c-0")), "d-0").outcome.code == 0


@BOTH
def test_a_role_that_nobody_waits_for_runs_on_beside_the_next_stage(spec):
    bench = start(ordered(role("a"), role("b"), after(role("c", succeed_at=1), a="Succeeded"), **spec))
    uid = bench.children["job-b-0"]["metadata"]["uid"]
    start(finish(bench, "a-0"))
    assert (phases(bench), bench.children["job-b-0"]["metadata"]["uid"]) == (["Over", "RunsOn", None], uid)
    assert (bench.status.addressed_tasks, finish(bench, "c-0").outcome.code) == ("2/2", 0)


@BOTH
def test_the_success_policy_of_a_role_that_runs_on_ends_only_that_role(spec):
    roles = role("a"), role("b", size=2, succeed_at=1), after(role("c"), a="Succeeded")
    bench = finish(finish(start(ordered(*roles, **spec)), "a-0"), "b-0")
    assert (bench.outcome, bench.pods, bench.codes(1)) == (None, ["c-0"], [0, -220])
    assert (finish(start(bench), "c-0").outcome.code, bench.codes(2)) == (0, [0])


def test_a_job_succeeds_with_a_role_that_has_outlasted_the_last_stage():
    roles = role("a"), role("b", size=2, succeed_at=1), after(role("c"), a="Succeeded")
    bench = finish(start(finish(start(ordered(*roles)), "a-0")), "c-0")
    assert (bench.outcome, finish(bench, "b-0").outcome.code) == (None, 0)


def test_the_failure_of_a_role_that_runs_on_fails_the_job():
    bench = finish(start(ordered(role("a"), role("b"), after(role("c"), a="Succeeded"))), "a-0")
    assert finish(bench, "b-0", code=3).outcome.code == 3


def test_a_gang_waits_for_its_own_gpus_before_it_asks_for_more():
    bench = finish(start(ordered(role("a"), with_gpu(role("b")), after(role("c"), a="Succeeded"), gang={})), "a-0")
    assert (bench.pods, bench.status.message[:41]) == (["b-0"], "c: waits for b to end, and free its GPUs;")
    assert finish(bench, "b-0").pods == ["c-0"]


def test_a_stage_without_tasks_is_passed_over():
    roles = role("a", size=0), after(role("b"), a="Succeeded"), after(role("c", size=0), b="Succeeded")
    assert finish(start(ordered(*roles, gang={})), "b-0").outcome.code == 0


def test_a_role_gets_its_pods_once_every_pod_of_the_other_is_ready_or_has_succeeded():
    bench = become_ready(start(ordered(role("a", size=3), after(role("b"), a="Ready"))), "a-0")
    assert (len(bench.pods), bench.status.message) == (3, "b: waits for a-1, a-2 to be Ready")
    assert "b-0" in finish(become_ready(bench, "a-1"), "a-2").pods


@pytest.mark.parametrize("spec", [{"gang": {}}, {"discovery": {"dns": True}}], ids=str)
def test_where_peers_need_its_node_or_address_it_waits_at_a_gate(spec):
    bench = ordered(role("a"), after(role("b"), a="Ready"), **spec)
    bench.bind("a-0", "b-0").settle().run("a-0")
    (gate,) = (each for each in bench.pod_spec("b-0")["containers"][0]["env"] if "ORDER" in each["name"])
    key = gate["valueFrom"]["configMapKeyRef"]["key"]
    assert key not in bench.children["job-attempt"].get("data", ())
    assert key in become_ready(bench, "a-0").children["job-attempt"]["data"]


def test_after_a_restart_in_place_it_waits_again():
    bench = become_ready(recovery.created(role("a"), after(role("b"), a="Ready")).start_all(), "a-0")
    assert bench.crash("b-0").settle().stop_all().commands == ["Run", "Wait"]
    assert bench.report("a-0").settle().commands == ["Run", "Run"]


def test_removing_a_role_that_another_waits_for_ends_nothing_and_is_named():
    bench = start(ordered(role("a"), role("x"), after(role("b"), x="Succeeded")))
    del bench.spec["taskRoles"][1]
    assert (bench.settle().pods, bench.stall) == (["a-0"], "UnknownRole")
    assert bench.status.message.startswith("b: waits for x, which is no role")


def shrink_and_grow(bench, role, least):
    size = bench.spec["taskRoles"][role]["taskNumber"]
    return bench.resize(least, role).settle().resize(size, role).settle()


def test_a_later_stage_runs_though_all_of_its_tasks_await_successors():
    bench = start(ordered(role("a"), after(role("b"), a="Succeeded")))
    bench.expectations.unanswered["job-b-0"] = bench.now + 30  # as after a change of leader
    assert finish(shrink_and_grow(bench, 1, 0), "a-0").outcome is None
    del bench.expectations.unanswered["job-b-0"]
    assert (finish(start(bench.settle()), "b-0").outcome.code, bench.codes(1)) == (0, [0])


@pytest.mark.parametrize("state", ["Succeeded", "Ready"])
@pytest.mark.parametrize("has_succeeded", [False, True])
def test_a_dependency_waits_for_the_successor_of_a_task_that_was_scaled_away(state, has_succeeded):
    bench = start(ordered(role("a", size=2), after(role("b"), a=state)))
    bench.stuck.add("job-a-1")
    if has_succeeded:
        finish(bench, "a-1")
    assert "b-0" not in finish(shrink_and_grow(bench, 0, 1), "a-0").pods
    bench.stuck.clear()
    assert bench.remove("job-a-1").settle().pods == ["a-1"]
    assert finish(start(bench), "a-1").pods == ["b-0"]


def test_a_role_that_runs_on_does_not_end_a_stage_whose_tasks_await_successors():
    roles = role("a"), role("server", succeed_at=1), after(role("b"), a="Succeeded")
    bench = start(finish(start(ordered(*roles)), "a-0"))
    bench.stuck.add("job-b-0")
    assert finish(shrink_and_grow(bench, 2, 0), "server-0").outcome is None
    bench.stuck.clear()
    assert bench.remove("job-b-0").settle().pods == ["b-0"]


def test_a_dependency_that_cannot_be_met_is_named():
    bench = finish(start(ordered(role("a", size=2, fail_at=-1), after(role("b"), a="Succeeded"))), "a-1", code=3)
    assert bench.status.message == (
        "DependencyFailed (-350) in a-1: b waits for a to be Succeeded, which it no longer can: "
        "a-1 ended with ContainerUnrecognizedFailed (3)"
    )


@pytest.mark.parametrize(
    ("roles", "cause"),
    [
        ([after(role("a"), x="Ready")], "the dependsOn of a names x, which is no role"),
        ([after(role("a"), b="Ready"), after(role("b"), a="Succeeded")], "forms a cycle: a waits for b waits for a"),
        ([role(size=1) | {"minTaskNumber": 2}], "the minTaskNumber of a is above its taskNumber"),
    ],
)
def test_what_the_server_has_let_through_fails_the_job_with_its_cause(roles, cause):
    bench = ordered(*roles)
    assert (bench.outcome.code, bench.status.message.endswith(cause), bench.pods) == (-200, True, [])
