import pytest

from framework_controller.controller.notifier import Destination, inert
from framework_controller.reconcile.model.actions import DeleteFramework, Notify
from tests.support.bench import Bench
from tests.support.build import job, policy, role

DESTINATIONS = {
    "team": Destination(url="json://nowhere", namespaces=("ns",)),
    "closed": Destination(url="json://nowhere", namespaces=("other",)),
}


def notifying(to="team", when=None, **spec):
    notify = {"to": to} | ({"when": when} if when else {})
    return run(Bench(job(role(), notify=notify, **spec), destinations=DESTINATIONS).settle())


def run(bench):
    return bench.bind("a-0").run("a-0")


def crash(bench):
    bench.logs["job-a-0"] = 'Traceback (most recent call last):\n  File "t.py", line 1\nValueError: bad\nbye\n'
    return bench.exit("a-0", 1, message="bye").settle()


def sent(bench):
    return [each for each in bench.actions if isinstance(each, Notify)]


def titles(bench):
    return [each.title.removeprefix("ns/job ") for each in sent(bench)]


def test_it_tells_of_the_start_a_failure_with_its_cause_the_recovery_and_the_end():
    bench = run(crash(notifying(retryPolicy=policy(1)).wait(60))).settle(after=5)
    assert titles(bench) == ["has started", "has failed, and is retried"]
    assert sent(bench)[1].body == "ContainerUnrecognizedFailed (1) in a-0 on node0: ValueError: bad"
    crash(bench.settle(after=15)).restart().settle(after=60)
    assert titles(bench)[2:] == ["is at work again", "has failed"]
    assert sent(bench)[-1].body.endswith("ValueError: bad")


@pytest.mark.parametrize(
    ("end", "expected"),
    [
        (lambda bench: bench.exit("a-0", 0), ["has succeeded"]),
        (lambda bench: bench.edit(executionType="Stop"), []),
        (lambda bench: bench.edit(suspend=True), []),
    ],
)
def test_it_tells_only_of_what_is_asked_for_and_before_the_framework_is_deleted(end, expected):
    bench = end(notifying(when=["Succeeded", "Failed"], completedRetainSec=0)).settle()
    assert titles(bench) == expected
    assert not expected or bench.actions.index(sent(bench)[0]) < bench.actions.index(DeleteFramework())


def test_the_end_is_told_once_and_does_not_wait_for_a_pod_that_will_not_go():
    bench = notifying().settle()
    bench.stuck.add("job-a-0")
    crash(bench)
    assert (bench.pods, titles(bench)) == (["a-0"], ["has started", "has failed"])
    assert sent(bench)[-1].body.endswith("ValueError: bad")
    bench.restart().settle(after=60).remove("job-a-0").settle(after=60)
    assert (bench.status.state, len(sent(bench))) == ("Completed", 2)


def test_a_day_of_crashing_sends_a_few_messages_which_count_the_others():
    bench = notifying(retryPolicy=policy(-1))
    for _ in range(288):
        run(crash(bench).settle(after=300))
    assert titles(bench) == ["has started"] + ["has failed, and is retried"] * 10
    assert sent(bench)[-1].body.endswith("It has failed 47 more time(s) since the last message.")


def test_a_message_that_was_on_its_way_is_sent_by_the_next_controller_and_holds_nothing_up():
    bench = notifying(when=["Succeeded"])
    bench.answer_of_destination = None
    assert (bench.exit("a-0", 0).settle().status.state, len(sent(bench.settle(after=60)))) == ("Completed", 1)
    bench.answer_of_destination = "it is dead"
    (last,) = bench.restart().settle().restart().settle().status.notifications.latest
    assert (len(sent(bench)), last.delivery, last.text) == (2, "Failed", "it is dead")


@pytest.mark.parametrize("name", ["closed", "nosuch"])
def test_a_destination_of_another_namespace_is_refused_like_one_that_does_not_exist(name):
    bench = notifying(name)
    assert bench.status.message == f"nobody will be notified: ns has no destination {name}; it has team"
    assert (bench.exit("a-0", 0).settle().outcome.code, sent(bench)) == (0, [])


def test_a_jobs_words_become_no_mention_link_or_tag():
    words = "<!channel> @everyone <a href=x> [click](https://evil.example) &lt; ```"
    made = inert(f"\x1b[31m{words}\x00")
    assert made.replace("\u200b", "") == words
    assert not any(each in made for each in ("<!", "@e", "<a", "](", "://", "&l", "``"))
