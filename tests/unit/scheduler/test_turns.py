"""Victims by their unsaved work, the least time to run, and slices."""

import pytest

from framework_controller.api.grant import Allocation, Grant
from framework_controller.scheduler.capacity import Capacity
from framework_controller.scheduler.frameworks import gang_of
from framework_controller.scheduler.gang import GangState
from tests.support.bench import START
from tests.support.build import policy
from tests.support.gangs import allocated
from tests.support.queue import Site
from tests.support.recovery import SAVES, created


def spot(unsaved_sec=0, **fields):
    return {"is_preemptible": True, "unsaved_since": START - unsaved_sec} | fields


def test_the_victim_is_the_one_with_the_fewest_unsaved_gpu_seconds():
    site = Site(4, 4).running("fresh", 4, fields=spot(60), n0=1).running("young", 2, fields=spot(600), n1=2)
    assert site.waiting("urgent", 1, 4).decide().victims == ["fresh"]


@pytest.mark.parametrize(("unsaved", "victims"), [(9000, ["small0", "small1"]), (20, ["large"])])
def test_two_go_in_the_place_of_one_only_if_they_lose_less(unsaved, victims):
    site = Site(4, 4).running("large", 4, fields=spot(unsaved), n0=1)
    site.running("small0", 2, fields=spot(30), n1=1).running("small1", 2, fields=spot(30), n1=1)
    assert site.waiting("urgent", 1, 4).decide().victims == victims


def test_a_gang_that_has_just_started_is_not_preempted_until_its_time_and_nobody_takes_its_place():
    site = Site(4).running("new", 2, fields=spot(protected_until=START + 30), n0=1).waiting("urgent", 1, 4)
    site.now += 1
    site.waiting("other", 1, 2, is_preemptible=True, protection_sec=30).decide()
    assert (site.victims, site.started, site.decision.valid_until) == ([], {}, START + 30)
    site.now += 29
    assert site.decide().victims == ["new"]


@pytest.mark.parametrize(("protection_sec", "started"), [(30, ["spot"]), (120, [])])
def test_reserved_room_is_not_lent_to_a_gang_that_would_still_be_protected_when_the_head_is_due(
    protection_sec, started
):
    site = Site(4).running("old", 2, ends_in=100, n0=1).waiting("head", 1, 4)
    site.waiting("spot", 1, 2, is_preemptible=True, protection_sec=protection_sec)
    assert ([*site.decide().started], site.explanation("head").starts_at) == (started, START + 100)


@pytest.mark.parametrize("state", [GangState.RUNNING, GangState.PLACING])
def test_the_heads_estimate_allows_for_a_protected_victim_and_a_short_job_uses_the_wait(state):
    site = Site(4).running("old", 1, ends_in=100, n0=1)
    site.running("new", 2, state=state, fields=spot(protected_until=START + 480), n0=1)
    site.waiting("head", 1, 4).waiting("short", 1, 1, run_sec=400)
    assert ([*site.decide().started], site.explanation("head").starts_at) == (["short"], START + 480)


@pytest.mark.parametrize(
    ("waiter", "is_requeued"),
    [
        ({}, True),
        ({"queue": "other", "priority": -5}, True),
        ({"priority": -1}, False),
        ({"lowest_class": -1}, False),
        ({"is_preemptible": True}, False),
    ],
)
def test_after_its_slice_a_gang_gives_way_to_any_that_does_not_stand_below_it(waiter, is_requeued):
    site = Site(4).running("long", 4, ends_in=130, fields={"slice_ends_at": START + 100}, n0=1)
    assert site.waiting("next", 1, 4, **waiter).decide().victims == []
    assert site.explanation("next").starts_at == (START + 130 if is_requeued else None)
    site.now += 100
    assert site.decide().victims == ["long"] * is_requeued


def test_it_runs_on_while_nobody_could_use_its_room():
    site = Site(4, 4).running("long", 4, fields={"slice_ends_at": START - 1}, n0=1).running("other", 4, n1=1)
    assert site.decide().victims == site.waiting("wide", 2, 4).decide().victims == []


def admitted(**spec):
    bench = created(executionType="Create", **spec)
    bench.grant = allocated({"a": {"node0": 2}})
    return bench.edit(executionType="Start").settle().start_all()


def seen(bench):
    return gang_of(bench.framework, bench.status, Capacity(min_run_sec=30), frozenset())


def give_way(bench):
    bench.grant = Grant(allocation=Allocation(is_preempted=True))
    return bench.settle()


def test_a_slice_counts_the_time_to_save_and_ends_at_the_back_of_the_line():
    bench = admitted(gang={"requeueAfterSec": 1000}, recovery=SAVES)
    assert (seen(bench).run_sec, seen(bench).ends_at) == (1000 + 100 + 30 + 5, START + 1130)
    assert (seen(give_way(bench.wait(2000))).state, seen(bench).ends_at) == (GangState.LEAVING, START + 2130)
    bench.grant = Grant()
    bench.report("a-0", save="Saved").settle()
    assert (bench.status.paused_runs[0].phrase, seen(bench).created[0]) == ("GangRequeued", START + 2000)


def test_the_least_time_doubles_while_it_is_preempted_without_a_step_and_a_retry_does_not_renew_it():
    bench, protected = admitted(gang={"preemptible": True}, recovery={"inPlace": False}), []
    for _ in range(3):
        protected.append(seen(bench).protected_until - bench.now)
        give_way(bench.wait(500)).grant = allocated({"a": {"node0": 2}})
        bench.settle().start_all()
    assert protected == [30, 60, 120]
    assert seen(bench.wait(500).exit("a-0", 1).settle().start_all()).protected_until < bench.now


def test_protection_begins_with_the_placement_and_has_no_gap():
    bench = created(executionType="Create", gang={}, retryPolicy=policy(1), recovery={"inPlace": False})
    bench.grant = allocated({"a": {"node0": 2}})
    placing = seen(bench.edit(executionType="Start").settle())
    running, ending = seen(bench.start_all()), seen(bench.wait(5).exit("a-0", 1).settle())
    assert placing.state is GangState.PLACING
    assert [each.protected_until for each in (placing, running, ending)] == 3 * [START + 30]


def test_unsaved_work_counts_from_the_last_checkpoint_and_a_job_that_saves_when_asked_has_none():
    bench = admitted(gang={}).wait(100)
    assert seen(bench).unsaved_since == START
    assert seen(bench.report("a-0", checkpoint={"ageSec": 10}).settle()).unsaved_since == START + 90
    assert seen(admitted(gang={}, recovery=SAVES)).unsaved_since > START + 10**9
