"""The phases of an attempt's current run. They are not stored as such, but follow from the attempt's status.

Only this package reads `attemptStatus.restart`. All others ask `of`, or look at the attempt's `run_outcome`.
"""

from enum import StrEnum

from framework_controller.agent.protocol import Command
from framework_controller.api.status import FrameworkStatus, RestartPhase
from framework_controller.reconcile.model.machine import Machine


class RunPhase(StrEnum):
    RUNNING = "Running"  # or on its way there for the first time
    SAVING = "Saving"
    HUNG = "Hung"
    STOPPING = "Stopping"
    STARTING = "Starting"
    ENDED = "Ended"


RUN_PHASES = Machine(
    {
        RunPhase.RUNNING: {
            RunPhase.SAVING: "a planned stop",
            RunPhase.HUNG: "every task is silent",
            RunPhase.STOPPING: "restart in place",
            RunPhase.ENDED: "the attempt ends",
        },
        RunPhase.SAVING: {RunPhase.STOPPING: "restart in place", RunPhase.ENDED: "the attempt ends"},
        RunPhase.HUNG: {RunPhase.STOPPING: "restart in place", RunPhase.ENDED: "the attempt ends"},
        RunPhase.STOPPING: {
            RunPhase.STARTING: "nothing runs, and the backoff is over",
            RunPhase.ENDED: "the attempt ends",
        },
        RunPhase.STARTING: {
            RunPhase.RUNNING: "new pods have addresses",
            RunPhase.STOPPING: "another restart",
            RunPhase.ENDED: "the attempt ends",
        },
        RunPhase.ENDED: {},
    }
)

# What the agents are told in each.
COMMANDS = {
    RunPhase.RUNNING: Command.RUN,
    RunPhase.SAVING: Command.SAVE,
    RunPhase.HUNG: Command.DUMP,
    RunPhase.STOPPING: Command.STOP,
    RunPhase.STARTING: Command.WAIT,
    RunPhase.ENDED: Command.EXIT,
}

RESTARTING = frozenset({RunPhase.STOPPING, RunPhase.STARTING})


def of(status: FrameworkStatus) -> RunPhase:
    attempt = status.attempt_status
    if attempt.completion_status:
        return RunPhase.ENDED
    if attempt.restart:
        return RunPhase.STOPPING if attempt.restart.phase is RestartPhase.STOPPING else RunPhase.STARTING
    return RunPhase.SAVING if attempt.save else RunPhase.HUNG if attempt.hang else RunPhase.RUNNING


def move(old: FrameworkStatus, new: FrameworkStatus) -> FrameworkStatus:
    """Returns the new one. Raises IllegalTransition for a move that is not in the table."""
    RUN_PHASES.check(of(old), of(new))
    return new
