"""Gangs in racks. A node's name is its rack's letter and a number, and has one GPU."""

import math
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from framework_controller.api import network
from framework_controller.api.grant import SPARE
from framework_controller.api.network import RACK
from framework_controller.scheduler.gang import Role, Span, nodes_of
from tests.support.queue import Site, role_of

ZONE = "topology.kubernetes.io/zone"


def racks(zones=None, **sizes):
    site = Site()
    for rack, size in sizes.items():
        for number in range(size):
            site.with_node(f"{rack}{number}", 1, {RACK: rack, ZONE: (zones or {}).get(rack, "z")})
    return site


def in_one_rack(pods, **more):
    return {"roles": (role_of(pods, 1, within=RACK),), **more}


def racks_of(nodes):
    return dict(Counter(name[0] for name in nodes))


@pytest.mark.parametrize(
    ("pods", "expected"),
    [(1, {"c": 1}), (3, {"b": 3}), (5, {"a": 5}), (8, {"a": 6, "c": 2}), (9, {"a": 6, "b": 3})],
)
def test_a_gang_takes_the_fewest_racks_and_among_those_the_fullest(pods, expected):
    assert racks_of(racks(a=6, b=4, c=2).waiting("job", pods, 1).decide().started["job"]) == expected


def test_one_zone_counts_for_more_than_fewer_racks():
    site = racks({"a": "east", "b": "west", "c": "west", "d": "west"}, a=4, b=2, c=2, d=2).waiting("job", 6, 1).decide()
    assert racks_of(site.started["job"]) == {"b": 2, "c": 2, "d": 2}


def test_a_master_and_its_workers_share_a_rack_and_a_lone_pod_still_fills_a_node():
    site = racks(a=4, b=1, c=3).waiting("job", 0, 0, roles=[role_of(1, 1, "master"), role_of(3, 1)]).decide()
    assert racks_of(nodes_of(site.gangs["job"].nodes)) == {"a": 4}
    site = racks(b=2).with_node("a0", 2, {RACK: "a"}).with_node("b9", 8, {RACK: "b", ZONE: "z"}).with_pod("b0", 1)
    assert site.waiting("job", 1, 1).decide().started["job"] == {"b1": 1}


def test_a_preferred_affinity_and_a_node_where_it_failed_count_for_more_than_the_rack():
    site = racks(a=2, b=1).waiting("job", 2, 1, avoided=frozenset(["a0"])).decide()
    assert site.started["job"] == {"a1": 1, "b0": 1}


def test_nodes_without_a_label_or_with_another_zone_are_in_domains_of_their_own():
    site = racks(a=3).with_node("x0", 1, {ZONE: "z"}).with_node("x1", 1, {ZONE: "z"}).with_node("y0", 1, {RACK: "a"})
    site.with_node("y1", 1, {RACK: "a", ZONE: "other"})
    assert racks_of(site.waiting("pair", 2, 1).decide().started["pair"]) == {"a": 2}
    assert site.waiting("four", 0, 0, **in_one_rack(4)).decide().explanation("four").stall == "GangDoesNotFit"


def test_an_nvlink_domain_may_span_switches():
    labels = [{"fabric.topograph.run/tier-0": leaf, "nvidia.com/gpu.clique": "one"} for leaf in "ab"]
    assert network.spread(map(network.place_of, labels)) == {
        "fabric.topograph.run/tier-0": 2,
        "nvidia.com/gpu.clique": 1,
    }


@pytest.mark.parametrize(
    ("role", "text"),
    [
        (role_of(5, 1, within=RACK), f"no domain of {RACK} can hold the 5 pods that its topology requires in one"),
        (role_of(2, 1, within="example.com/rakc"), "no node that is ready has the label example.com/rakc"),
    ],
)
def test_a_required_domain_that_can_never_fit_says_so_and_blocks_nobody(role, text):
    site = racks(a=4, b=4).waiting("never", 0, 0, roles=[role]).waiting("next", 8, 1).decide()
    assert (site.explanation("never").text[: len(text)], site.explanation("never").stall) == (text, "GangDoesNotFit")
    assert ([*site.started], site.reservations) == (["next"], {})


def test_the_head_reserves_the_rack_that_is_nearest_to_free_and_a_launcher_may_be_elsewhere():
    site = racks(a=3, b=3).with_node("cpu", 0).running("x", 1, a0=1, a1=1).running("y", 1, b0=1)
    site.waiting("job", 0, 0, roles=[role_of(3, 1, within=RACK), role_of(1, 0, "launcher", nodeName="cpu")]).decide()
    assert (site.started, racks_of(site.reservations["job"])) == ({}, {"b": 3})
    assert site.explanation("job").text == f"needs 3 GPUs, 3 free, but no domain of {RACK} has room for all of it"
    assert racks_of(site.end("y").decide().started["job"]) == {"b": 3}


def test_it_preempts_only_in_a_rack_that_it_can_clear():
    site = racks(a=2, b=2).running("firm", 1, a0=1)
    for name, place in (("near", "a1"), ("first", "b0"), ("second", "b1")):
        site.running(name, 1, fields={"is_preemptible": True}, **{place: 1})
    assert site.waiting("job", 0, 0, **in_one_rack(2)).decide().victims == ["first", "second"]


@pytest.mark.parametrize(
    ("within", "free_in_rack", "expected"), [(RACK, 1, "b"), (RACK, 0, ""), ("", 1, "b"), ("", 0, "a")]
)
def test_a_lost_pod_is_replaced_in_its_rack_and_elsewhere_only_if_that_is_allowed(within, free_in_rack, expected):
    site = racks(a=1, b=2 + free_in_rack).running("job", 1, b0=1, fields={"roles": (role_of(2, 1, within=within),)})
    site.with_pod("b1", 1).decide()
    assert "".join(name[0] for name in site.grant("job").allocation.nodes["a"] if name != "b0") == expected


def test_growth_and_a_spare_keep_to_the_rack():
    shape = role_of(1, 1, within=RACK).shape
    site = (
        racks(a=3, b=5).waiting("elastic", 0, 0, **in_one_rack(2, spans=(Span("a", shape, 2, 8, 2),))).decide(rounds=1)
    )
    assert (racks_of(site.started["elastic"]), site.grant("elastic").allocation.sizes) == ({"a": 3}, {"a": 3})
    fields = in_one_rack(1, spare=Role(SPARE, shape, 1))
    site = racks(a=1, b=3).running("job", 1, b0=1, fields=fields).decide()
    assert racks_of(site.grant("job").allocation.nodes[SPARE]) == {"b": 1}


def scattered(racks_in_all):
    """One node is free in each of two racks of four."""
    site = racks(**{chr(ord("A") + number): 4 for number in range(racks_in_all)})
    site.capacity.topology_patience_sec = 600
    site.running("rest", 1, **{name: 1 for name in site.capacity.index.nodes if name not in ("A0", "A1", "B0")})
    return site.running("brief", 1, A1=1).waiting("job", 2, 1)


def test_in_a_large_cluster_a_gang_waits_a_while_for_a_closer_place():
    site = scattered(25).decide()
    assert (site.started, site.decision.valid_until) == ({}, site.now + 600)
    assert (
        site.explanation("job").text
        == "needs 2 GPUs, which are free but far apart, so it waits a little for closer ones"
    )
    assert racks_of(site.end("brief").decide().started["job"]) == {"A": 2}

    site = scattered(25).decide()
    site.now += 600
    assert racks_of(site.decide().started["job"]) == {"A": 1, "B": 1}
    assert racks_of(scattered(24).decide().started["job"]) == {"A": 1, "B": 1}


@given(st.lists(st.integers(1, 5), min_size=1, max_size=6), st.integers(1, 12), st.booleans())
def test_no_placement_has_fewer_racks_and_a_gang_that_fits_always_starts(sizes, pods, is_required):
    site = racks(**dict(zip("abcdef", sizes, strict=False)))
    site.waiting("job", 0, 0, roles=[role_of(pods, 1, within=RACK * is_required)]).decide()
    largest = sorted(sizes, reverse=True)
    fewest = next((count for count in range(1, 7) if sum(largest[:count]) >= pods), math.inf)
    assert len(racks_of(site.started.get("job", ()))) == (fewest if fewest <= (1 if is_required else 6) else 0)
