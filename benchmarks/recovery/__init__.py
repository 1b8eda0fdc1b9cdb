"""The benchmarks of `spec.recovery`. Each case takes the number of repeats, and runs its subjects in turns."""

import subprocess
from collections.abc import Callable
from functools import partial

from benchmarks.recovery import agent, blame, crowd, failover, hangs, nodes, restarting, saving, updating
from benchmarks.rig import Program, Results

Case = Callable[[int], Results]

_OF_PROGRAMS_IN_TURNS = {"recovery-crash": restarting.crash, "recovery-ddp": restarting.ddp}
_OF_ANY_PROGRAM: dict[str, Callable[[Program, int], Results]] = {
    "recovery-crowd": partial(crowd.measure, 1000),
    "recovery-throng": partial(crowd.measure, 10_000),
    "recovery-agent": agent.measure,
    "recovery-failover": failover.measure,
    "nodes": nodes.measure,
}
_OF_OURS: dict[str, Case] = {
    "recovery-blame": blame.measure,
    "nodes-away": nodes.while_away,
    "save-ddp": partial(saving.stops, "ddp"),
    "save-trainer": partial(saving.stops, "trainer"),
    "save-jit": partial(saving.stops, "jit"),
    "goodput": saving.goodput,
    "update": updating.measure,
    "auto-hang": hangs.measure,
}


def cases(programs: list[Program]) -> dict[str, Case]:
    return {
        **{name: partial(_in_turns, each, programs) for name, each in _OF_PROGRAMS_IN_TURNS.items()},
        **{name: partial(one_after_another, each, programs) for name, each in _OF_ANY_PROGRAM.items()},
        **_OF_OURS,
    }


def _in_turns(measure: Callable[[list[Program], int], Results], programs: list[Program], repeats: int) -> Results:
    return measure(list(filter(_has_agents, programs)), repeats)


def one_after_another(measure: Callable[[Program, int], Results], programs: list[Program], repeats: int) -> Results:
    return {
        f"{program.label} {subject}": figures
        for program in filter(_has_agents, programs)
        for subject, figures in measure(program, repeats).items()
    }


def _has_agents(program: Program) -> bool:
    return b"--agent-address" in subprocess.run([*program.command, "--help"], capture_output=True, check=False).stdout
