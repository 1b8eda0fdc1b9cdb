"""`status.metrics`, from what agents report."""

import pytest

from framework_controller.api.status import Point
from tests.support.build import role
from tests.support.lineup import after
from tests.support.recovery import created, training

METRICS = {"loss": None, "acc": r"top (\S+)"}


def told(*points, **more):
    """Each point is an age, a step and a value."""
    values = [each[2] for each in points]
    return {"last": values[-1], "min": min(values), "max": max(values), "points": points} | more


def stepping(bench, *pods, step, **figures):
    return bench.report(*pods, hasStepped=True, step=step, progressAgeSec=0, figures=figures)


def test_metrics_bring_the_agent_and_it_is_told_the_usable_ones():
    bench = created(metrics=METRICS | {"bad": "no group"})
    del bench.spec["recovery"]
    setup = bench.settle().variables("a-0")["FC_INTERNAL_AGENT"]
    assert '"metrics": {"loss": "", "acc": "top (\\\\S+)"}, "isChief": true' in setup
    assert "the metric bad is not read, since it has a pattern with no group" in bench.status.message


def test_a_later_report_replaces_its_runs_history_and_an_earlier_runs_stays():
    bench = training(metrics=METRICS)
    stepping(bench, "a-0", step=2, loss=told((20, 1, 5), (10, 2, 4)), stray=told((0, 0, 0))).settle()
    stepping(bench.wait(40), "a-0", step=4, loss=told((60, 1, 5), (5, 4, 2))).settle()
    bench.crash("a-1").settle().stop_all().start_all().wait(40)
    stepping(bench, "a-0", step=3, loss=told((1, 3, 3), last="nan")).settle()
    ((name, loss),) = bench.status.metrics.items()
    assert (name, loss.last, loss.min, loss.max, loss.task) == ("loss", "nan", 2, 5, "a-0")
    assert loss.history == (Point(80, 1, 5), Point(135, 4, 2), Point(179, 3, 3))


def test_a_figure_is_the_chiefs_or_else_stays_with_one_task():
    bench = training(role(size=3), metrics=METRICS)
    stepping(bench, "a-0", step=1, loss=told((0, 1, 1)))
    stepping(bench, "a-2", step=1, loss=told((0, 1, 9)), acc=told((0, 1, 0.5))).settle()
    stepping(bench.wait(40), "a-1", step=2, acc=told((0, 2, 0.9))).settle()
    assert {name: each.last for name, each in bench.status.metrics.items()} == {"loss": 1, "acc": 0.5}


def test_the_last_value_comes_from_the_log_if_no_controller_heard_the_agent():
    bench = stepping(training(role(), metrics=METRICS), "a-0", step=1, loss=told((0, 1, 5))).settle()
    bench.logs["job-a-0"] = "loss=5\nloss=0.25 top 1\ndone\n"
    bench.wait(10).restart().exit("a-0", 0).settle().settle(after=60)
    assert {name: (each.last, each.min, each.max) for name, each in bench.status.metrics.items()} == {
        "loss": (0.25, 0.25, 5),
        "acc": (1, 1, 1),
    }


@pytest.mark.parametrize("has_steps", [True, False])
def test_the_figures_of_a_thousand_tasks_cost_no_more_writes_than_progress(has_steps):
    def writes(has_steps, **spec):
        bench, count = training(role(size=1000), **spec), 0
        framework = bench.framework
        for beat in range(1, 13):
            figures = {name: told((0, beat, 1 / beat)) for name in spec.get("metrics", ())}
            fields = {"hasStepped": True, "step": beat, "progressAgeSec": 0} if has_steps else {}
            before = bench.wait(10).report(*bench.pods, figures=figures, **fields).status
            count += bench.plan().status != before
        assert bench.status.metrics or not framework.spec.metrics
        return count

    assert writes(has_steps, metrics=METRICS) <= writes(True) == 3


def test_the_last_value_of_a_stage_is_stored_as_that_ends():
    bench = training(role(), after(role("b"), a="Succeeded"), metrics=METRICS)
    stepping(bench, "a-0", step=1, loss=told((0, 1, 5))).settle().wait(5)
    assert stepping(bench, "a-0", step=2, loss=told((0, 2, 4))).exit("a-0", 0).settle().status.metrics["loss"].last == 4
