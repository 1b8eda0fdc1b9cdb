"""`holdOnFailureSec`, updates, and crashes that repeat."""

import pytest

from framework_controller.api.code import Source
from framework_controller.submission import shipping
from tests.support.bench import counts
from tests.support.build import container, policy, role
from tests.support.recovery import created, held, training, updated

TYPO = "Traceback (most recent call last):\n  File \"a.py\", line 1\nNameError: name 'x' is not defined"


def test_a_failed_job_keeps_its_pods_until_the_time_is_over_and_then_ends_with_its_own_failure():
    bench = held(notify={"to": "team", "when": ["Failed"]})
    assert (bench.settle(after=899).pods, bench.stall, bench.outcome) == (["a-0", "a-1"], "HeldOnFailure", None)
    assert [each.occasion for each in bench.status.notifications.latest] == ["Held"]
    bench.report("a-0", phase="Stopped", failure={"exitCode": 1}).settle(after=1)
    assert bench.tasks()[0].attempt_status.completion_status.pod  # or a late create could run it again
    assert (bench.status.state, bench.outcome.code, bench.codes(), bench.pods) == ("Completed", 1, [1, -220], [])


def test_the_admin_caps_a_hold():
    assert held(config={"max_hold_on_failure_sec": 60}).settle(after=60).outcome.code == 1
    assert held(config={"max_hold_on_failure_sec": 0}).outcome.code == 1


def test_each_update_runs_a_held_job_again_at_once_in_its_pods_and_costs_no_retry():
    bench = held()
    uids = [bench.uid(pod) for pod in bench.pods]
    for count in range(1, 6):
        updated(bench.wait(1)).settle()
        assert (bench.commands, bench.attempt.restart_count, counts(bench.status)) == (["Run"] * 2, count, (0, 0))
        bench.report("a-1").crash("a-0", f"typo {'x' * count}").settle().stop_all()
        assert (bench.stall, [bench.uid(pod) for pod in bench.pods]) == ("HeldOnFailure", uids)


def test_a_job_that_the_cluster_has_ended_is_not_held():
    bench = training(recovery={"holdOnFailureSec": 900}, retryPolicy=policy(0)).remove("job-a-0").settle()
    assert bench.outcome.code == -101


@pytest.mark.parametrize(("edit", "stays"), [({}, True), ({"image": "other"}, False)])
def test_new_code_alone_replaces_no_pod(edit, stays):
    def shipped(digest):
        framework = {"metadata": {}, "spec": {"taskRoles": [role(size=2)]}}
        shipping.add(framework, Source(digest * 64, 1, "busybox"), None)
        return framework["metadata"]["annotations"], framework["spec"]["taskRoles"]

    notes, roles = shipped("a")
    bench = created(*roles, executionType="Create")
    bench.metadata["annotations"] = notes
    uid = bench.edit(executionType="Start").settle().start_all().uid("a-0")
    notes, roles = shipped("b")
    container(roles[0]).update(edit)
    updated(bench).edit(taskRoles=roles).metadata["annotations"] |= notes
    bench.settle()
    if stays:
        bench.stop_all()
    assert (bench.uid("a-0") == uid, bench.order("a-0")["code"], bench.attempt.restart_count) == (stays, "b" * 64, 1)


def crashes(runs, **spec):
    """Each run is given as its culprit's node, its step and its error."""
    bench = created(**{"retryPolicy": policy(9)} | spec)
    for node, step, error in runs:
        bench.bind("a-0", node=node).bind("a-1", node="other").run("a-0", "a-1").report("a-1").settle(after=100)
        bench.crash("a-0", error=error, step=step, hasStepped=True, progressAgeSec=0).settle()
        if not bench.outcome:
            bench.stop_all()
    return bench


def test_a_crash_that_repeats_at_one_step_on_two_nodes_ends_the_job():
    bench = crashes([("n0", 7, TYPO), ("n0", 7, TYPO), ("n1", 7, TYPO)])
    assert bench.status.message == (
        "CrashRepeats (-370) in a-0: It exited 1 with the same error after step 7, 3 times in a row, on n0, n1: "
        "NameError: name 'x' is not defined"
    )


@pytest.mark.parametrize(
    ("last", "spec"),
    [
        (("n0", 7, TYPO), {}),
        (("n1", 8, TYPO), {}),
        (("n1", 7, TYPO.replace("NameError", "OSError")), {}),
        (("n1", 7, TYPO), {"recovery": {"maxSameCrashes": 0}}),
        (("n1", 7, TYPO), {"retryPolicy": policy(-2)}),
    ],
)
def test_other_crashes_are_retried(last, spec):
    assert crashes([("n0", 7, TYPO), ("n0", 7, TYPO), last], **spec).outcome is None


def test_a_crash_that_repeats_can_be_held():
    bench = crashes([("n0", 7, TYPO), ("n0", 7, TYPO), ("n1", 7, TYPO)], recovery={"holdOnFailureSec": 60})
    assert (bench.stall, bench.settle(after=60).outcome.code) == ("HeldOnFailure", -370)
