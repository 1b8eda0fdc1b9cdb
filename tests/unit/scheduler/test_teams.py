"""Shares among teams, and guarantees."""

import math
from dataclasses import replace

import pytest

from framework_controller.api.teams import Sharing, Team
from framework_controller.scheduler.gang import GangState
from framework_controller.scheduler.shares import History
from tests.support.queue import Site

DAY = 86400
GUARANTEED = {"home": {"guaranteedGpus": 4}}


def positions(site):
    waiting = [name for name, gang in site.gangs.items() if gang.state is GangState.WAITING]
    return sorted(waiting, key=lambda name: site.explanation(name).position)


def full(*teams, **options):
    """Each team has one gang of two GPUs, on a node of its own."""
    site = Site(*[2] * len(teams), **options)
    for number, team in enumerate(teams):
        site.running(f"{team}{number}", 2, fields={"team": team}, **{f"n{number}": 1})
    return site


def test_the_team_that_holds_every_gpu_does_not_get_the_next_whatever_its_priority_and_is_told_why():
    site = full("a", "a").waiting("old", 1, 2, team="a", priority=9).waiting("new", 1, 2, team="b").decide()
    assert positions(site) == ["new", "old"]
    assert (
        site.explanation("old").text
        == "needs 2 GPUs, 0 free; its team a has used more of its share, so other teams go first"
    )
    assert "share" not in site.explanation("new").text
    assert [*site.end("a0").decide().started] == ["new"]


def test_positions_show_how_the_teams_will_take_turns_by_their_weights():
    site = full("other", teams={"b": {"weight": 2}})
    for name in ("a1", "a2", "a3", "b1", "b2", "b3", "b4"):
        site.waiting(name, 1, 2, team=name[0])
    assert positions(site.decide()) == ["a1", "b1", "b2", "a2", "b3", "b4", "a3"]


def test_recent_use_counts_although_nothing_is_held_and_fades():
    def first_after(days):
        site = full("b", "other").waiting("a", 1, 2, team="a").waiting("b", 1, 2, team="b")
        site.capacity.history.add(("default", "a"), 4 * DAY, site.now - days * DAY)
        return positions(site.decide())[0]

    assert (first_after(0), first_after(10)) == ("b", "a")


def test_the_average_approaches_what_is_held_and_halves_in_a_half_life():
    history = History(100)
    for second in range(2000):
        history.add("line", 8, second)
    assert [history.averages(now)["line"] for now in (2000, 2100)] == pytest.approx([8, 4], rel=0.01)


def test_a_team_with_only_jobs_without_gpus_does_not_pass_older_gangs():
    site = full("a").waiting("older", 1, 2, team="a").waiting("cpu", 40, 0, team="b").with_node("more", 0)
    assert positions(site.decide()) == ["older", "cpu"]


def test_a_queue_is_open_to_its_teams_and_a_namespace_joins_no_team_by_its_name():
    teams = {"vision": Team(namespaces=("eyes", "lenses")), "speech": Team()}
    sharing = Sharing(teams, {"urgent": 5, "open": 1}, {"urgent": ("vision", "guest")})
    namespaces = "eyes", "vision", "speech", "guest"
    assert [sharing.team_of(each) for each in namespaces] == ["vision", "namespace/vision", "speech", "guest"]
    assert [sharing.queue_of("urgent", each) for each in namespaces] == ["urgent", "default", "default", "urgent"]
    assert [sharing.queue_of(each, "speech") for each in ("open", "nosuch")] == ["open", "default"]


def test_a_team_takes_back_its_guarantee_and_no_more_from_any_class_that_has_just_started():
    site = full("a", "a", "a", teams=GUARANTEED)
    site.gangs = {
        name: replace(gang, victim_class=9, protected_until=site.now + 30) for name, gang in site.gangs.items()
    }
    site.waiting("head", 3, 2, team="a", lowest_class=9).decide()
    for name in ("first", "second", "third"):
        site.waiting(name, 1, 2, team="home")
    assert ([*site.decide().nominations], len(site.victims)) == (["first", "second"], 2)
    assert all(site.grant(each).allocation.is_reclaimed for each in site.victims)
    assert "below its guaranteed share goes first" in site.explanation("head").text
    for victim in site.victims:
        site.end(victim)
    assert ([*site.decide().started], site.victims) == (["first", "second"], [])


def test_what_is_within_a_guarantee_is_safe_from_other_teams_and_what_is_beyond_it_is_not():
    teams = GUARANTEED | {"back": {"guaranteedGpus": 6}}
    assert full("home", "home", "home", teams=teams).waiting("job", 1, 2, team="back").decide().victims == ["home2"]
    assert full("home", "home", teams=teams).waiting("job", 1, 2, team="back").decide().victims == []
    assert full("home", "home", teams=teams).waiting("job", 1, 2, team="a", lowest_class=9).decide().victims == []
    assert full("home", teams=teams).waiting("job", 1, 2, team="home", lowest_class=9).decide().victims == ["home0"]


@pytest.mark.parametrize(
    ("gang", "victim"),
    [
        ({"pods": 3}, {}),
        ({"is_preemptible": True}, {}),
        ({"may_preempt": False}, {}),
        ({}, {"was_cut_short": True, "protected_until": 2e9}),
    ],
)
def test_no_guarantee_is_taken_back_for_or_from_these(gang, victim):
    site = full("a", "a", "a", teams=GUARANTEED)
    site.gangs = {name: replace(each, **victim) for name, each in site.gangs.items()}
    assert site.waiting("job", **{"pods": 1, "gpus": 2, "team": "home"} | gang).decide().nominations == {}


def test_a_template_that_is_edited_to_ask_for_nothing_hides_no_gpu():
    site = full("home", "home", "a", teams=GUARANTEED)
    site.gangs = {name: replace(gang, roles=()) for name, gang in site.gangs.items()}
    assert site.waiting("more", 1, 2, team="home").decide().victims == []
    assert site.end("more").end("home0").with_pod("n0", 2).waiting("job", 1, 2, team="home").decide().victims == ["a2"]


def test_free_room_goes_to_a_guarantee_only_up_to_its_size_and_small_gangs_do_not_pass_their_teams_larger_one():
    site = Site(8, teams=GUARANTEED).waiting("other", 1, 4, team="a")
    site.capacity.history.add(("default", "home"), DAY, site.now)
    for number in range(4):
        site.waiting(f"home{number}", 1, 2, team="home")
    assert [*site.decide().started] == ["home0", "home1", "other"]
    site = (
        full("home", "a", "a", teams=GUARANTEED).waiting("large", 2, 2, team="home").waiting("small", 1, 2, team="home")
    )
    assert (site.decide().victims, positions(site)) == ([], ["large", "small"])


@pytest.mark.parametrize(
    ("run_sec", "others", "starts"),
    [(math.inf, "b", False), (math.inf, "a", True), (60, "b", True)],
    ids=["for long", "with no rival behind the head", "until the head is due"],
)
def test_a_team_beyond_its_share_backfills_no_room_for_long_that_another_waits_for(run_sec, others, starts):
    site = Site(4, 4).running("first", 4, ends_in=600, fields={"team": "a"}, n0=1)
    site.running("second", 3, fields={"team": "a"}, n1=1)
    site.waiting("head", 1, 4, team="b").waiting("next", 1, 4, team=others)
    site.waiting("small", 1, 1, team="a", run_sec=run_sec)
    assert ("small" in site.decide().started) is starts
