"""That passing over steady tasks changes no plan is checked by the bench itself, at every reconcile of every test."""

import pytest

from framework_controller.api.nodes import NodeHealth
from tests.support.bench import Bench, ended
from tests.support.build import job, role


@pytest.fixture
def bench():
    """Of its tasks, the first is completed, the last is pending, and the others run."""
    bench = Bench(job(role(size=6))).settle().bind(*(f"a-{index}" for index in range(5)))
    return bench.run(*(f"a-{index}" for index in range(5))).exit("a-0", 0).settle()


def unsteady(bench):
    bench.steady.renew(bench.framework, bench.cache.pods, bench.nodes)
    return [task.index for task in bench.steady.all_unsteady(bench.status.attempt_status)]


def test_only_the_task_whose_pod_has_news_is_looked_at(bench):
    assert unsteady(bench) == []
    assert unsteady(bench.show("job-a-5", phase="Running").exit("a-2", 0)) == [2, 5]
    assert unsteady(bench.settle()) == []


def test_a_task_is_not_steady_once_a_container_has_crashed_or_its_node_is_lost(bench):
    assert unsteady(bench.show("job-a-1", containerStatuses=[ended(1, bench.now)]).settle()) == [1]
    bench.nodes["node0"] = NodeHealth(True, "has stopped answering")
    assert unsteady(bench) == [1, 2, 3, 4]


def test_a_value_is_worked_out_again_only_for_a_pod_that_has_changed(bench):
    def asked():
        indexes = []
        unsteady(bench)
        bench.steady.of_each(bench.status.attempt_status.roles[0], "test", lambda task: indexes.append(task.index))
        return sorted(indexes)

    assert (asked(), asked()) == ([0, 1, 2, 3, 4, 5], [])
    bench.show("job-a-3", conditions=[{"type": "Ready", "status": "True"}])
    bench.cache.pods.find("job-a-5", bench.children["job-a-5"]["metadata"]["uid"]).warning = "no volume"
    assert (asked(), asked()) == ([3, 5], [])
