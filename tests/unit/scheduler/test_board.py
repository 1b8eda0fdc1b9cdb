"""What the queue makes of stored Frameworks, and whom it wakes."""

from dataclasses import replace

import msgspec
import pytest

from framework_controller import times
from framework_controller.api.capacity import PriorityClass
from framework_controller.api.grant import Allocation, Grant
from framework_controller.api.positions import FRONT
from framework_controller.scheduler.board import GangBoard
from framework_controller.scheduler.frameworks import gang_of
from framework_controller.scheduler.gang import GangState
from framework_controller.scheduler.register import Register
from framework_controller.scheduler.victims import may_preempt
from tests.support.bench import START
from tests.support.build import container, policy, role, template, with_gpu
from tests.support.gangs import admitted, allocated, placing, queued, with_token
from tests.support.queue import Site


def seen(bench, site=None):
    return gang_of(bench.framework, bench.status, (site or Site()).capacity, frozenset({"cpu"}))


def failed(code=1, **spec):
    bench = admitted(grant=allocated(), **spec).run("a-0", "a-1")
    bench.stuck.add("job-a-1")
    return with_token(bench, Grant()).exit("a-0", code).settle()


@pytest.mark.parametrize(
    ("arrange", "stage", "pods"),
    [
        (queued, GangState.WAITING, 2),
        (placing, GangState.PLACING, 2),
        (lambda: admitted().exit("a-0", 0).settle(), GangState.RUNNING, 1),
        (lambda: failed(retryPolicy=policy(1)), GangState.RUNNING, 2),
        (lambda: failed(retryPolicy=policy(1)).remove("job-a-1").settle(), GangState.RETURNING, 2),
        (lambda: failed(retryPolicy=policy(1)).edit(suspend=True), GangState.LEAVING, 0),
        (lambda: failed(201, retryPolicy=policy(1, fancy=True)), GangState.LEAVING, 0),
        (failed, GangState.LEAVING, 0),
        (lambda: failed().remove("job-a-1").settle(), None, None),
        (lambda: queued(suspend=True).settle(), None, None),
        (lambda: queued(gang={"provider": "kueue"}), None, None),
    ],
)
def test_the_stage_of_a_framework_and_the_pods_that_need_room(arrange, stage, pods):
    gang = seen(arrange())
    assert (gang and gang.state, gang and sum(each.pods for each in gang.roles)) == (stage, pods)


def test_a_node_that_turned_a_pod_away_is_avoided():
    bench = placing().bind("a-0", node="broken").show("job-a-0", phase="Failed", reason="UnexpectedAdmissionError")
    assert seen(bench.settle()).avoided == {"broken"}


def test_a_deadline_is_counted_with_the_time_to_start_and_to_stop():
    assert seen(queued(activeDeadlineSec=100)).run_sec == 5 + 100 + 30
    assert seen(admitted(with_gpu(role()), activeDeadlineSec=100).settle(after=50)).ends_at == START + 100 + 1


@pytest.mark.parametrize(
    "spec",
    [
        {"terminationGracePeriodSeconds": 2**63 - 1},
        {"terminationGracePeriodSeconds": -9, "affinity": {"nodeAffinity": []}, "tolerations": [7]},
        {"containers": [{"resources": {"limits": {"nvidia.com/gpu": "9e99", "memory": "9e99", "GPUs": -1}}}]},
        {"containers": None, "nodeName": 3, "priorityClassName": {}},
    ],
)
def test_an_odd_template_does_not_harm_the_gang_behind_it(spec):
    board = Board("bc")
    odd = queued(with_gpu(role()), activeDeadlineSec=2**31 - 1)
    template(odd.spec["taskRoles"][0])["spec"] |= spec
    board.note("a", odd.edit(gang={"priority": 1}).framework)
    assert with_token(board.benches["c"], board.grant("c")).settle().status.gang.position in (1, 2)


@pytest.mark.parametrize(
    ("polite", "expected"),
    [
        (role("b", priorityClassName="polite"), (1, 1, False)),
        (with_gpu(role("b", priorityClassName="polite")), (1, 5, False)),
        (with_gpu(role("b", size=0, priorityClassName="polite")), (1, 1, True)),
    ],
)
def test_a_gang_preempts_by_its_lowest_class_and_is_preempted_by_the_lowest_that_holds_gpus(polite, expected):
    site = Site()
    for name, value, more in (("usual", 1, {"globalDefault": True}), ("polite", 5, {"preemptionPolicy": "Never"})):
        given = {"metadata": {"name": name}, "value": value, **more}
        site.capacity.classes.priority[name] = msgspec.convert(given, PriorityClass)
    gang = seen(queued(role("a"), polite), site)
    assert (gang.lowest_class, gang.victim_class, gang.may_preempt) == expected


@pytest.mark.parametrize(("scheduler", "counts"), [(None, True), ("hivedscheduler", False)])
def test_a_device_that_no_node_offers_is_left_to_a_scheduler_of_its_own(scheduler, counts):
    workers = role(schedulerName=scheduler)
    container(workers)["resources"] = {"limits": {"example.com/cell": 1}}
    assert ("example.com/cell" in seen(queued(workers)).roles[0].shape.requests) is counts


class Board(GangBoard):
    def __init__(self, gangs, sees_nodes=True):
        self.site, self.woken, self.benches = Site(1), [], {}
        super().__init__(self.woken.append, "own", self.site.capacity, lambda: self.site.now)
        self.rebuild(sees_nodes)
        for name in gangs:
            self.add(name, queued(with_gpu(role())))

    def add(self, name, bench):
        self.benches[name] = bench
        bench.metadata |= {"name": name, "uid": name}
        self.note(name, bench.framework)

    def wakes(self, after=0):
        self.site.now += after
        self.woken.clear()
        self.refresh()
        return [key for key in self.woken if key != "own"]


@pytest.fixture(params=[True, False], ids=["sees nodes", "does not"])
def two(request):
    return Board("ab", request.param)


def test_the_gang_whose_turn_has_come_is_woken(two):
    assert (two.grant("a").has_token, two.grant("b").has_token) == (True, False)
    two.note("a", None)
    assert (two.wakes(), two.grant("b").has_token) == (["b"], True)


def test_a_token_whose_write_is_under_way_is_not_granted_to_a_senior_newcomer(two):
    junior = with_token(two.benches["b"], Grant(has_token=True, allocation=Allocation(nodes={"a": {"n0": 1}})))
    two.claim("b", junior.framework, junior.plan().status)
    assert not two.grant("a").has_token


def test_a_gang_whose_status_is_refused_is_passed_over_for_30_seconds(two):
    two.pass_over("a")
    assert (two.grant("b").has_token, two.refresh()) == (True, START + 30)
    assert (two.wakes(after=29), "a" in two.wakes(after=1), two.grant("b").has_token) == ([], True, False)


def test_a_clock_that_is_set_back_does_not_stop_the_queue(two):
    two.grant("a")
    two.note("a", None)
    assert two.wakes(after=-3600) == ["b"]


def test_when_a_long_queue_moves_few_gangs_are_told_and_only_once_it_has_settled():
    board = Board([f"g{number:04}" for number in range(1100)])
    board.wakes()
    board.note("g0000", None)
    assert board.wakes() == ["g0001"]
    told = board.wakes(after=times.QUEUE_NEWS_SEC)
    assert [board.grant(key).explanation.position for key in told] == [*range(1, FRONT + 1), 30, 100, 1000]


def test_the_room_of_a_deleted_gang_is_still_expected_while_its_pods_go():
    board = Board("ab")
    board.site.with_pod("n0", 1, age=9999, owner="a")
    board.note("a", None)
    assert board.grant("b").allocation.reserved == {"a": {"n0": 1}}


def head_behind_a_gang_whose_pod_has_ended():
    board = Board("")
    board.site.with_node("n1", 1).with_pod("n0", 1, owner="victim")
    benches = {
        "victim": admitted(with_gpu(role()), gang={"preemptible": True}),
        "ending": admitted(with_gpu(role())),
        "head": queued(with_gpu(role())),
    }
    for name, bench in benches.items():
        board.add(name, bench)
    board.note("head", with_token(benches["head"], board.grant("head")).settle().framework)
    assert benches["head"].status.gang.reserved_nodes == {"a": {"n0": 1}}
    assert not board.grant("victim").allocation.is_preempted
    return board


def test_nobody_is_preempted_for_room_that_a_finished_job_has_yet_to_give_up():
    board = head_behind_a_gang_whose_pod_has_ended()
    board.note("ending", None)
    assert (board.grant("head").has_token, board.grant("victim").allocation.is_preempted) == (True, False)


def test_the_wait_for_that_ends_if_the_other_job_does_not():
    board = head_behind_a_gang_whose_pod_has_ended()
    board.room_changed()
    assert "head" not in board.wakes(after=times.END_OF_JOB_SEC - 1)
    assert ("head" in board.wakes(after=1), board.grant("victim").allocation.is_preempted) == (True, False)
    head = with_token(board.benches["head"], board.grant("head")).settle()
    board.note("head", head.framework)
    assert (head.status.gang.nominated_nodes, "victim" in board.wakes()) == ({"a": {"n0": 1}}, True)
    assert board.grant("victim").allocation.is_preempted


def reserving_head():
    """`a` runs, `b` is to reserve its GPU, and `c`, which needs none, is to backfill."""
    board = Board("")
    board.site.with_pod("n0", 1, owner="a")
    for name, bench in {"a": admitted(with_gpu(role())), "b": queued(with_gpu(role())), "c": queued()}.items():
        board.add(name, bench)
    assert (board.grant("b").allocation.reserved, board.grant("c").has_token) == ({"a": {"n0": 1}}, False)
    return board, with_token(board.benches["b"], board.grant("b"))


def test_a_write_is_handed_out_only_when_the_one_before_it_is_stored():
    board, head = reserving_head()
    board.claim("b", head.framework, head.plan().status)
    board.note("a", None)
    board.site.capacity.set_pod("a-0", None, START)
    assert (board.wakes(), board.grant("c").has_token) == (["b"], False)
    board.note("b", head.settle().framework)
    assert (board.grant("b").has_token, board.grant("c").has_token) == (True, False)
    board.note("b", with_token(head, board.grant("b")).settle().framework)
    assert board.grant("c").has_token


def test_a_gang_that_never_makes_its_write_holds_up_the_others_for_30_seconds():
    board, _ = reserving_head()
    assert (board.wakes(after=29), "c" in board.wakes(after=1), board.grant("c").has_token) == ([], True, True)


def test_a_gang_remembers_the_nodes_that_refused_it_until_it_is_admitted():
    bench, told = queued(with_gpu(role(size=2))), []
    for refusing in ("n1", "n2", "n1", "n3"):
        grant = allocated({"a": {"n0": 1, refusing: 1}}, others_wait=True)
        with_token(bench, grant).settle().bind("a-0", node="n0").find_no_node("a-1").settle().wait(60).plan()
        refusal = seen(with_token(bench, Grant()).settle()).refusal
        told.append(refusal and (refusal.nodes, refusal.is_everywhere))
        bench.settle(after=300)
    assert told == [None, ({"n2"}, False), ({"n1", "n2"}, False), ({"n1", "n2", "n3"}, True)]  # the first is pinned
    assert seen(with_token(bench, grant).settle().bind("a-0", "a-1").settle()).refusal is None


def test_a_retry_that_is_preempted_before_it_has_pods_gives_up_its_room():
    bench = failed(retryPolicy=policy(1)).remove("job-a-1").settle()
    assert seen(bench).state is GangState.RETURNING
    assert seen(with_token(bench, Grant(allocation=Allocation(is_preempted=True))).settle()).state is GangState.WAITING


def test_a_minor_change_of_the_room_waits_longer_for_its_decision_than_any_other(monkeypatch):
    board, decisions, decide = Board("ab"), [], Register.decide
    board.site.with_pod("n0", 1)

    def decide_for_a_second(*arguments, **options):
        decisions.append(board.site.now - START)
        board.site.now += 1
        return decide(*arguments, **options)

    monkeypatch.setattr(Register, "decide", decide_for_a_second)
    board.refresh()
    for is_minor, seconds in ((True, 29), (True, 1), (False, 3)):
        board.room_changed(is_minor)
        board.wakes(after=seconds)
    assert decisions == [0, 31, 35]


def test_a_queue_that_is_made_up_is_the_default_one(two):
    two.note("b", two.benches["b"].edit(gang={"queue": "mine", "priority": -1}).framework)
    late = with_token(two.benches["b"], two.grant("b")).settle().status
    assert (late.gang.phase, late.gang.queue, "as the cluster has no queue mine" in late.message) == (
        "Waiting",
        "default",
        True,
    )
    assert seen(two.benches["b"], Site(weights={"mine": 1})).queue == "mine"


def test_added_tasks_get_pods_only_as_the_queue_lets_them_in():
    bench = with_token(admitted(with_gpu(role(size=2))), Grant()).resize(5).settle()
    (addition,) = seen(bench).additions
    assert (bench.pods, seen(bench).gpus, addition.indexes) == (["a-0", "a-1"], 2, (2, 3, 4))
    assert "a: 3 of its tasks came after admission" in bench.status.message
    assert len(with_token(bench, Grant(may_add={"a": 4})).settle().pods) == 4
    assert len(with_token(bench, Grant()).resize(1).settle().resize(4).settle().pods) == 1


def test_a_gang_that_is_scaled_to_nothing_is_not_preempted_for_its_last_pods():
    head, emptied = replace(seen(queued()), lowest_class=9), admitted()
    assert may_preempt(head, seen(emptied))
    assert not may_preempt(head, seen(emptied.resize(0)))


def test_a_retry_that_has_been_edited_to_need_more_gpus_does_not_keep_its_place():
    bench = failed(retryPolicy=policy(1))
    with_gpu(bench.spec["taskRoles"][0], 8)
    assert (seen(bench).gpus, seen(bench.remove("job-a-1").settle()).state) == (0, GangState.WAITING)


def test_without_nodes_in_sight_added_tasks_wait_until_the_queue_is_empty():
    board, grown = Board("a", sees_nodes=False), with_token(admitted(), Grant()).resize(3).settle()
    board.note("grown", grown.framework)
    assert board.grant("grown").may_add is None
    board.note("a", None)
    assert board.grant("grown").may_add == {"a": 3}


def test_a_gang_is_held_to_the_deadline_with_which_it_backfilled():
    bench = admitted(grant=allocated(borrows_for_sec=100), activeDeadlineSec=100)
    assert seen(bench).overdraft is None
    assert seen(bench.edit(activeDeadlineSec=9000).settle()).overdraft == (START, START + 100, START + 130)
