"""The sizes that the queue gives to elastic gangs."""

from dataclasses import replace

import pytest

from framework_controller.scheduler.gang import GangState, Span
from tests.support.bench import START
from tests.support.queue import Site, role_of

SHAPE = role_of(1, 1).shape


def asking(site, least=2, most=6, **fields):
    return site.waiting("e", least, 1, spans=(Span("a", SHAPE, least, most, least),), **fields)


def at_work(site, *seats, size=None, least=2, **fields):
    """`seats` has the node of each task's pod, by index."""
    size = size or len(seats)
    site.running("e", 1, fields=fields, **{node: seats.count(node) for node in seats if node})
    span = Span("a", SHAPE, least, 6, size, seats[:size])
    site.gangs["e"] = replace(
        site.gangs["e"], roles=(role_of(size, 1),), spans=(span,), may_resize=fields.get("may_resize", True)
    )
    return site


def size_of(site, rounds=1):
    grant = site.decide(rounds).grant("e")
    return grant.allocation.sizes and grant.allocation.sizes["a"]


@pytest.mark.parametrize(
    ("site", "size"),
    [
        pytest.param(lambda: asking(Site(1)), None, id="its least does not fit"),
        pytest.param(lambda: asking(Site(2, 1)), 3, id="it takes what there is"),
        pytest.param(lambda: asking(Site(4, 4)), 6, id="and no more than its most"),
        pytest.param(lambda: asking(Site(4, 1)).waiting("younger", 2, 1), 3, id="after all that wait"),
        pytest.param(lambda: asking(Site(8).with_quota({"requests.nvidia.com/gpu": 3})), 3, id="within its quota"),
        pytest.param(lambda: asking(Site(8), grows_from=float("inf")), 2, id="tries have failed"),
        pytest.param(lambda: at_work(Site(2, 1), "n0", "n0"), 3, id="it grows"),
        pytest.param(lambda: at_work(Site(2), "n0", "n0"), None, id="there is no room"),
        pytest.param(lambda: at_work(Site(4), "n0", "n0", grows_from=START + 5), None, id="it is too soon"),
        pytest.param(lambda: at_work(Site(4), "n0", "n0").waiting("head", 4, 1), None, id="the room is reserved"),
        pytest.param(lambda: at_work(Site(2), "n0", "", "n0"), 2, id="it has lost a node"),
        pytest.param(lambda: at_work(Site(2, 1), "n0", "", "n0"), None, id="there is another"),
        pytest.param(lambda: at_work(Site(2), "n0", "", "n0", least=3), None, id="it cannot do without"),
    ],
)
def test_the_size(site, size):
    assert size_of(site()) == size


def test_the_decision_ends_when_it_may_grow():
    assert at_work(Site(4), "n0", "n0", grows_from=START + 5).decide(1).decision.valid_until == START + 5


@pytest.mark.parametrize(
    ("head", "size", "victims"),
    [
        ({"pods": 1, "gpus": 1, "lowest_class": 9}, 3, []),
        ({"pods": 1, "gpus": 2, "lowest_class": 9}, 2, []),
        ({"pods": 3, "gpus": 1, "lowest_class": 9}, None, ["e"]),
        ({"pods": 1, "gpus": 1}, None, []),
    ],
)
def test_it_gives_way_with_as_few_tasks_as_will_do_and_only_to_a_gang_that_may_preempt_it(head, size, victims):
    site = at_work(Site(2, 2), "n0", "n0", "n1", "n1").waiting("head", **head)
    assert (size_of(site, rounds=9), site.victims) == (size, victims)


def test_shrinking_one_gang_goes_before_evicting_another():
    site = at_work(Site(3, 1), "n0", "n0", "n0").running("small", 1, n1=1).waiting("head", 1, 1, lowest_class=9)
    assert (size_of(site, rounds=9), site.victims) == (2, [])


def test_while_the_pods_that_it_has_given_up_are_going_nobody_else_gives_way():
    site = at_work(Site(2, 2), "n0", "n0", "n1", "n1", size=3).waiting("head", 1, 1, lowest_class=9)
    assert (size_of(site, rounds=9), site.victims, site.reservations) == (None, [], {"head": {"n1": 1}})


def test_the_room_of_a_role_that_runs_on_is_not_given_to_the_next_stage():
    site = Site(2).with_pod("n0", 1, owner="later").waiting("later", 2, 1, keeps_pods=True).decide()
    assert site.gangs["later"].state is GangState.WAITING


def test_one_that_cannot_shrink_gives_way_whole():
    site = at_work(Site(2, 2), "n0", "n0", "n1", "n1", may_resize=False).waiting("head", 1, 1, lowest_class=9)
    assert (size_of(site, rounds=9), site.victims) == (None, ["e"])
