"""What reconcile returns. The executor stores the status first, and only then acts."""

from dataclasses import dataclass, field
from enum import IntEnum

from framework_controller.api.status import FrameworkStatus, RoleStatus, TaskStatus
from framework_controller.reconcile.model.actions import Action, Delete, Patch
from framework_controller.reconcile.model.blocker import Blocker
from framework_controller.reconcile.model.steady import SteadyTasks


@dataclass(frozen=True)
class FrameworkRetried:
    before: FrameworkStatus


@dataclass(frozen=True)
class TaskRetried:
    role: RoleStatus
    before: TaskStatus


@dataclass(frozen=True)
class TaskRemoved:
    role: RoleStatus
    before: TaskStatus


# What the new status no longer shows, to be told once it is stored.
Notice = FrameworkRetried | TaskRetried | TaskRemoved


class Change(IntEnum):
    """How soon the new status must be stored."""

    ROUTINE = 0
    TASK_SUCCEEDED = 1  # nobody waits for one task's success, but its pod must stay until that is stored
    URGENT = 2  # the actions depend on it, or others wait for it


@dataclass(frozen=True)
class Plan:
    status: FrameworkStatus
    change: Change
    actions: tuple[Action, ...]
    notices: tuple[Notice, ...]
    blockers: tuple[Blocker, ...]
    wake_at: float | None
    steady: SteadyTasks = field(compare=False, repr=False)  # for the inputs of the next reconcile

    def allowed_actions(self, is_stored: bool) -> tuple[Action, ...]:
        """While the write of an outcome is put off, so is all that could remove the pod which proves it."""
        if is_stored or self.change is Change.ROUTINE:
            return self.actions
        return tuple(action for action in self.actions if not isinstance(action, Delete | Patch))
