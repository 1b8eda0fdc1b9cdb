"""The tasks that are over for good, and the outcome that one of them gives to its Framework's attempt."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from operator import attrgetter

from msgspec.structs import replace

from framework_controller.api.spec import TaskRole
from framework_controller.api.status import (
    FrameworkOutcome,
    FrameworkStatus,
    RoleStatus,
    TaskOutcome,
    TaskStatus,
    Trigger,
)
from framework_controller.reconcile.model import retry
from framework_controller.reconcile.model.inputs import Inputs


@dataclass(frozen=True, slots=True)
class Finished:
    # When it ended, in whole seconds. On a tie failure goes first: a false success is the worse mistake.
    order: tuple[datetime, bool]
    role: str
    task: TaskStatus
    outcome: TaskOutcome

    @property
    def at(self) -> datetime:
        return self.order[0]

    def as_framework_outcome(self, why: str) -> FrameworkOutcome:
        own = self.outcome
        outcome = FrameworkOutcome(code=own.code, phrase=own.phrase, type=own.type, diagnostics=own.diagnostics)
        return triggered(outcome, self.role, self.task, why)


def finished_for_good(inputs: Inputs, spec: TaskRole, status: FrameworkStatus) -> list[Finished]:
    role = next(role for role in status.attempt_status.roles if role.name == spec.name)
    return _in_order(inputs.of_each(role, as_finished))


def as_finished(inputs: Inputs, role: str, task: TaskStatus) -> Finished | None:
    if not task.attempt_status.completion_status:
        return None
    spec = next((each for each in inputs.framework.whole_spec.task_roles if each.name == role), None)
    return _finished(spec, task) if spec else None


def finished_tasks(spec: TaskRole, role: RoleStatus) -> list[Finished]:
    return _in_order(_finished(spec, task) for task in role.task_statuses)


def _in_order(found: Iterable[Finished | None]) -> list[Finished]:
    return sorted(filter(None, found), key=attrgetter("order"))


def _finished(spec: TaskRole, task: TaskStatus) -> Finished | None:
    """A task counts once no retry will follow, even while its pod is still there."""
    attempt = task.attempt_status
    if not (outcome := attempt.completion_status) or task.deletion_pending or retry.decide_for_task(spec.task, task):
        return None
    at = attempt.finish_time or attempt.completion_time or task.transition_time
    return Finished((at, outcome.succeeded), spec.name, task, outcome)


def triggered(outcome: FrameworkOutcome, role: str, task: TaskStatus, why: str) -> FrameworkOutcome:
    return replace(outcome, trigger=Trigger(message=why, task_role_name=role, task_index=task.index))
