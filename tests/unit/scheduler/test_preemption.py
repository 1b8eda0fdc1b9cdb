"""Who may preempt, what a nomination holds, and the order in which all that is stored."""

import random
from dataclasses import replace

import pytest

from framework_controller.scheduler.decision import Decision, Write, WriteKind
from framework_controller.scheduler.gang import GangState, Refusal
from tests.support.bench import START
from tests.support.queue import Site, role_of

PREEMPTIBLE, HIGH = {"is_preemptible": True}, {"lowest_class": 10, "victim_class": 10}
START_, RESERVATION, EVICTION = WriteKind


def on(node):
    return {"nodeSelector": {"kubernetes.io/hostname": node}}


def leave(site, name):
    site.gangs[name] = replace(site.gangs[name], state=GangState.LEAVING, roles=())
    return site


@pytest.mark.parametrize(("victim", "others"), [(PREEMPTIBLE, {}), ({}, HIGH)])
def test_a_head_that_waits_for_one_node_shields_no_gang_on_another(victim, others):
    site = Site(4, 4).running("long", 4, fields=HIGH, n0=1).running("spot", 4, fields=victim, n1=1)
    site.waiting("head", 1, 4, spec=on("n0"), **others).waiting("small", 1, 1, queue="other", **others).decide()
    assert (site.victims, site.nominations, site.reservations) == (["spot"], {"small": {"n1": 1}}, {"head": {"n0": 1}})
    assert site.end("spot").decide().started == {"small": {"n1": 1}}


@pytest.mark.parametrize(
    ("gang", "grace", "victims"),
    [({}, 0, []), ({"run_sec": 90}, 10, ["spot"]), ({"run_sec": 90}, 11, []), (PREEMPTIBLE | {"run_sec": 9}, 0, [])],
)
def test_on_the_heads_own_nodes_it_preempts_only_if_it_still_ends_in_time(gang, grace, victims):
    site = Site(4, 4).running("long", 4, 100, n0=1).running("spot", 4, fields=PREEMPTIBLE | {"grace_sec": grace}, n1=1)
    site.waiting("head", 2, 4).waiting("g", 1, 1, deadline_sec=80, **gang).decide()
    assert (site.victims, site.explanation("head").starts_at) == (victims, START + 100)
    if victims:
        assert site.end("spot").decide(rounds=1).grant("g").allocation.borrows_for_sec == 80


def test_it_preempts_for_what_the_head_will_leave_of_a_node_and_no_more():
    def victims(gpus):
        site = Site(4, 4).running("long", 4, n0=1).running("spot", 4, fields=PREEMPTIBLE, n1=1)
        return site.waiting("head", 2, 3).waiting("g", 1, gpus).decide().victims

    assert (victims(1), victims(2)) == (["spot"], [])


def test_a_gang_that_can_backfill_preempts_nobody():
    site = Site(4, 1, 1).running("long", 4, n0=1).running("spot", 1, fields=PREEMPTIBLE, n1=1).waiting("head", 1, 4)
    assert (site.waiting("g", 1, 1).decide().started, site.victims) == ({"g": {"n2": 1}}, [])


def nominee():
    site = Site(4).running("a", 2, fields=PREEMPTIBLE, n0=1).running("b", 2, fields=PREEMPTIBLE, n0=1)
    assert site.waiting("g", 1, 4).decide().victims == ["a", "b"]
    return leave(site.end("a"), "b")


def test_the_room_that_is_cleared_goes_to_the_gang_that_it_was_cleared_for():
    site = nominee().waiting("a", 1, 2, **PREEMPTIBLE).waiting("senior", 1, 2, priority=9, queue="other").decide()
    assert (site.started, site.victims) == ({}, [])
    assert "it starts when the pods that make way have gone" in site.explanation("g").text
    assert [*site.end("b").decide().started] == ["g"]


def test_only_a_higher_class_or_the_loss_of_a_node_ends_a_nomination():
    site = nominee().waiting("urgent", 1, 4, **HIGH).decide()
    assert (site.nominations, [*site.end("b").decide().started]) == ({"urgent": {"n0": 1}}, ["urgent"])
    assert nominee().with_node("n0").decide().nominations == {}


def test_a_nominee_starts_in_other_room_that_comes_free_first():
    assert nominee().with_node("new", 4).decide().started == {"g": {"new": 1}}


def test_two_nominees_share_one_victim():
    site = Site(4, 4).running("big", 4, fields=PREEMPTIBLE, n1=1).running("other", 4, fields=PREEMPTIBLE, n0=1)
    site.waiting("a", 1, 2).waiting("b", 1, 2).decide()
    assert (site.victims, [*site.end("other").decide().started]) == (["other"], ["a", "b"])


@pytest.mark.parametrize(
    ("budgets", "pods", "victims"),
    [
        ({}, 1, ["c"]),
        ({"c": 0}, 1, ["b"]),
        ({"c": 1}, 1, ["c"]),
        ({"b": 0, "c": 0}, 1, ["a"]),
        ({"young": 1}, 2, ["a", "c"]),
        ({"a": 0, "b": 0, "c": 0}, 1, ["c"]),
    ],
)
def test_victims_that_break_no_disruption_budget_go_first(budgets, pods, victims):
    site = Site(4, 4, 4)
    for number, name in enumerate("abc"):
        labels = {"a": {name: "yes", "young": "yes" if number else "no"}}
        site.running(name, 4, fields=PREEMPTIBLE | {"labels": labels}, **{f"n{number}": 1})
    for label, allowed in budgets.items():
        site.with_budget(allowed, **{label: "yes"})
    assert site.waiting("g", pods, 4).decide().victims == victims


@pytest.mark.parametrize(
    ("refusal", "victims"),
    [
        (Refusal(frozenset({"n1"}), False, START + 1), ["a"]),
        (Refusal(frozenset({"n0", "n1"}), False, START + 1), []),
        (Refusal(frozenset({"n1"}), True, START + 1), []),
        (Refusal(frozenset({"n0", "n1"}), True, START), ["b"]),
    ],
)
def test_a_gang_does_not_preempt_where_it_was_refused_until_that_is_forgotten(refusal, victims):
    site = Site(4, 4).running("a", 4, fields=PREEMPTIBLE, n0=1).running("b", 4, fields=PREEMPTIBLE, n1=1)
    site.waiting("g", 1, 4, refusal=refusal).decide()
    assert site.victims == victims
    assert victims or (site.decision.valid_until, "refused" in site.explanation("g").text) == (START + 1, True)


def test_it_preempts_on_a_node_where_it_has_failed_only_if_there_is_no_other():
    site = Site(4, 4).running("a", 4, fields=PREEMPTIBLE, n0=1).running("b", 4, fields=PREEMPTIBLE, n1=1)
    assert site.waiting("g", 1, 4, avoided=frozenset({"n1"})).decide().victims == ["a"]
    assert site.with_node("n0").decide().victims == ["b"]


def test_pods_that_wait_for_an_autoscaler_do_not_take_a_nominees_room():
    site = Site(4, can_grow=True).running("spot", 4, fields=PREEMPTIBLE, n0=1).waiting("g", 1, 4).waiting("huge", 2, 4)
    assert (site.decide().victims, site.started) == (["spot"], {})
    site.end("spot").waiting("huge", 2, 4, state=GangState.PLACING).with_pod("n0", 4, owner="huge").decide()
    assert (site.nominations, site.grant("huge").allocation.off_limits) == ({"g": {"n0": 1}}, {"n0"})


def random_site(rng):
    sizes = [rng.choice((1, 2, 4, 4, 8)) for _ in range(rng.randint(1, 5))]
    site, free = Site(*sizes, can_grow=rng.random() < 0.2), {f"n{number}": size for number, size in enumerate(sizes)}

    def kind():
        return rng.choice(({}, {}, PREEMPTIBLE, PREEMPTIBLE, HIGH, {"priority": 1})) | {"queue": rng.choice("xy")}

    for number in range(9):
        gpus, places = rng.choice((1, 1, 2, 4)), set(rng.choices(sorted(free), k=2))
        if all(free[place] >= gpus for place in places):
            free |= {place: free[place] - gpus for place in places}
            site.running(
                f"r{number}", gpus, rng.choice((99, float("inf"))), fields=kind(), **dict.fromkeys(sorted(places), 1)
            )
    for number in range(6):
        roles = [role_of(*rng.choice(((1, 1), (2, 1), (1, 4), (3, 2), (1, 8)))), role_of(1, 1, "b")]
        site.waiting(f"w{number}", 0, 0, roles=roles[: rng.choice((1, 1, 2))], run_sec=rng.choice((50, 500)), **kind())
    return site


@pytest.mark.parametrize("first", range(0, 300, 50))
def test_every_nominee_starts_once_the_victims_have_gone_in_any_order(first):
    for rng in map(random.Random, range(first, first + 50)):
        site = random_site(rng).decide(rounds=40)
        nominees, victims = {*site.nominations}, site.victims
        assert nominees or not victims
        rng.shuffle(victims)
        for victim in victims:
            leave(site, victim)
        for victim in victims:
            site.end(victim).decide(rounds=40)
        assert all(site.gangs[name].state is GangState.PLACING for name in nominees), first


def written(site):
    return [(each.kind, each.gang.removeprefix("ns/")) for each in site.decide(rounds=1).decision.writes]


def test_the_old_head_steps_back_before_anybody_counts_on_that():
    site = Site(4, 4, 2).running("r", 4, n0=1).running("s", 4, n1=1).waiting("old", 1, 4).decide()
    site.waiting("first", 1, 1, priority=2).waiting("new", 1, 4, priority=1).waiting("small", 1, 1)
    assert written(site) == [(RESERVATION, "old"), (START_, "first"), (RESERVATION, "new"), (START_, "small")]


def test_a_head_that_no_longer_fits_steps_back_before_another_is_nominated_for_its_nodes():
    site = Site(4, 4).running("r", 4, n0=1).running("spot", 4, fields=PREEMPTIBLE, n1=1).waiting("old", 2, 4).decide()
    assert written(site.with_node("n0").waiting("g", 1, 1)) == [(RESERVATION, "old"), (RESERVATION, "g")]


def test_a_head_steps_back_first_even_if_it_then_starts_behind_the_new_one():
    site = Site(4, 1).running("r", 4, n0=1).waiting("old", 1, 1, reserved={"a": {"n0": 1}})
    assert written(site.waiting("new", 1, 4, priority=1))[:2] == [(RESERVATION, "old"), (RESERVATION, "new")]


@pytest.mark.parametrize("state", [GangState.LEAVING, GangState.RUNNING])
def test_room_for_a_pod_that_has_just_ended_is_taken_from_the_head_sooner_than_from_a_nominee(state):
    site = Site(2, 2).running("victim", 1, state=state, fields=PREEMPTIBLE, n0=1).running("r", 1, n1=1)
    site.waiting("g", 1, 2, nominated={"a": {"n0": 1}}).waiting("head", 2, 2, reserved={"a": {"n0": 1, "n1": 1}})
    site.waiting("ending", 1, 1, state=GangState.RUNNING, nodes={"a": {"n0": 1, "n1": 1}}).decide()
    assert (site.grant("ending").allocation.nodes, site.nominations) == ({"a": {"n1": 1}}, {"g": {"n0": 1}})


def test_nobody_is_evicted_before_the_nomination_is_stored_and_the_head_keeps_its_place():
    site = Site(4, 4).running("r", 4, fields=HIGH, n0=1).running("s", 4, n1=1).waiting("head", 1, 4).decide()
    assert written(site.waiting("urgent", 1, 4, **HIGH)) == [(RESERVATION, "urgent")]
    assert ((EVICTION, "s") in written(site), [*site.reservations]) == (True, ["head"])


@pytest.mark.parametrize(
    ("kinds", "under_way", "due"),
    [
        ([START_, START_, RESERVATION, START_], [], [0, 1]),
        ([START_, RESERVATION], [START_], [0]),
        ([RESERVATION, RESERVATION, START_], [], [0]),
        ([RESERVATION, START_], [START_], []),
        ([RESERVATION], [EVICTION], []),
        ([EVICTION, START_], [RESERVATION], []),
        ([EVICTION, RESERVATION, START_], [], [0, 1]),
        ([EVICTION, START_], [EVICTION, START_], [0, 1]),
    ],
)
def test_which_writes_are_due(kinds, under_way, due):
    decision = Decision(writes=tuple(Write(kind, number, None) for number, kind in enumerate(kinds)))
    assert [each.gang for each in decision.due(under_way)] == due
