"""What keeps the end of a large job from holding up the others, and changes nothing else."""

from types import SimpleNamespace

import pytest

from framework_controller import times
from framework_controller.controller import executor
from framework_controller.reconcile.model import endings
from framework_controller.reconcile.provide import SMALLEST_BATCH
from tests.support.bench import Bench
from tests.support.build import job, role

LOST_PEER = "RuntimeError: Connection closed by peer [10.0.0.1]:1234"


def read_ahead(bench):
    inputs = bench.inputs
    unread = endings.unread(inputs.children.pods)
    for cached in unread:
        cached.ending = endings.of(cached, inputs.settings.classifier)
    return unread


def test_the_plan_is_the_same_and_each_end_is_read_once():
    bench = Bench(job(role(size=4))).settle().run("a-0", "a-1", "a-2", "a-3").settle()
    bench.exit("a-0", 1, message=LOST_PEER).exit("a-1", 1, message="ValueError: mine").exit("a-2", 0)
    unaided = bench.plan()
    assert [each.name for each in read_ahead(bench)] == ["job-a-0", "job-a-1", "job-a-2"]
    assert (bench.plan().status, read_ahead(bench)) == (unaided.status, [])


def test_late_news_of_an_eviction_is_not_hidden_by_what_was_read():
    bench = Bench(job(role())).settle().run("a-0").settle().exit("a-0", 137)
    (cached,) = read_ahead(bench)
    cached.eviction = "The node was low on resource: memory."
    aided = bench.plan().status
    first, cached.ending = cached.ending, None
    assert aided == bench.plan().status
    assert endings.of(cached, bench.inputs.settings.classifier).outcome != first.outcome


@pytest.mark.parametrize(("size", "delay"), [(3, 0), (SMALLEST_BATCH + 1, times.BUSY_WRITE_DELAY_SEC)])
def test_only_a_large_attempt_that_has_ended_is_slow_to_store_that_one_more_pod_has_gone(size, delay):
    bench = Bench(job(role(size=size))).settle()
    bench.stuck = {"job-a-1", "job-a-2"}
    bench.bind(*bench.pods).exit("a-0", 1).settle().remove("job-a-1")
    assert executor._write_time(SimpleNamespace(next_write_at=0), bench.status, bench.plan()) == delay
