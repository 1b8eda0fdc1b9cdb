"""What a rule can answer. A verdict says all that is to happen, and `advance` carries it out as it is."""

from collections.abc import Callable
from dataclasses import dataclass

from framework_controller.api.codes import Code
from framework_controller.api.status import FrameworkOutcome, FrameworkStatus, Restart, Save, Stack
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.timing import Recheck


@dataclass(frozen=True)
class Requeue:
    """The terms on which a gang queues again after a try. `admission/backoff.py` works them out and stores them."""

    has_failed: bool = False  # it counts, so the next try and its backoff are twice as long
    backoff_sec: int = 0  # it makes no try for so long after its pods have gone
    stall_sec: int = 0  # no node came, or none will be freed: for so long it asks for none, or goes last
    keeps_reservation: bool = False
    refused_by: tuple[str, ...] = ()  # nodes that seemed to have room, and are not worth an eviction


@dataclass(frozen=True)
class EndAttempt:
    outcome: FrameworkOutcome
    stacks: tuple[Stack, ...] = ()  # after a hang
    requeue: Requeue | None = None  # these two are for a gang that gives up a try
    obstacle: str = ""


@dataclass(frozen=True)
class RestartInPlace:
    restart: Restart
    stacks: tuple[Stack, ...] = ()

    @property
    def outcome(self) -> FrameworkOutcome:
        return self.restart.completion_status


@dataclass(frozen=True)
class Resize:
    sizes: dict[str, int]  # by role
    has_shrunk: bool
    then: EndAttempt | RestartInPlace | None = None  # how the current run ends, if it must


@dataclass(frozen=True)
class BeginStage:
    number: int
    roles: frozenset[str]


@dataclass(frozen=True)
class BeginSave:
    save: Save


Verdict = BeginSave | EndAttempt | RestartInPlace | Resize | BeginStage


class Postpone:
    """The facts are not to be trusted yet, or the job is saving, so no later rule is asked."""


Answer = Verdict | Recheck | Postpone | None
Test = Callable[[Inputs, FrameworkStatus], Answer]


def ends_with(code: Code, cause: str) -> EndAttempt:
    return EndAttempt(code.outcome(FrameworkOutcome, cause))
