"""A reconcile is a pure function: it changes nothing that it is given, and keeps nothing for the next."""

import dataclasses
import pickle
import sys

import pytest

from framework_controller.reconcile.pipeline import reconcile, run_stages
from tests.support import kueue
from tests.support.bench import Bench
from tests.support.build import job, policy, role, with_gpu
from tests.support.gangs import admitted, allocated, half_placed, queued, with_token
from tests.support.lineup import elastic, offer, ordered, start
from tests.support.recovery import dumping, stopping, training

SITUATIONS = {
    "new, with a Service": lambda: Bench(job(discovery={"dns": True})),
    "a task's retry and a rescale": lambda: Bench(job(role(size=3, retry=policy(1)))).settle().exit("a-0", 1).resize(2),
    "a gang is steered": lambda: with_token(queued(with_gpu(role(size=2))), allocated()),
    "a gang yields": lambda: half_placed().wait(999),
    "a gang is retried": lambda: admitted(retryPolicy=policy(fancy=True)).exit("a-0", 201),
    "a PodGroup": lambda: queued(gang={"provider": "volcano"}),
    "a Workload": lambda: queued(gang={"provider": "kueue"}),
    "Kueue admits": lambda: kueue.admit(kueue.waiting()),
    "a crash": lambda: training().crash("a-0"),
    "a restart": lambda: stopping().report("a-0", "a-1", phase="Stopped"),
    "a hang": lambda: dumping().wait(99),
    "a resize": lambda: offer(elastic(), 3),
    "the next stage": lambda: start(ordered()).exit("a-0", 0),
}


def everything_in(inputs):
    """But the settings, whose compiled patterns cannot be copied, and the Framework's raw JSON, which is bytes."""
    framework = inputs.framework
    parts = {each.name: getattr(inputs, each.name) for each in dataclasses.fields(inputs) if each.name != "settings"}
    parts["framework"] = framework.metadata, framework.spec, framework.whole_spec, framework.status
    return pickle.dumps(parts)


@pytest.mark.parametrize("situation", SITUATIONS)
def test_a_reconcile_changes_none_of_its_inputs_and_repeats_itself(situation):
    bench = SITUATIONS[situation]()
    for _ in range(8):
        inputs = dataclasses.replace(bench.inputs, steady=bench.steady)
        before = everything_in(inputs)
        plan = reconcile(inputs)
        assert (reconcile(inputs), everything_in(inputs)) == (plan, before)

        renewed = dataclasses.replace(inputs, steady=plan.steady)  # which the stages themselves are given
        before = everything_in(renewed)
        assert (run_stages(renewed), everything_in(renewed)) == (plan, before)
        for action in bench.plan().actions:
            bench.perform(action)


def calls_for_one_event(size):
    """Of Python functions. What grows with the size of a job must run in C."""
    bench = Bench(job(role(size=size))).settle()
    bench.bind(*bench.pods).run(*bench.pods).show("job-a-1", podIP="10.9.9.9")
    inputs, calls = dataclasses.replace(bench.inputs, steady=bench.steady), []
    sys.setprofile(lambda _frame, event, _argument: calls.append(event))
    try:
        plan = reconcile(inputs)
    finally:
        sys.setprofile(None)
    assert plan.status.attempt_status.tasks[1].attempt_status.pod_ip == "10.9.9.9"
    return calls.count("call")


def test_one_pods_event_takes_no_more_calls_in_a_larger_job():
    assert calls_for_one_event(200) <= calls_for_one_event(10)
