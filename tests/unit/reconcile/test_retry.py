import pytest

from framework_controller.api.status import State
from framework_controller.reconcile import budget
from framework_controller.reconcile.model.plan import FrameworkRetried, TaskRetried
from framework_controller.reconcile.packing import Packer
from tests.support.bench import Bench, counts
from tests.support.build import job, policy, role

RULES = [
    # exit code, policy, retries made: all and counted
    (1, policy(0), (0, 0)),
    (1, policy(2), (2, 2)),
    (1, policy(2, fancy=True), (2, 2)),
    (1, policy(-1), (5, 5)),
    (0, policy(-1), (0, 0)),
    (0, policy(3), (0, 0)),
    (0, policy(-2), (5, 5)),
    (0, policy(-2, fancy=True), (5, 5)),
    (200, policy(0), (0, 0)),
    (200, policy(0, fancy=True), (5, 0)),
    (201, policy(0, fancy=True), (5, 0)),
    (210, policy(2), (2, 2)),
    (210, policy(-2, fancy=True), (0, 0)),
]


def exit_up_to_five_times(bench, code):
    for _ in range(5):
        if bench.pods:
            bench.settle(after=60).exit("a-0", code).settle().settle(after=1000)


@pytest.mark.parametrize(("code", "retry", "expected"), RULES)
def test_the_rule_for_a_framework(code, retry, expected):
    bench = Bench(job(retryPolicy=retry)).settle()
    exit_up_to_five_times(bench, code)
    assert counts(bench.status) == expected
    assert bench.status.attempt_status.id == expected[0]
    assert [type(notice) for notice in bench.notices] == [FrameworkRetried] * expected[0]


@pytest.mark.parametrize(("code", "retry", "expected"), RULES)
def test_the_same_rule_for_a_task(code, retry, expected):
    bench = Bench(job(role(retry=retry))).settle()
    exit_up_to_five_times(bench, code)
    assert (counts(bench.tasks()[0]), counts(bench.status)) == (expected, (0, 0))
    assert bench.tasks()[0].attempt_status.id == expected[0]
    assert [type(notice) for notice in bench.notices] == [TaskRetried] * expected[0]


def test_a_conflict_delays_a_framework_within_the_configured_range():
    bench = Bench(
        job(retryPolicy=policy(fancy=True)),
        framework_min_retry_delay_sec_for_transient_conflict_failed=70,
        framework_max_retry_delay_sec_for_transient_conflict_failed=80,
    )
    bench.settle().exit("a-0", 201).settle()
    delay = bench.status.retry_policy_status.retry_delay_sec
    assert 70 <= delay <= 80
    assert bench.wake_at == bench.now + delay
    assert bench.settle(after=delay - 1).status.state is State.ATTEMPT_COMPLETED
    assert bench.settle(after=1).pods == ["a-0"]
    assert bench.status.retry_policy_status.retry_delay_sec is None


def test_a_conflict_does_not_delay_a_task():
    bench = Bench(job(role(retry=policy(fancy=True)))).settle().exit("a-0", 201).settle()
    assert (counts(bench.tasks()[0]), bench.pods) == ((1, 0), ["a-0"])


@pytest.mark.parametrize("of_task", [False, True])
def test_quick_attempts_back_off_to_five_minutes_and_a_long_one_resets_that(of_task):
    forever = policy(-1)
    bench = Bench(job(role(retry=forever)) if of_task else job(retryPolicy=forever)).settle()

    def fail_and_wait():
        bench.exit("a-0", 1).settle()
        delay = (bench.tasks()[0] if of_task else bench.status).retry_policy_status.retry_delay_sec or 0
        bench.settle(after=delay)
        return delay

    assert [fail_and_wait() for _ in range(13)] == [0, 0, 1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]
    bench.settle(after=60)
    assert [fail_and_wait() for _ in range(4)] == [0, 0, 0, 1]


def test_a_job_that_always_exits_200_makes_at_most_10_attempts_in_20_seconds():
    bench = Bench(job(retryPolicy=policy(fancy=True))).settle()
    for _ in range(200):
        if bench.pods:
            bench.exit("a-0", 200)
        bench.settle(after=0.1)
    assert 5 <= len(bench.pod_creations()) <= 10


def test_stop_during_the_delay_retries_at_once_and_ends_without_pods():
    bench = Bench(job(retryPolicy=policy(fancy=True))).settle().exit("a-0", 201).settle()
    bench.spec["executionType"] = "Stop"
    bench.settle()
    assert (bench.status.state, bench.outcome.code, counts(bench.status)) == (State.COMPLETED, -210, (1, 0))
    assert (bench.codes(), len(bench.pod_creations())) == ([-220], 1)
    assert bench.notices[0].before.attempt_status.completion_status.code == 201


def test_stopped_tasks_and_frameworks_are_never_retried():
    bench = Bench(job(role(retry=policy(-2)), retryPolicy=policy(-2))).settle()
    bench.spec["executionType"] = "Stop"
    bench.settle()
    assert (bench.status.state, counts(bench.status), counts(bench.tasks()[0])) == (State.COMPLETED, (0, 0), (0, 0))


def test_a_task_whose_attempt_is_ending_keeps_its_outcome_and_is_not_retried():
    bench = Bench(job(role("a", retry=policy(-1)), role("b"))).settle()
    bench.exit("a-0", 3).exit("b-0", 4).settle()
    assert (bench.outcome.code, bench.codes(), counts(bench.tasks()[0])) == (4, [3], (0, 0))


def test_a_framework_that_is_being_deleted_starts_nothing():
    bench = Bench(job(retryPolicy=policy(-1))).settle()
    bench.metadata["deletionTimestamp"] = "2027-01-01T00:00:00Z"
    bench.exit("a-0", 1).settle().settle(after=1000)
    assert (bench.children, counts(bench.status)) == ({}, (0, 0))


def test_create_holds_the_next_attempt_but_not_the_running_one():
    bench = Bench(job(retryPolicy=policy(1))).settle().run("a-0")
    bench.spec["executionType"] = "Create"
    assert bench.settle().pods == ["a-0"]
    bench.exit("a-0", 1).settle()
    assert (bench.status.state, bench.status.attempt_status.id, bench.children) == (State.CREATION_PENDING, 1, {})
    bench.spec["executionType"] = "Start"
    assert bench.settle().pods == ["a-0"]


def test_no_attempt_starts_while_a_pod_of_the_last_one_remains():
    bench = Bench(job(role(size=2), retryPolicy=policy(1))).settle()
    bench.stuck.add("job-a-1")
    bench.exit("a-0", 1).settle().settle(after=10_000)
    assert (bench.status.state, bench.status.attempt_status.id, bench.pods) == (State.DELETION_PENDING, 0, ["a-1"])
    assert bench.remove("job-a-1").settle().status.attempt_status.id == 1


def test_the_last_ten_attempts_are_kept_with_the_first_and_last_tasks_to_fail():
    bench = Bench(job(role(size=9, fail_at=9), retryPolicy=policy(-1))).settle()
    for _ in range(12):
        for index in reversed(range(9)):
            bench.settle(after=10).exit(f"a-{index}", 1, message="x" * 4000 + f"task {index}").settle()
    history = bench.status.previous_attempts
    assert [each.id for each in history] == list(range(2, 12))
    assert [(each.task_index, each.log_tail[-6:]) for each in history[-1].failed_tasks] == [
        (index, f"task {index}") for index in (8, 7, 6, 5, 1, 0)
    ]
    assert len(budget.fit(bench.framework, bench.status, False, Packer())[1]) < 100_000
