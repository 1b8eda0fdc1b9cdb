"""Start-up and work that is done again are no goodput."""

import itertools
import json

import pytest
from msgspec.structs import asdict

from framework_controller.jobs import story
from framework_controller.jobs.job import Job
from tests.support.recovery import created


def works(bench, first, last, start_up=10, bar=300, **more):
    """A step takes a second. The run's first and last are reported."""
    bench.report("a-0", "a-1").settle().wait(start_up)
    for step in (first + 1, last):
        points = [(step - each, each, each) for each in range(first + 1, step + 1)]
        onset = {"afterStep": first, "ageSec": step - first - 1, "barLength": bar}
        bench.fields = {"hasStepped": True, "step": step, "progressAgeSec": 0, "onset": onset, **more}
        bench.fields["figures"] = {"": {"last": step, "points": points}}
        bench.wait(0 if step == first + 1 else last - first - 1).report("a-0", **bench.fields).settle()
    return bench


def crashed(bench):
    return bench.crash("a-0", **bench.fields).settle().stop_all()


def spent(bench):
    found = {key: each for key, each in asdict(bench.status.seconds_spent).items() if each}
    pairs = itertools.pairwise(
        [*((each.activity, each.since) for each in bench.status.timeline), (None, bench.status.activity_since)]
    )
    drawn = dict.fromkeys(found, 0)
    for (activity, since), (_, until) in pairs:
        drawn[activity] = drawn.get(activity, 0) + (until - since).total_seconds()
    assert {key: each for key, each in drawn.items() if each} == found
    return found


def why(bench):
    return " ".join(" ".join(story.tell(Job(json.loads(bench.framework.document(bench.status))))).split())


def test_the_steps_after_the_checkpoint_that_it_returns_to_are_redone():
    bench = works(crashed(works(created().start_all(), 0, 73)), 60, 100, start_up=5)
    assert spent(bench) == {"starting": 10, "running": 59 + 39, "redone": 13, "recovering": 5}
    assert "Work: went back from step 73 to 60 Cost: 5s until it was at work again, and 13s of work done again" in why(
        bench
    )


def test_what_is_lost_twice_counts_twice_and_a_start_from_nothing_loses_all():
    bench = works(crashed(works(crashed(works(created().start_all(), 0, 73)), 60, 100)), 60, 100)
    assert (spent(bench)["redone"], [each.run for each in bench.status.setbacks]) == (13 + 39, ["0.0", "0.1"])
    assert spent(works(crashed(bench), 0, 41))["running"] == 40


def test_a_job_that_goes_on_where_it_stopped_has_lost_nothing():
    bench = works(crashed(works(created().start_all(), 0, 73)), 73, 120)
    assert ("redone" in spent(bench), bool(bench.status.setbacks)) == (False, False)


def test_an_agent_that_is_stopped_again_before_it_has_begun_adds_nothing():
    bench = crashed(works(created().start_all(), 0, 73)).wait(5)
    bench.report("a-0", phase="Stopped", **bench.fields | {"onset": {"afterStep": 0, "ageSec": 77, "barLength": 300}})
    assert bench.settle(after=40).status.onset.run == "0.0"


def test_a_bar_of_some_preparation_is_no_return_to_the_start():
    assert "redone" not in spent(works(crashed(works(created().start_all(), 0, 73)), 0, 40, bar=40))


def test_a_suspension_that_loses_work_is_told_too():
    bench = works(created().start_all(), 0, 73).edit(suspend=True).settle().wait(99).edit(suspend=False)
    assert "after run 0.0 was stopped: it went back from step 73 to 60" in why(
        works(bench.settle().start_all(), 60, 99)
    )


def test_without_steps_the_work_since_the_last_checkpoint_is_lost():
    bench = created(recovery={"checkpointPattern": "saved"}).start_all().settle(after=100)
    bench.crash("a-0", progressAgeSec=0, checkpoint={"ageSec": 30}).settle().stop_all().report("a-0", "a-1").settle(
        after=40
    )
    assert (spent(bench), "went back to its last checkpoint" in why(bench)) == (
        {"running": 70 + 40, "redone": 30},
        True,
    )


@pytest.mark.parametrize(("crashes", "words"), [(False, "Goodput: at most 100%"), (True, "Goodput: unknown, since")])
def test_a_job_that_shows_no_steps_gets_no_figure_that_is_made_up(crashes, words):
    bench = created().start_all().settle(after=100)
    bench = bench.crash("a-0").settle().stop_all() if crashes else bench.edit(executionType="Stop").settle()
    assert (words in why(bench), "went back" in why(bench), bench.status.seconds_spent.redone) == (True, False, 0)


@pytest.mark.parametrize(("seconds", "expected"), [(5, {"running": 72, "saving": 5}), (500, {"running": 572})])
def test_the_exit_after_the_last_step_is_no_work_unless_it_is_long(seconds, expected):
    status = works(created().start_all(), 0, 73).wait(seconds).exit("a-0", 0).exit("a-1", 0).settle().status
    assert {key: each for key, each in asdict(status.seconds_spent).items() if each} == {"starting": 10} | expected


def test_the_last_checkpoint_is_in_the_status():
    bench = works(created().start_all(), 0, 73, checkpoint={"ageSec": 13, "step": 60})
    assert (bench.status.progress.checkpoint_step, bench.status.progress.checkpoint_time.timestamp()) == (
        60,
        bench.now - 13,
    )
