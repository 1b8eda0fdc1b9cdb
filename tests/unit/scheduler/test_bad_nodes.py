"""Spares, and room for tasks that are to leave their node."""

from dataclasses import replace

from framework_controller.api.grant import SPARE
from framework_controller.scheduler.gang import Span
from tests.support.queue import Site, role_of

ONE_NODE = role_of(1, 8)._replace(name=SPARE)


def with_spare(site):
    """It runs on n0 and n1, and n2 is its spare."""
    site.running("job", 8, fields={"spare": ONE_NODE}, n0=1, n1=1)
    site.gangs["job"] = replace(site.gangs["job"], nodes={"a": {"n0": 1, "n1": 1}, SPARE: {"n2": 1}})
    return site


def sick(site, name, node):
    site.gangs[name] = replace(site.gangs[name], leaving={"a": {node: 1}})
    return site.with_node(node)


def test_a_gang_waits_for_its_spare_which_no_other_then_gets():
    site = Site(8, 8, 8).running("old", 8, n2=1)
    site.waiting("job", 0, 0, roles=(role_of(2, 8), ONE_NODE), spare=ONE_NODE).waiting("next", 1, 8)
    assert site.decide().started == {}
    assert list(site.end("old").decide(rounds=1).started) == ["job"]


def test_a_spare_is_lent_only_to_a_preemptible_gang_which_gives_way_when_it_is_needed():
    site = with_spare(Site(8, 8, 8)).waiting("rival", 1, 8).waiting("spot", 1, 8, is_preemptible=True).decide()
    assert (site.started, site.victims) == ({"spot": {"n2": 1}}, [])
    sick(site.running("spot", 8, fields={"is_preemptible": True}, n2=1), "job", "n0").decide(rounds=1)
    assert (site.victims, site.grant("job").allocation.may_move) == (["spot"], set())
    allocation = site.end("spot").decide().grant("job").allocation
    assert (allocation.may_move, allocation.nodes, site.started) == ({"n0"}, {"a": {"n1": 1, "n2": 1}}, {})


def test_another_gangs_pod_does_not_take_a_spare_and_a_used_one_is_refilled():
    site = sick(with_spare(Site(8, 8, 8, 8)).running("other", 8, n3=1), "other", "n3").decide()
    assert site.grant("other").allocation.may_move == set()
    sick(site.end("other"), "job", "n0").with_node("n3", 8).waiting("rival", 1, 8).decide()
    assert (site.grant("job").allocation.nodes, site.started) == ({"a": {"n1": 1, "n2": 1}, SPARE: {"n3": 1}}, {})


def test_one_free_node_moves_one_job_and_no_gang_that_waits_takes_it_meanwhile():
    site = Site(8, 8, 8).running("old", 8, n0=1).running("young", 8, n1=1).waiting("rival", 1, 8)
    sick(sick(site, "old", "n0"), "young", "n1").decide()
    assert ([site.grant(each).allocation.may_move for each in ("old", "young")], site.started) == ([{"n0"}, set()], {})


def test_an_elastic_gang_without_room_shrinks_as_it_moves():
    span = Span("a", ONE_NODE.shape, least=1, most=2, size=2, seats=("n0", "n1"))
    site = sick(Site(8, 8).running("job", 8, fields={"spans": (span,)}, n0=1, n1=1), "job", "n0").decide()
    assert (site.grant("job").allocation.sizes, site.grant("job").allocation.may_move) == ({"a": 1}, {"n0"})


def test_a_job_outside_the_queue_is_no_victim_while_it_looks_for_room():
    guest = {"is_guest": True, "victim_class": 2**31}
    site = Site(8).running("guest", 8, bound=False, fields=guest, n0=1).with_pod("n0", 8, owner="guest", priority=0)
    assert site.waiting("urgent", 1, 8, lowest_class=9).decide().nominations == {}


def test_a_device_that_only_closed_nodes_have_still_counts_for_a_pod_of_another_scheduler():
    index = Site(8).capacity.index
    assert index.set("n0", index.nodes["n0"], is_usable=False)
    assert (index.nodes, index.offers["nvidia.com/gpu"]) == ({}, 1)


def test_a_suspected_node_is_used_last():
    site = Site(8, 8)
    site.capacity.index.set("n0", site.capacity.index.nodes["n0"]._replace(is_suspected=True))
    assert site.waiting("first", 1, 8).waiting("second", 1, 8).decide().started == {
        "first": {"n1": 1},
        "second": {"n0": 1},
    }
