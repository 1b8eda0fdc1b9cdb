"""The tables of allowed moves."""

from datetime import UTC, datetime
from itertools import permutations

import pytest
from msgspec.structs import replace

from framework_controller.api.status import GangPhase, State
from framework_controller.reconcile.admission.phases import PHASES
from framework_controller.reconcile.advance.transitions import LIFECYCLE, move
from framework_controller.reconcile.model.machine import IllegalTransition
from framework_controller.reconcile.restart import phases
from framework_controller.reconcile.restart.phases import COMMANDS, RUN_PHASES, RunPhase
from tests.support.bench import Bench
from tests.support.build import job
from tests.support.recovery import dumping, replacing, stopping, training

LATER = datetime(2030, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize("of_task", [False, True])
def test_a_move_is_made_if_it_is_in_the_table_and_raises_if_not(of_task):
    bench = Bench(job()).settle()
    for old, new in permutations(State, 2):
        holder = replace(bench.tasks()[0] if of_task else bench.status, state=old)
        if new in LIFECYCLE.moves[old]:
            moved = move(holder, new, LATER)
            assert (moved.state, moved.transition_time) == (new, LATER)
        else:
            with pytest.raises(IllegalTransition, match=f"{old} cannot be followed by {new}"):
                move(holder, new, LATER)


@pytest.mark.parametrize(
    ("machine", "old", "new"),
    [
        (LIFECYCLE, State.COMPLETED, State.CREATION_PENDING),  # work that is done would be repeated
        (LIFECYCLE, State.RUNNING, State.CREATION_PENDING),  # two attempts would live at once
        (LIFECYCLE, State.DELETING, State.RUNNING),  # an attempt would outlive its outcome
        (LIFECYCLE, State.RUNNING, State.COMPLETED),  # its pods would stay
        (PHASES, GangPhase.WAITING, GangPhase.ADMITTED),  # it would start without nodes
        (PHASES, GangPhase.RELEASING, GangPhase.ADMITTED),  # it would start while its pods are deleted
        (PHASES, GangPhase.PLACING, GangPhase.WAITING),  # the token would move on while its pods hold nodes
        (RUN_PHASES, RunPhase.RUNNING, RunPhase.STARTING),  # two runs would overlap
        (RUN_PHASES, RunPhase.STOPPING, RunPhase.RUNNING),  # the run would not be counted
        (RUN_PHASES, RunPhase.ENDED, RunPhase.STOPPING),  # an attempt would outlive its outcome
    ],
)
def test_moves_that_would_break_a_guarantee_are_illegal(machine, old, new):
    with pytest.raises(IllegalTransition):
        machine.check(old, new)


@pytest.mark.parametrize(("machine", "states"), [(LIFECYCLE, State), (PHASES, GangPhase), (RUN_PHASES, RunPhase)])
def test_every_state_has_a_row_and_a_way_in(machine, states):
    assert set(machine.moves) == {new for row in machine.moves.values() for new in row} == set(states)


@pytest.mark.parametrize(
    ("arrange", "phase"),
    [
        (training, RunPhase.RUNNING),
        (dumping, RunPhase.HUNG),
        (stopping, RunPhase.STOPPING),
        (lambda: dumping().dump("a-0").dump("a-1").settle(), RunPhase.STOPPING),
        (lambda: replacing(gang={}), RunPhase.STARTING),
        (lambda: stopping().stop_all(), RunPhase.RUNNING),
        (lambda: stopping().edit(executionType="Stop"), RunPhase.ENDED),
    ],
)
def test_a_runs_phase_follows_from_its_status_and_gives_the_agents_their_order(arrange, phase):
    bench = arrange()
    bench.plan()
    assert (phases.of(bench.status), bench.commands) == (phase, [COMMANDS[phase]] * 2)
