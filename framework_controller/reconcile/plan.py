"""What reconcile returns. The executor stores the status first, and only then acts."""

from dataclasses import dataclass
from typing import Any

from framework_controller.api.status import FrameworkStatus, RoleStatus, TaskStatus
from framework_controller.reconcile.children import Kind


@dataclass(frozen=True)
class Create:
    kind: Kind
    name: str
    manifest: dict[str, Any]
    group: str  # children that are alike, and so are refused alike
    task_attempt: tuple[str, int] | None = None


@dataclass(frozen=True)
class Delete:
    kind: Kind
    name: str
    uid: str
    force: bool = False


@dataclass(frozen=True)
class LookUp:
    kind: Kind
    name: str
    uid: str | None


@dataclass(frozen=True)
class RestoreLabel:
    kind: Kind
    name: str
    uid: str


@dataclass(frozen=True)
class DeleteFramework:
    pass


Action = Create | Delete | LookUp | RestoreLabel | DeleteFramework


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


@dataclass(frozen=True)
class Plan:
    status: FrameworkStatus
    urgent: bool  # the actions depend on the status, or others wait for it; otherwise the write may be put off
    actions: tuple[Action, ...]
    notices: tuple[Notice, ...]
    wake_at: float | None
