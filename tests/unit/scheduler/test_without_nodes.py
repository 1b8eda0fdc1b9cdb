"""Whose turn it is among several gangs, for a controller that does not see the nodes."""

from dataclasses import replace

import pytest

from framework_controller.api.status import GangPhase
from framework_controller.api.teams import Sharing
from framework_controller.scheduler import without_nodes
from framework_controller.scheduler.capacity import Capacity
from tests.support.build import role
from tests.support.errors import api_error
from tests.support.gangs import admitted, placing, queued, with_token

NOW = 1000
PLACING, RELEASING, ADMITTED = GangPhase.PLACING, GangPhase.RELEASING, GangPhase.ADMITTED


def gang(name, phase=GangPhase.WAITING, priority=0, **fields):
    """The earlier its name is in the alphabet, the older it is."""
    plain = without_nodes.Contender(
        name, "ns", "default", "ns", priority, (0, name), 1, phase, 900, False, False, False, 0, 0
    )
    return replace(plain, **fields)


@pytest.mark.parametrize(
    ("gangs", "holders"),
    [
        pytest.param([gang("b"), gang("a")], "a", id="the oldest"),
        pytest.param([gang("a"), gang("b", priority=1)], "b", id="priority before age"),
        pytest.param([gang("a"), gang("b", priority=1, team="other")], "a", id="but only within a team"),
        pytest.param([gang("a", ADMITTED), gang("b"), gang("c", team="other")], "c", id="the team that has had least"),
        pytest.param([gang("a", priority=9), gang("b", PLACING)], "b", id="a token is never taken away"),
        pytest.param([gang("a", ADMITTED), gang("b")], "b", id="an admitted gang has passed it on"),
        pytest.param([gang("a"), gang("b", queue="other")], "ab", id="one for each queue"),
        pytest.param([gang("a", RELEASING, since=NOW - 59), gang("b")], "a", id="kept while its pods go"),
        pytest.param([gang("a", RELEASING, since=NOW - 60), gang("b")], "b", id="but not for a stuck pod"),
        pytest.param([gang("a", rest_until=NOW + 1)], "", id="the head rests"),
        pytest.param([gang("a", has_lost=True), gang("b")], "b", id="after a lost round a waiter tries"),
        pytest.param([gang("a", has_lost=True), gang("b", since=901)], "a", id="a newcomer does not"),
        pytest.param([gang("a", stalled_until=NOW + 1), gang("b")], "b", id="a stalled gang goes last"),
        pytest.param([gang("a", stalled_until=NOW), gang("b")], "a", id="until its time is over"),
        pytest.param([gang("a", PLACING, is_over_quota=True), gang("b")], "a", id="a quota holds its namespace"),
        pytest.param(
            [gang("a", PLACING, is_over_quota=True), gang("b"), gang("c", namespace="other")], "ac", id="and no other"
        ),
    ],
)
def test_who_has_the_token(gangs, holders):
    assert (
        "".join(
            sorted(
                name for name, grant in without_nodes.decide(gangs, Capacity(), NOW).grants.items() if grant.has_token
            )
        )
        == holders
    )


@pytest.mark.parametrize(
    ("others", "expected"),
    [
        ([], {"is_head": True, "is_alone": True, "has_senior_elsewhere": False}),
        ([gang("a")], {"is_head": False}),
        ([gang("z", ADMITTED)], {"is_head": True, "is_alone": False, "others_run": True}),
        ([gang("a", PLACING, queue="other")], {"is_head": True, "is_alone": True, "has_senior_elsewhere": True}),
        ([gang("z", PLACING, queue="other", holds_nodes=True)], {"is_alone": False, "has_senior_elsewhere": False}),
    ],
)
def test_what_the_holder_is_told(others, expected):
    grant = without_nodes.decide([gang("m", PLACING), *others], Capacity(), NOW).grants["m"]
    assert {name: getattr(grant, name) for name in expected} == expected


def test_each_waiter_is_told_its_neighbour_unless_that_is_of_another_namespace():
    explanations = without_nodes.decide(
        [gang("c", namespace="other"), gang("b"), gang("a", PLACING)], Capacity(), NOW
    ).explanations
    assert {name: (each.position, each.text) for name, each in explanations.items()} == {
        "b": (1, "waiting behind a"),
        "c": (2, "waiting behind a gang of another namespace"),
    }


def unable_to_create():
    bench = with_token(queued())
    bench.refusals["create", "job-attempt"] = api_error(403, "Forbidden", "denied by policy")
    return bench.settle().settle(after=3)


@pytest.mark.parametrize(
    ("arrange", "contends"),
    [
        (queued, True),
        (placing, True),
        (admitted, True),
        (lambda: queued(suspend=True).settle(), False),
        (lambda: queued(executionType="Create").settle(), False),
        (lambda: queued(role(size=0)).settle(), False),
        (lambda: queued(gang={"provider": "volcano"}).settle(), False),
        (lambda: placing().resize(0).settle(), False),
        (lambda: admitted().exit("a-0", 1).settle(), False),
        (unable_to_create, False),
    ],
)
def test_who_is_in_the_queue(arrange, contends):
    bench = arrange()
    assert (without_nodes.contender(bench.framework, bench.status, Sharing()) is not None) is contends
