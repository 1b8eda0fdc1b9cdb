"""That passing over steady tasks changes no plan is checked by the bench itself, at every reconcile of every test."""

from functools import partial

import pytest

from framework_controller.api.nodes import NodeHealth
from framework_controller.reconcile.model.steady import SteadyTasks
from framework_controller.reconcile.pipeline import FACTS
from tests.support.bench import Bench, ended
from tests.support.build import job, role


@pytest.fixture
def bench():
    """Of its tasks, the first is completed, the last is pending, and the others run."""
    bench = Bench(job(role(size=6))).settle().bind(*(f"a-{index}" for index in range(5)))
    return bench.run(*(f"a-{index}" for index in range(5))).exit("a-0", 0).settle()


def renewed(bench):
    facts = {fact: partial(fact, bench.inputs) for fact in FACTS}
    return bench.steady.renewed(bench.framework, bench.cache.pods, bench.nodes, facts)


def unsteady(bench):
    return [task.index for task in renewed(bench).all_unsteady(bench.status.attempt_status)]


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
        nonlocal steady
        indexes = []

        def note(task):
            indexes.append(task.index)

        steady = steady.renewed(bench.framework, bench.cache.pods, bench.nodes, {"test": lambda _, task: note(task)})
        steady.of_each(bench.status.attempt_status.roles[0], "test", note)
        return sorted(indexes)

    steady = SteadyTasks()
    assert (asked(), asked()) == ([0, 1, 2, 3, 4, 5], [])
    bench.show("job-a-3", conditions=[{"type": "Ready", "status": "True"}])
    bench.cache.pods.find("job-a-5", bench.children["job-a-5"]["metadata"]["uid"]).warning = "no volume"
    assert (asked(), asked()) == ([3, 5], [])
