"""Runs that go wrong while nobody looks."""

import dataclasses

import pytest

from tests.support.recovery import ENDPOINT, dumping, training

SLOW = {"stepSec": 2.5, "usualSec": 1}
AUTO = {"autoHangTimeout": True, "hangTimeoutSec": None}


def degraded(bench):
    return next(((each.status, each.message) for each in bench.status.conditions if each.type == "Degraded"), None)


@pytest.mark.parametrize(
    ("finding", "words"),
    [
        ({"lostLoss": "loss"}, "loss is no longer a finite number"),
        ({"slowdown": SLOW}, "a step takes 2.5 s, and used to take 1 s"),
    ],
)
def test_it_is_a_condition_and_one_notification_and_stops_nothing(finding, words):
    bench = training(notify={"to": "team", "when": ["Degraded"]})
    assert degraded(bench) is None
    bench.report("a-1", **finding).settle()
    assert (degraded(bench), bench.commands) == (("True", f"a-1: {words}"), ["Run", "Run"])
    bench.endpoint = dataclasses.replace(ENDPOINT, since=bench.now)
    assert degraded(bench.restart().settle())[0] == "True"
    assert degraded(bench.report("a-0", "a-1").settle()) == ("False", "")
    assert [each.number for each in bench.report("a-1", **finding).settle().status.notifications.latest] == [1]


def limit(bench):
    return bench.order("a-0")["settings"]["hangTimeoutSec"]


def paused(bench, pod, seconds, moves=99):
    return bench.report(pod, hasStepped=True, progressAgeSec=0, step=5, pauses={"moves": moves, "longestSec": seconds})


def test_the_learnt_limit_is_generous_at_first_and_then_follows_the_task_that_prints_most():
    bench = paused(training(recovery=AUTO), "a-0", 20).settle(after=40)
    assert limit(bench) == 1800
    assert limit(paused(bench.wait(7200), "a-0", 20).settle()) == 600
    assert limit(paused(paused(bench.wait(40), "a-0", 500), "a-1", 7000, moves=2).settle()) == 1500
    assert limit(paused(bench.wait(40), "a-0", 1).settle()) == 1500


def test_after_a_hang_it_gets_twice_as_long_until_it_is_past_that_step():
    bench = paused(training(recovery=AUTO | {"hangTimeoutSec": 30}), "a-0", 2).settle(after=40)
    bench.fall_silent(step=5).settle().dump("a-0").dump("a-1").settle().stop_all()
    assert (bench.last_run.completion_status.code, limit(bench)) == (-340, 60)
    assert limit(bench.wait(40).report("a-0", hasStepped=True, progressAgeSec=0, step=6).settle()) == 30


def last(rank, **groups):
    return [
        {"rank": rank, "group": group, "number": number, "name": "nccl:all_reduce"} for group, number in groups.items()
    ]


@pytest.mark.parametrize(
    ("first", "second", "absent", "suspect"),
    [
        (last(0, all=9), last(1, all=8), "rank 1 in a-1 did not join nccl:all_reduce, collective 9 of group all", 1),
        (last(0, all=9) + last(1, all=8, pair=4), last(2, all=8, pair=3), "rank 2 in a-1 did not join", 1),
        (last(0, all=9) + last(1, all=8), last(0, all=9) + last(1, all=8), "rank 1 did not join", None),
        (last(0, all=9), last(1, all=9), "", None),
    ],
    ids=["one is behind", "one waits for another", "the pods share the folder", "all have joined"],
)
def test_the_flight_recorder_names_the_rank_that_did_not_join(first, second, absent, suspect):
    bench = dumping().report("a-0", phase="Dumped", collectives=first).report("a-1", phase="Dumped", collectives=second)
    run = bench.settle().stop_all().last_run
    trigger = run.completion_status.trigger
    assert ((run.absent_rank or "")[: len(absent) or None], trigger.task_index if trigger else None) == (
        absent,
        suspect,
    )
