"""`recovery.saveSignal`: every stop that is foreseen waits for a checkpoint."""

import dataclasses

import pytest

from framework_controller.api.grant import Allocation, Grant
from framework_controller.api.nodes import NodeHealth
from framework_controller.api.signals import Action, Alarm
from framework_controller.reconcile.model.actions import Delete
from tests.support.bench import counts
from tests.support.build import policy, role
from tests.support.recovery import ENDPOINT, SAVES, saving, training


def preempted(bench):
    bench.grant = Grant(allocation=Allocation(is_preempted=True))


def on_node(health):
    def arrange(bench):
        bench.nodes["node0"], bench.nodes["node1"] = health, NodeHealth(True)
        bench.settle().settle(after=4)

    return arrange


STOPS = {
    "suspension": (lambda bench: bench.edit(suspend=True), -131),
    "preemption": (preempted, -132),
    "deadline": (lambda bench: bench.edit(activeDeadlineSec=50), -240),
    "drain": (lambda bench: bench.begin_deletion("job-a-1", grace=130), -101),
    "spot notice": (on_node(NodeHealth(True, alarm=Alarm("is to end", Action.EVICT))), -105),
    "cordon": (on_node(NodeHealth(True, is_cordoned=True)), -105),
}


def deletions(bench):
    return [each for each in bench.actions if isinstance(each, Delete) and each.name != "job-attempt"]


def outcomes(bench):
    runs = (*(each.completion_status for each in bench.status.previous_attempts), bench.attempt.run_outcome)
    return [each.code for each in runs if each] + [-131] * len(bench.status.paused_runs or ())


@pytest.mark.parametrize("stop", STOPS)
def test_all_tasks_save_before_any_is_stopped_and_their_exit_is_no_success(stop):
    arrange, code = STOPS[stop]
    bench = training(recovery=SAVES, retryPolicy=policy(0), **{"gang": {}} if stop == "preemption" else {})
    arrange(bench)
    bench.settle().report("a-0", "a-1", save="Asked").settle(after=50)
    assert (bench.commands, deletions(bench), outcomes(bench)) == (["Save", "Save"], [], [])
    assert bench.status.message.startswith("saving, until ")
    bench.exit("a-0", 0).settle()
    assert (bench.codes()[0] != 0, outcomes(bench), deletions(bench)) == (True, [], [])
    bench.report("a-1", phase="Stopped", save="Ended").settle()
    assert (outcomes(bench)[0], counts(bench.status)[1]) == (code, 0)
    assert bench.status.seconds_spent.saving == bench.status.last_save.seconds >= 50


def test_a_cordon_alone_moves_no_job_that_cannot_save():
    bench = training()
    STOPS["cordon"][0](bench)
    assert (bench.commands, outcomes(bench)) == (["Run", "Run"], [])


@pytest.mark.parametrize(
    "arrange",
    [
        lambda bench: bench.crash("a-0"),
        lambda bench: bench.edit(executionType="Stop"),
        lambda bench: bench.remove("job-a-1"),
        lambda bench: bench.fall_silent().settle().edit(suspend=True),
    ],
    ids=["a crash", "Stop", "a pod that has gone at once", "a job that hangs"],
)
def test_no_save_is_waited_for_where_none_can_come_or_is_wanted(arrange):
    bench = arrange(training(recovery=SAVES)).settle()
    assert (bool(outcomes(bench)), bool(bench.status.last_save)) == (True, False)


@pytest.mark.parametrize(("config", "seconds"), [({}, 101), ({"max_save_timeout_sec": 20}, 21)])
def test_a_save_that_never_ends_is_given_up_also_across_a_failover(config, seconds):
    bench = saving(config=config)
    began = bench.now
    bench.endpoint = dataclasses.replace(ENDPOINT, since=bench.wait(5).now)
    assert bench.restart().settle().commands == ["Save", "Save"]
    bench.report("a-0", "a-1", save="Asked").settle(after=seconds - 6)
    assert (bench.pods, bench.wake_at) == (["a-0", "a-1"], began + seconds)
    assert (bench.settle(after=1).pods, bench.status.last_save.result) == ([], "Unfinished")


def test_a_controller_that_has_not_heard_the_agents_yet_still_asks_them():
    bench = training(recovery=SAVES).restart()
    bench.endpoint = dataclasses.replace(ENDPOINT, since=bench.now)
    assert bench.edit(suspend=True).settle().commands == ["Save", "Save"]


def test_stop_cuts_a_save_short():
    assert saving().edit(executionType="Stop").settle().outcome.code == -210


def test_only_an_eviction_has_the_time_to_save_in_its_grace_period():
    bench = saving()
    assert bench.pod_spec("a-0")["terminationGracePeriodSeconds"] == 130
    assert [each.grace_sec for each in deletions(bench.report("a-0", save="Saved").settle())] == [30, 30]


def test_a_peer_that_saved_and_exited_while_no_controller_was_there_does_not_end_the_job_as_a_success():
    bench = training(role(size=2, succeed_at=1), recovery=SAVES)
    bench.exit("a-0", 0).wait(20).remove("job-a-1").settle()
    assert outcomes(bench) == [-101]


def test_nor_does_it_when_the_evicted_tasks_role_has_met_another_part_of_its_policy_first():
    workers = role("b", size=2, fail_at=2)
    workers["frameworkAttemptCompletionPolicy"]["succeededTaskIndexes"] = [0]
    bench = training(role(succeed_at=1), workers, recovery=SAVES)
    bench.exit("a-0", 0).wait(20).exit("b-0", 1).wait(20).remove("job-b-1").settle()
    assert outcomes(bench) == [1]
