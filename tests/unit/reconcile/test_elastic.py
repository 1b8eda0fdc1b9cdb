"""`minTaskNumber`, given what the queue offers."""

import pytest

from framework_controller.api import growth
from framework_controller.api.grant import Allocation, Grant
from tests.support.bench import counts
from tests.support.build import container, job, role
from tests.support.gangs import HEAD, with_token
from tests.support.lineup import elastic, offer
from tests.support.recovery import Recovering


def world_sizes(bench):
    return [(order["command"], order["variables"]["WORLD_SIZE"]) for order in map(bench.order, bench.pods)]


def with_own_rendezvous(**fields):
    made = role()
    container(made).update(fields)
    return made


def test_it_starts_with_what_fits_and_says_so():
    bench = elastic(3)
    assert (len(bench.tasks()), bench.variables("a-2")["WORLD_SIZE"], bench.status.addressed_tasks) == (3, "3", "3/3")
    assert bench.status.message == "a: runs with 3 of 4 tasks, and grows when there is room"


def test_a_queue_that_sees_no_nodes_gives_it_all_its_tasks():
    bench = with_token(Recovering(job(role(size=4) | {"minTaskNumber": 2})), HEAD).settle()
    assert (len(bench.pods), bench.status.gang.phase) == (4, "Placing")


def test_it_grows_by_an_uncounted_restart_and_no_pod_is_made_until_the_old_run_has_ended():
    bench = elastic()
    uids = [bench.uid(pod) for pod in bench.pods]
    assert (offer(bench, 3).settle().pods, bench.commands) == (["a-0", "a-1"], ["Stop", "Stop"])
    assert bench.stop_all().commands == ["Wait"] * 3
    bench.bind("a-2").run("a-2")
    assert (world_sizes(bench), [bench.uid(pod) for pod in bench.pods[:2]]) == ([("Run", "3")] * 3, uids)
    assert (counts(bench.status), bench.last_run.completion_status.code) == ((0, 0), -134)


def test_it_gives_way_with_its_last_tasks():
    bench = offer(elastic(4), 2, gives_way=True).settle().stop_all()
    assert (world_sizes(bench), counts(bench.status)) == ([("Run", "2")] * 2, (0, 0))
    assert bench.last_run.completion_status.diagnostics.endswith("4 to 2 tasks, since it gives way to another gang")


@pytest.mark.parametrize("fields", [{}, {"command": ["torchrun", "--nnodes", "2:4", "train.py"]}])
def test_once_a_task_has_succeeded_it_gives_way_whole(fields):
    bench = elastic(4, a_role=with_own_rendezvous(**fields))
    assert growth.may_resize(bench.status)
    assert not growth.may_resize(bench.exit("a-0", 0).settle().status)
    offer(bench, 2, gives_way=True).settle()
    assert (bench.pods, counts(bench.status), bench.last_run.completion_status.code) == ([], (1, 0), -132)
    assert not bench.status.gang.nodes


def test_a_lost_pod_and_its_room_cost_one_restart_and_no_retry():
    bench = elastic(3).begin_deletion("job-a-1").settle()
    offer(bench.remove("job-a-1"), 2).settle().stop_all().bind("a-1").run("a-1")
    assert (world_sizes(bench), bench.attempt.restart_count, counts(bench.status)) == ([("Run", "2")] * 2, 1, (0, 0))


def test_it_shrinks_back_when_the_new_pod_finds_no_node():
    bench = offer(elastic(), 3).settle().stop_all().find_no_node("a-2")
    assert bench.settle(after=29).commands == ["Wait"] * 3
    assert world_sizes(bench.settle(after=1).stop_all()) == [("Run", "2")] * 2


def test_each_shrink_doubles_the_pause_before_it_grows():
    bench = elastic(3)
    for pause in (30, 60, 120):
        offer(offer(bench, 2).settle().stop_all().start_all(), 3)
        assert len(bench.settle(after=pause - 1).tasks()) == 2
        assert len(bench.settle(after=1).stop_all().start_all().settle(after=20).tasks()) == 3


def test_shrinks_that_follow_each_other_as_in_a_drain_count_as_one():
    bench = elastic(4)
    for size in (3, 2):
        offer(bench.wait(2), size).settle().stop_all().start_all()
    assert len(offer(bench, 4).settle(after=29).tasks()) == 2
    assert len(bench.settle(after=1).stop_all().start_all().tasks()) == 4


def test_scaling_it_down_is_a_change_like_any_other():
    bench = with_token(elastic(4), Grant(allocation=Allocation())).resize(3).settle().stop_all()
    assert (world_sizes(bench), counts(bench.status)) == ([("Run", "3")] * 3, (0, 0))


def test_without_an_agent_a_change_is_an_uncounted_attempt_that_keeps_its_room():
    bench = offer(elastic(a_role=role(restartPolicy="OnFailure")), 3).settle()
    assert (bench.pods, counts(bench.status), bench.status.gang.nodes) == ([], (1, 0), {"a": {"node0": 3}})
    assert offer(bench, 3, has_token=True).settle().variables("a-2")["WORLD_SIZE"] == "3"


@pytest.mark.parametrize(
    "fields",
    [
        {"env": [{"name": "PET_NNODES", "value": "2:4"}]},
        {"command": ["torchrun", "--nnodes", "2:4", "train.py"]},
        {"args": ["torchrun --nnodes=$MIN:$MAX train.py"]},
    ],
)
def test_a_role_with_its_own_rendezvous_is_not_restarted(fields):
    bench = elastic(a_role=with_own_rendezvous(**fields))
    uid = bench.uid("a-0")
    assert len(offer(bench, 3).settle().start_all().pods) == 3
    bench.begin_deletion("job-a-1").remove("job-a-1").settle()
    assert (offer(bench, 2).settle().pods, bench.uid("a-0")) == (["a-0", "a-1"], uid)
    assert (bench.outcome, bench.status.previous_attempts) == (None, ())
