"""The rules of the queue that sees the nodes."""

import random
from collections import Counter
from dataclasses import replace

import msgspec
import pytest

from framework_controller.api.capacity import RuntimeClass
from framework_controller.scheduler.gang import Addition, GangState, Overdraft
from framework_controller.scheduler.ledger import MOST_STARTS
from tests.support.bench import START
from tests.support.queue import Site, role_of

PREEMPTIBLE, HIGH = {"is_preemptible": True}, {"lowest_class": 10, "victim_class": 10}
TAINT = {"key": "team", "value": "red", "effect": "NoSchedule"}


def required(*terms):
    selector = {"nodeSelectorTerms": [{"matchExpressions": list(term)} for term in terms]}
    return {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": selector}}}


def label(key, operator, *values):
    return {"key": key, "operator": operator, "values": list(values)}


def cpu(amount, **container):
    return {"resources": {"requests": {"cpu": amount}}, **container}


@pytest.mark.parametrize(
    ("node", "spec", "fits"),
    [
        ({}, {}, True),
        ({"ready": "Unknown"}, {"tolerations": [{"operator": "Exists"}]}, False),
        ({"unschedulable": True}, {}, False),
        (
            {"unschedulable": True},
            {"tolerations": [{"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}]},
            True,
        ),
        ({"taints": [TAINT]}, {}, False),
        ({"taints": [TAINT]}, {"tolerations": [TAINT]}, True),
        ({"taints": [TAINT]}, {"tolerations": [TAINT | {"value": "blue"}]}, False),
        ({"taints": [TAINT]}, {"tolerations": [TAINT | {"effect": "NoExecute"}]}, False),
        ({"taints": [TAINT]}, {"nodeName": "n0"}, True),
        ({"taints": [TAINT | {"effect": "PreferNoSchedule"}]}, {}, True),
        ({"taints": [TAINT | {"key": "nvidia.com/gpu"}]}, {}, True),
        ({}, {"nodeName": "n1"}, False),
        ({"labels": {"gpu": "h100"}}, {"nodeSelector": {"gpu": "h100"}}, True),
        ({"labels": {"gpu": "h100"}}, {"nodeSelector": {"gpu": "a100"}}, False),
        ({}, {"nodeSelector": {"gpu": None}, "tolerations": None}, True),
        ({}, {"nodeSelector": "malformed"}, True),
        ({"labels": {"gpu": "h100"}}, required([label("gpu", "In", "a100")], [label("gpu", "Exists")]), True),
        ({"labels": {"gpu": "h100"}}, required([label("gpu", "Exists"), label("gpu", "NotIn", "h100")]), False),
        ({}, required([label("gpu", "NotIn", "h100"), label("zone", "DoesNotExist")]), True),
        ({"labels": {"gb": "80"}}, required([label("gb", "Gt", "40"), label("gb", "Lt", "100")]), True),
        ({"labels": {"gb": "many"}}, required([label("gb", "Gt", "40")]), False),
        ({}, required([]), False),
        ({}, {"requests": {"cpu": "16001m"}}, False),
        ({}, {"requests": {"cpu": 8}, "initContainers": [cpu(16)]}, True),
        ({}, {"requests": {"cpu": 8}, "initContainers": [cpu(9, restartPolicy="Always")]}, False),
        ({}, {"initContainers": [cpu(8, restartPolicy="Always"), cpu(9)]}, False),
        ({}, {"requests": {"cpu": 16}, "overhead": {"cpu": "1m"}}, False),
        ({}, {"requests": {"example.com/fpga": 1}}, False),
    ],
)
def test_a_pod_fits_as_the_scheduler_would_have_it(node, spec, fits):
    site = Site().with_node("n0", 1, **node).waiting("g", 1, 1, spec=spec).decide()
    assert (bool(site.started), site.reservations) == (fits, {})


def test_a_runtime_class_adds_its_overhead_and_its_selector():
    scheduling = {"nodeSelector": {"vm": "yes"}}
    runtime = {"metadata": {"name": "vm"}, "overhead": {"podFixed": {"cpu": "9"}}, "scheduling": scheduling}
    spec = {"runtime": msgspec.convert(runtime, RuntimeClass)}
    site = Site(4).with_node("vm", 8, {"vm": "yes"}).waiting("a", 1, 1, spec=spec).waiting("b", 1, 1, spec=spec)
    assert site.decide().started == {"a": {"vm": 1}}


@pytest.mark.parametrize(
    ("pod", "fits"),
    [
        ({"gpus": 1}, True),
        ({"gpus": 2}, False),
        ({"gpus": 2, "phase": "Succeeded"}, True),
        ({"initContainers": [cpu(16)]}, False),
        ({"overhead": {"cpu": "16"}}, False),
    ],
)
def test_other_peoples_pods_count(pod, fits):
    site = Site(2).with_pod("n0", **pod).waiting("g", 1, 1, spec={"requests": {"cpu": 1}})
    assert bool(site.decide().started) is fits


def test_gangs_that_fit_start_side_by_side_on_the_fullest_nodes():
    site = Site(8, 8, 8).running("r", 5, n1=1).waiting("a", 1, 2).waiting("b", 3, 1).waiting("c", 1, 8)
    assert site.decide().started == {"a": {"n1": 1}, "b": {"n1": 1, "n0": 2}, "c": {"n2": 1}}


def test_the_users_preference_and_failed_nodes_come_before_packing():
    liked = [{"weight": 1, "preference": {"matchExpressions": [label("fast", "Exists")]}}]
    spec = {"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": liked}}}
    site = Site(2, 4).with_node("fast", 8, {"fast": ""}).waiting("a", 1, 1, spec=spec)
    assert site.waiting("b", 1, 1, avoided=frozenset({"n0"})).decide().started == {"a": {"fast": 1}, "b": {"n1": 1}}


def test_roles_of_several_sizes_fit_even_where_packing_the_largest_first_fails():
    site = Site(6, 4).waiting("g", 0, 0, roles=(role_of(2, 3), role_of(2, 2, "b"))).decide()
    assert site.grant("g").allocation.nodes == {"a": {"n0": 2}, "b": {"n1": 2}}


def test_one_decision_starts_only_so_many():
    site = Site(*[8] * 10)
    for number in range(30):
        site.waiting(f"g{number:02}", 1, 1)
    assert [*site.decide(rounds=1).started] == [f"g{number:02}" for number in range(MOST_STARTS)]


def blocked_head(ends_in=100):
    """It has reserved n0 and n1, where 4 GPUs are idle. One GPU of n2 is anybody's."""
    return Site(4, 4, 1).running("r", 4, ends_in, n0=1).waiting("head", 2, 4)


@pytest.mark.parametrize(
    ("ends_in", "gpus", "fields", "nodes"),
    [
        (100, 1, {}, {"n2": 1}),
        (100, 2, {}, None),
        (100, 2, {"run_sec": 100}, {"n1": 1}),
        (100, 2, {"run_sec": 101}, None),
        (float("inf"), 2, {"run_sec": 1}, None),
        (float("inf"), 2, PREEMPTIBLE, {"n1": 1}),
        (100, 2, {"queue": "other"}, None),
        (100, 2, {"queue": "other", "priority": 9}, None),
        (100, 2, {"priority": 9}, {"n1": 1}),
        (100, 2, {"queue": "other"} | HIGH | {"may_preempt": False}, {"n1": 1}),
    ],
)
def test_who_may_use_the_heads_room(ends_in, gpus, fields, nodes):
    site = blocked_head(ends_in).decide().waiting("g", 1, gpus, **fields).decide()
    assert (site.started.get("g"), site.reservations) == (nodes, {"head": {"n0": 1, "n1": 1}})


def test_what_the_head_will_leave_of_a_reserved_node_is_anybodys():
    site = Site(8).running("r", 6, 100, n0=1).waiting("head", 1, 7).waiting("a", 1, 1).waiting("b", 1, 1)
    assert [*site.decide().started] == ["a"]


def test_backfill_takes_the_higher_priority_and_then_the_shorter():
    site = blocked_head().decide()
    for name, seconds, priority in (("long", 90, 0), ("short", 10, 0), ("low", 5, -1), ("middle", 50, 0)):
        site.waiting(name, 1, 2, run_sec=seconds, priority=priority)
    assert sorted(site.decide().started) == ["middle", "short"]


def test_a_reservation_is_not_stored_before_those_ahead_have_taken_their_room():
    site = Site(4).waiting("first", 1, 4).waiting("second", 1, 4)
    assert (site.decide(rounds=1).reservations, [*site.decide(rounds=1).reservations]) == ({}, ["second"])


def test_the_head_keeps_its_nodes_until_another_has_nothing_to_wait_for():
    site = Site(4, 4, 4).running("a", 2, n0=1).running("b", 3, n1=1).running("c", 3, n2=1).running("d", 1, n2=1)
    assert site.waiting("head", 2, 4).decide().reservations == {"head": {"n0": 1, "n1": 1}}
    assert site.end("c").decide().reservations == {"head": {"n0": 1, "n1": 1}}
    assert site.end("d").decide().reservations == {"head": {"n0": 1, "n2": 1}}
    assert site.with_node("n0").decide().reservations == {"head": {"n1": 1, "n2": 1}}


def test_the_first_few_are_told_what_is_missing_and_when_they_will_start():
    site = blocked_head().waiting("next", 1, 4, run_sec=200).waiting("unknown", 2, 4).waiting("split", 1, 2)
    site.gangs["head"] = replace(site.gangs["head"], run_sec=50)
    site.waiting("last", 2, 4, queue="other", **PREEMPTIBLE).decide()
    told = {
        name: (each.position, each.starts_at and each.starts_at - START, each.text)
        for name, each in site.decision.explanations.items()
    }
    assert told == {
        "ns/head": (1, 100, "needs 8 GPUs, 5 free"),
        "ns/next": (2, 150, "needs 4 GPUs, 5 free, but that room is kept for a gang ahead of it"),
        "ns/unknown": (3, 350, "needs 8 GPUs, 5 free"),
        "ns/split": (4, None, "needs 2 GPUs, 5 free, but that room is kept for a gang ahead of it"),
        "ns/last": (1, None, "needs 8 GPUs, 5 free"),
    }


@pytest.mark.parametrize(
    ("site", "gang", "text"),
    [
        (
            Site(4, 4).running("r", 1, n0=1, n1=1),
            (1, 4, {}),
            "needs 4 GPUs, 6 free, but too few nodes have room for a whole pod",
        ),
        (
            Site(4).with_pod("n0", requests={"memory": "60Gi"}),
            (1, 1, {"requests": {"memory": "8Gi"}}),
            "needs 8Gi of memory, 4Gi free",
        ),
        (Site(4, 4), (3, 4, {}), "needs 12 GPUs, and the nodes that it may use have 8 in all"),
        (Site(4, 4), (1, 5, {}), "a pod of a needs 5 GPUs, and no node has more than 4"),
        (Site(4, 4, 4), (4, 3, {}), "the nodes that it may use can hold 3 of the 4 pods of a"),
        (
            Site(4),
            (1, 1, {"nodeSelector": {"a": "b"}}),
            "no node that is ready suits the selector, affinity and tolerations of a",
        ),
        (
            Site(4).with_quota({"requests.nvidia.com/gpu": "2"}),
            (3, 1, {}),
            "needs 3 of requests.nvidia.com/gpu, and the quota q allows 2",
        ),
    ],
)
def test_the_words(site, gang, text):
    assert site.waiting("g", *gang[:2], spec=gang[2]).decide().explanation("g").text == text


def test_the_taints_that_keep_a_gang_from_fitting_are_named():
    site = Site(0).with_node("red", 4, taints=[TAINT]).with_node("closed", 4, unschedulable=True)
    assert site.waiting("g", 1, 1).decide().explanation("g").text == (
        "needs 1 GPU, and the nodes that it may use have 0 in all"
        " (taints that it does not tolerate: node.kubernetes.io/unschedulable:NoSchedule, team=red:NoSchedule)"
    )


def full_of(fields, **sizes):
    """Two nodes of 4. Each gang is given as its GPUs on each."""
    site = Site(4, 4)
    for name, (first, second) in sizes.items():
        site.running(name, 1, fields=fields, **{node: pods for node, pods in (("n0", first), ("n1", second)) if pods})
    return site


@pytest.mark.parametrize(
    ("site", "head", "victims"),
    [
        (full_of(PREEMPTIBLE, a=(4, 0), b=(0, 4)), {}, ["b"]),
        (full_of(PREEMPTIBLE, a=(2, 0), b=(2, 0), c=(0, 1), d=(0, 1), e=(0, 2)), {}, ["a", "b"]),
        (full_of(PREEMPTIBLE, a=(1, 0), b=(1, 0), c=(2, 4)), {}, ["c"]),
        (full_of(PREEMPTIBLE, a=(3, 0), b=(0, 3)).running("c", 1, n0=1, n1=1), {}, []),
        (full_of(PREEMPTIBLE, a=(4, 0), b=(0, 4)), PREEMPTIBLE | HIGH, []),
        (full_of({}, a=(4, 0), b=(0, 4)), {"priority": 9}, []),
        (full_of({}, a=(4, 0), b=(0, 4)), HIGH, ["b"]),
        (full_of({}, a=(4, 0), b=(0, 4)), HIGH | {"may_preempt": False}, []),
        (full_of(HIGH, a=(4, 0), b=(0, 4)), HIGH, []),
        (full_of(PREEMPTIBLE, a=(4, 0)).running("b", 4, n1=1), HIGH, ["a"]),
        (full_of(PREEMPTIBLE, a=(4, 0)).running("b", 4, state=GangState.LEAVING, n1=1), {}, []),
    ],
)
def test_who_gives_way(site, head, victims):
    assert site.waiting("head", 1, 4, **head).decide().victims == victims


@pytest.mark.parametrize(
    ("other", "is_spared"),
    [
        (lambda site: site.running("other", 4, bound=False, n1=1), True),
        (lambda site: site.running("other", 2, n1=1).waiting("other", 2, 2, state=GangState.RUNNING), True),
        (lambda site: site.running("other", 4, n1=1), False),
        (lambda site: site.running("other", 4, state=GangState.PLACING, bound=False, n1=1), False),
        (lambda site: site.running("other", 2, bound=False, n1=1).running("third", 2, n1=1), False),
    ],
)
def test_nobody_is_preempted_at_once_if_the_end_of_a_gang_that_has_lost_a_pod_would_make_room(other, is_spared):
    site = other(Site(4, 4).running("victim", 4, fields=PREEMPTIBLE, n0=1)).waiting("head", 1, 4).decide()
    assert (site.victims, site.decision.valid_until == START + 5) == ([] if is_spared else ["victim"], is_spared)
    site.now += 5
    assert site.decide().victims == ["victim"]


def test_nobody_borrows_the_room_that_is_being_cleared_for_the_head():
    site = Site(4).running("r", 2, fields=PREEMPTIBLE, n0=1).waiting("head", 1, 4).waiting("g", 1, 1, **PREEMPTIBLE)
    assert (site.decide().victims, site.started) == (["r"], {})


@pytest.mark.parametrize("seed", range(150))
def test_the_head_fits_without_the_victims_and_with_any_of_them_it_does_not(seed):
    rng = random.Random(seed)
    site, free = Site(8, 8, 4), Counter(n0=8, n1=8, n2=4)
    for number in range(14):
        gpus, places = rng.choice((1, 1, 2, 4)), rng.sample(sorted(free), rng.choice((1, 1, 2)))
        if all(free[place] >= gpus for place in places):
            free.subtract(dict.fromkeys(places, gpus))
            site.running(
                f"r{number}", gpus, fields=PREEMPTIBLE if rng.random() < 0.8 else {}, **dict.fromkeys(places, 1)
            )
    pods, gpus = rng.choice(((1, 4), (3, 2), (6, 1), (1, 8), (2, 4)))
    victims = site.waiting("head", pods, gpus).decide().victims

    def fits_without(names):
        room = Counter(free)
        for gang in map(site.gangs.get, names):
            room.update(dict.fromkeys(gang.nodes["a"], gang.roles[0].shape.gpus))
        return sum(left // gpus for left in room.values()) >= pods

    evictable = [name for name, gang in site.gangs.items() if gang.is_preemptible]
    assert bool(victims) == (fits_without(evictable) and not fits_without([]))
    assert set(victims) <= set(evictable)
    assert not victims or fits_without(victims)
    assert not any(fits_without(set(victims) - {spared}) for spared in victims)
    assert len(victims) <= 1 or not any(fits_without([name]) for name in evictable)


@pytest.mark.parametrize("stage", [GangState.RUNNING, GangState.PLACING, GangState.RETURNING])
def test_room_is_kept_for_pods_that_are_not_there(stage):
    site = Site(4, 4).waiting("older", 2, 4).running("g", 4, state=stage, bound=False, n1=1).waiting("small", 2, 3)
    assert (site.decide().grant("g").allocation.nodes, site.started.keys() - {"g"}) == ({"a": {"n1": 1}}, set())


def test_room_for_a_pod_that_has_just_ended_is_not_taken_from_the_head():
    site = Site(2, 2, 1).running("leaving", 2, state=GangState.LEAVING, n1=1)
    site.waiting("head", 2, 2, reserved={"a": {"n0": 1, "n1": 1}})
    site.waiting("g", 1, 1, state=GangState.RUNNING, nodes={"a": {"n0": 1, "n2": 1}})  # its task on n0 ended long ago
    site.waiting("small", 1, 1, **PREEMPTIBLE).decide()
    assert (site.grant("g").allocation.nodes, site.started) == ({"a": {"n2": 1}}, {})
    assert site.reservations == {"head": {"n0": 1, "n1": 1}}
    assert ([*site.end("leaving").decide().started], site.grant("head").allocation.fits) == (["head"], True)


def test_room_for_several_pods_that_have_just_ended_is_not_taken_from_a_gang_that_is_being_placed():
    site = Site(2, 4).running("new", 2, state=GangState.PLACING, bound=False, n1=1)
    site.waiting("head", 1, 2, reserved={"a": {"n0": 1}})
    site.waiting("g", 2, 2, state=GangState.RUNNING, nodes={"a": {"n1": 2, "n0": 1}}).decide()
    assert [site.grant(name).allocation.nodes["a"] for name in ("g", "new")] == [{"n0": 1, "n1": 1}, {"n1": 1}]


def test_a_retry_replaces_a_node_that_is_lost_or_to_be_avoided_and_otherwise_waits_as_any_other():
    def returning(site, **fields):
        return site.running("g", 4, state=GangState.RETURNING, bound=False, fields=fields, n0=1, n1=1)

    assert returning(Site(4, 4, 4)).with_node("n0").decide().started == {"g": {"n1": 1, "n2": 1}}
    assert returning(Site(4, 4, 4), avoided=frozenset({"n1"})).decide().started == {"g": {"n0": 1, "n2": 1}}
    assert returning(Site(4, 4), avoided=frozenset({"n1"})).decide().started == {"g": {"n0": 1, "n1": 1}}
    assert returning(Site(4, 4)).with_node("n0").waiting("small", 1, 4).decide().started == {"small": {"n1": 1}}


def test_a_pod_that_is_stuck_does_not_keep_its_gangs_other_room_for_good():
    site = Site(4).running("g", 4, bound=False, fields={"counts_until": START + 60}, n0=1).waiting("next", 1, 4)
    assert (site.decide().started, site.decision.valid_until) == ({}, START + 60)
    site.now += 60
    assert [*site.decide().started] == ["next"]


def test_one_that_would_not_fit_the_empty_cluster_blocks_nobody():
    site = Site(4, 4).running("r", 1, n0=1).waiting("huge", 3, 4).waiting("a", 1, 4).waiting("b", 1, 4).decide()
    assert (site.explanation("huge").stall, site.explanation("huge").position) == ("GangDoesNotFit", None)
    assert ([*site.started], site.explanation("b").position, [*site.reservations]) == (["a"], 1, ["b"])


def test_no_gpu_stays_idle_for_the_end_of_an_outside_pod_that_has_settled():
    site = Site(4).with_pod("n0", 1, age=299).waiting("head", 1, 4).waiting("small", 1, 1).decide()
    assert (site.started, site.decision.valid_until) == ({}, START + 1)
    site.now += 1
    assert ([*site.decide().started], site.reservations) == (["small"], {})
    assert (
        site.explanation("head").text
        == "needs 4 GPUs, 2 free; pods outside the queue are in its way, so others go first"
    )


def test_one_that_backs_off_is_passed_until_then():
    site = Site(4).waiting("resting", 1, 4, backoff_until=START + 9).waiting("g", 1, 4).decide()
    assert ([*site.started], site.decision.valid_until) == (["g"], START + 9)


def test_a_junior_that_is_not_pinned_may_not_land_on_reserved_nodes():
    site = blocked_head().decide().running("g", 1, state=GangState.PLACING, bound=False, n2=1).decide()
    assert site.grant("g").allocation.off_limits == {"n0", "n1"}


@pytest.mark.parametrize(
    ("hard", "used", "scopes", "started"),
    [
        ({"requests.nvidia.com/gpu": "3"}, {}, [], ["first", "other"]),
        ({"requests.nvidia.com/gpu": "4"}, {}, [], ["first", "second", "other"]),
        ({"limits.nvidia.com/gpu": "2", "pods": "9"}, {"limits.nvidia.com/gpu": "0"}, [], ["first", "other"]),
        ({"pods": "3"}, {"pods": "2"}, [], ["small", "other"]),
        ({"pods": "0"}, {}, ["NotBestEffort"], ["first", "second", "small", "other"]),
        ({"pods": "0"}, {}, ["BestEffort", "NotTerminating"], ["other"]),
    ],
)
def test_a_quota_holds_its_own_namespace_in_order_and_no_other(hard, used, scopes, started):
    site = Site(8).with_quota(hard, used, scopes=scopes).waiting("first", 2, 1).waiting("second", 2, 1)
    site.waiting("small", 1, 1).waiting("other", 1, 1, namespace="elsewhere")
    assert ([*site.decide().started], site.reservations) == (started, {})


@pytest.mark.parametrize(("weights", "shares"), [({}, {"one": 3, "two": 3}), ({"one": 2}, {"one": 4, "two": 2})])
def test_queues_share_the_gpus_by_weight(weights, shares):
    site = Site(6, weights=weights)
    for queue, number in ((queue, number) for queue in ("one", "two") for number in range(6)):
        site.waiting(f"{queue}{number}", 1, 1, queue=queue, priority=9 * (queue == "one"))
    assert Counter(name[:3] for name in site.decide().started) == shares


def test_in_a_queue_the_order_is_class_then_priority_then_age_and_preemptible_gangs_come_last():
    site = Site(1).running("r", 1, fields=HIGH, n0=1).waiting("spot", 1, 1, priority=9, **PREEMPTIBLE)
    site.waiting("old", 1, 1).waiting("young", 1, 1).waiting("urgent", 1, 1, priority=1).waiting("class", 1, 1, **HIGH)
    site.decide()
    assert [site.explanation(name).position for name in ("class", "urgent", "old", "young", "spot")] == [1, 2, 3, 4, 5]


def test_with_an_autoscaler_one_gang_at_a_time_shows_its_pods():
    site = Site(4, can_grow=True).waiting("first", 3, 4).waiting("second", 2, 4).decide()
    allocation = site.grant("first").allocation
    assert (site.started, allocation.awaits_nodes, allocation.fits) == ({"first": {"n0": 1}}, True, False)
    allocation = site.with_node("n1", 4).with_node("n2", 4).decide().grant("first").allocation
    assert (site.started, allocation.nodes, allocation.fits) == ({}, {"a": {"n0": 1, "n1": 1, "n2": 1}}, True)


def test_a_head_that_got_no_node_or_can_preempt_does_not_ask_for_one():
    site = Site(4, can_grow=True).running("r", 4, n0=1).waiting("head", 1, 4, asks_for_nodes_from=START + 1)
    assert (site.waiting("next", 1, 4).decide().started, [*site.reservations]) == ({}, ["head"])
    site = Site(4, can_grow=True).running("r", 4, fields=PREEMPTIBLE, n0=1).waiting("head", 1, 4).decide()
    assert (site.started, site.victims) == ({}, ["r"])


def test_behind_the_head_a_gang_asks_only_for_nodes_that_the_head_has_not_reserved():
    site = Site(4, can_grow=True).running("r", 4, n0=1).waiting("head", 1, 4, asks_for_nodes_from=START + 1)
    site.waiting("same", 1, 4).waiting("other", 1, 4, spec={"nodeSelector": {"pool": "empty"}})
    assert (site.decide().started, [*site.reservations]) == ({"other": {}}, ["head"])


def test_pods_that_the_watch_still_shows_of_a_victim_cause_no_second_preemption():
    site = full_of(PREEMPTIBLE, a=(4, 0)).with_pod("n1", 4, age=9999, owner="b").waiting("b", 1, 4, **PREEMPTIBLE)
    assert (site.waiting("head", 1, 4).decide(rounds=1).started, site.victims) == ({"head": {"n1": 1}}, [])


@pytest.mark.parametrize(
    ("operator", "values", "victims"),
    [
        ("In", ["high"], []),
        ("NotIn", ["low"], []),
        ("Exists", [], []),
        ("In", ["low"], ["low"]),
        ("DoesNotExist", [], ["low"]),
    ],
)
def test_a_gang_whose_class_a_quota_forbids_preempts_nobody(operator, values, victims):
    selector = {"matchExpressions": [{"scopeName": "PriorityClass", "operator": operator, "values": values}]}
    site = Site(2).with_quota({"pods": "0"}, scopeSelector=selector).running("low", 2, n0=1)
    site.waiting("proud", 1, 2, spec={"priorityClassName": "high"}, **HIGH).decide()
    assert (site.victims, site.explanation("proud").stall) == (victims, "" if victims else "QuotaExceeded")


def test_a_class_that_only_the_template_names_shields_no_gang():
    site = Site(2).with_pod("n0", 2, owner="edited", priority=0).with_pod("n0", owner="edited", priority=10)
    site.running("edited", 2, bound=False, fields=HIGH, n0=1).waiting("urgent", 1, 2, **HIGH)
    assert site.decide().victims == ["edited"]


@pytest.mark.parametrize(("has_head", "can_grow", "size"), [(False, False, 4), (True, False, None), (False, True, 6)])
def test_added_tasks_get_only_room_that_no_waiting_gang_is_to_get(has_head, can_grow, size):
    added = {"additions": (Addition("a", role_of(1, 1).shape, (1, 2, 3, 4, 5)),)}
    site = Site(4, can_grow=can_grow).running("grown", 1, fields=added, n0=1)
    assert (site.waiting("head", 1, 4) if has_head else site).decide().grant("grown").may_add == (size and {"a": size})


@pytest.mark.parametrize(("passed_at", "seconds", "victims"), [(9, 59, []), (9, 60, ["long"]), (-1, 60, [])])
def test_a_deadline_that_was_extended_after_a_backfill_does_not_delay_the_gang_that_it_passed(
    passed_at, seconds, victims
):
    site = Site(4).waiting("head", 1, 4)
    site.running("long", 1, fields={"overdraft": Overdraft(passed_at, START + 60, START + 90)}, n0=1).decide()
    assert site.explanation("head").starts_at == (START + 90 if passed_at > 0 else None)
    site.now += seconds
    assert site.decide().victims == victims


def test_a_gang_that_backfills_is_told_the_deadline_that_it_is_held_to():
    site = Site(4).running("first", 1, ends_in=900, n0=1).waiting("head", 1, 4).decide()
    site.waiting("short", 1, 1, run_sec=95, deadline_sec=60).decide(rounds=1)
    assert site.grant("short").allocation.borrows_for_sec == 60
