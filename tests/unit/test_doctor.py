"""When `doctor` gives up on its trial job."""

import json

from framework_controller.client import Job
from framework_controller.doctor import trials
from tests.support.bench import Bench, timestamp
from tests.support.build import job, role


def verdict(bench):
    return bench.stall, trials.cannot_go_on(Job(json.loads(bench.framework.document(bench.status))))


def launched():
    return Bench(job(role())).settle()


def test_it_gives_up_at_once_on_a_pod_that_no_node_suits():
    assert verdict(launched().find_no_node("a-0").settle(after=60)) == ("Unschedulable", True)


def test_it_waits_for_a_slow_scheduler():
    bench = launched()
    bench.change("job-a-0", {"metadata": {"creationTimestamp": timestamp(bench.now)}})
    assert verdict(bench.settle(after=60)) == ("SchedulerSilent", False)


def test_it_waits_for_a_slow_kubelet():
    bench = launched().bind("a-0").run("a-0").settle()
    bench.stuck.add("job-a-0")
    assert verdict(bench.begin_deletion("job-a-0", grace=1).settle(after=10)) == ("PodStuckTerminating", False)
