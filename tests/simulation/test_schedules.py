import dataclasses

import pytest

from framework_controller.controller import executor
from framework_controller.reconcile.model.steady import SteadyTasks
from framework_controller.reconcile.pipeline import reconcile, run_stages
from tests.simulation.schedule import ALWAYS_RUN, complaints

BATCH = 50


def reconcile_also_the_slow_way(inputs):
    plan = reconcile(inputs)
    assert plan == run_stages(dataclasses.replace(inputs, steady=SteadyTasks()))
    return plan


@pytest.mark.parametrize("first", ALWAYS_RUN[::BATCH])
def test_invariants_hold_and_all_comes_to_rest(monkeypatch, first):
    """`python -m tests.simulation --seed N` shows a schedule that fails."""
    if first % 250 == 0:
        monkeypatch.setattr(executor, "reconcile", reconcile_also_the_slow_way)
    assert {seed: found for seed in range(first, first + BATCH) if (found := complaints(seed))} == {}
