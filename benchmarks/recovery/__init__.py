"""The benchmarks of `spec.recovery`. Each case takes the number of repeats, and runs its subjects in turns."""

from functools import partial

from benchmarks.recovery import agent, blame, crowd, failover, hangs, restarting, saving, updating

CASES = {
    "recovery-crash": restarting.crash,
    "recovery-ddp": restarting.ddp,
    "recovery-crowd": partial(crowd.measure, 1000),
    "recovery-throng": partial(crowd.measure, 10_000),
    "recovery-agent": agent.measure,
    "recovery-blame": blame.measure,
    "recovery-failover": failover.measure,
    "save-ddp": partial(saving.stops, "ddp"),
    "save-trainer": partial(saving.stops, "trainer"),
    "save-jit": partial(saving.stops, "jit"),
    "goodput": saving.goodput,
    "update": updating.measure,
    "auto-hang": hangs.measure,
}
