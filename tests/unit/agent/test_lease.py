"""A holder and its witnesses, on a clock of the test's own."""

import pytest

from framework_controller.agent.lease import Holder, Witness


def terms(*witnesses, **more):
    return {"witnesses": {each: (each, 1) for each in witnesses}, "wards": ["a"], "withheld": {}} | more


class Group:
    def __init__(self, *names):
        self.now, self.holder, self.witnesses = 0, Holder("a"), {each: Witness(each) for each in "bcde"}
        self.holder.take_terms(terms(*names), 0)

    def ping(self, reached, seconds=2, answered=None):
        for _ in range(seconds):
            self.now += 1
            for _, ping in (each for each in self.holder.pings(self.now) if each[1]["to"] in reached):
                answers = self.witnesses[ping["to"]].answer(ping, "a", self.now)
                self.deliver(answers if answered is None or ping["to"] in answered else [])
        return self

    def deliver(self, letters):
        for _, answer in letters:
            self.holder.take_answer(answer, self.now)

    @property
    def holds(self):
        return self.holder.holds(self.now)

    def testimony(self, witness):
        return self.witnesses[witness].testimonies(self.now).get("a")


@pytest.mark.parametrize(
    ("group", "reached", "holds"), [("b", "b", 1), ("b", "", 0), ("bc", "c", 1), ("bcd", "d", 0), ("bcde", "de", 1)]
)
def test_it_runs_on_while_it_and_those_that_answer_are_most_of_the_group(group, reached, holds):
    assert Group(*group).ping(group).ping(reached, 10).holds == holds


def test_the_controller_alone_renews_it_from_when_the_report_was_sent():
    group = Group("b").ping("b").ping("", 9)
    group.holder.take_terms(terms("b", renews=5), group.now)
    assert (group.ping("", 3).holds, group.ping("", 1).holds) == (True, False)


def test_where_no_answer_gets_through_nothing_is_pledged_frozen_or_testified():
    group = Group("b").ping("b", 30, answered="").ping("", 30)
    assert (group.holds, group.testimony("b")) == (True, None)


def test_a_witness_says_that_it_has_expired_only_after_the_margin_and_never_answers_it_again():
    group = Group("b").ping("b").ping("", 4)
    assert group.testimony("b") == {"pledge": ["b"], "expiredFor": None}
    group.witnesses["b"].take_terms(terms(wards=[], withheld={"a": 77}), group.now)
    assert (group.ping("b", 8).testimony("b")["expiredFor"], group.holds) == (None, False)
    assert group.ping("b", 1).testimony("b")["expiredFor"] == 77
    group.witnesses["b"].take_terms(terms(wards=[]), group.now)
    assert (group.ping("b").holds, group.witnesses["b"].leave(group.now)) == (False, [])


def test_one_whose_lease_is_given_back_is_answered_again():
    group = Group("b").ping("b")
    group.witnesses["b"].take_terms(terms(wards=[], withheld={"a": 77}), group.now)
    assert not group.ping("b", 20).holds
    group.witnesses["b"].take_terms(terms(), group.now)
    assert group.ping("b").holds


def test_a_witness_that_leaves_releases_it_and_testifies_no_more():
    group = Group("b").ping("b")
    group.deliver(group.witnesses["b"].leave(group.now))
    assert (group.ping("", 999).holds, group.testimony("b")) == (True, None)


def test_an_old_pledge_binds_until_its_witnesses_know_that_it_is_withdrawn_or_have_gone():
    for is_gone in (False, True):
        group = Group("b").ping("b")
        group.holder.take_terms(terms("c"), group.now)
        assert not group.ping("c", 10).holds
        group.holder.take_terms(terms("c", gone=["b"] * is_gone), group.now)
        group.ping("c" if is_gone else "bc")
        assert (group.ping("c", 20).holds, list(group.holder.pledged)) == (True, ["c"])
        assert is_gone or group.testimony("b") is None
