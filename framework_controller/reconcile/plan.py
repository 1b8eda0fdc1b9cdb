"""What reconcile returns. The executor stores the status first, and only then acts."""

from dataclasses import dataclass
from typing import Any

from framework_controller.api.status import FrameworkStatus, RoleStatus, TaskStatus
from framework_controller.reconcile.children import Kind
from framework_controller.reconcile.explain.cause import Cause

CONFIG_MAP_GROUP = "the ConfigMap"


def role_group(role: str) -> str:
    return f"role {role}"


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
class Patch:
    kind: Kind
    name: str
    uid: str
    purpose: str
    patch: dict[str, Any]  # a strategic merge patch
    news: str | None = None  # for a nudge: what the kubelet is to notice

    @property
    def key(self) -> str:
        return f"{self.purpose} {self.name}"


@dataclass(frozen=True)
class Ensure:
    """Create or update an object that is not watched, unless another owner has one of that name."""

    api_version: str
    kind: str
    name: str
    owner: dict[str, Any]
    spec: dict[str, Any]

    @property
    def key(self) -> str:
        return f"{self.kind} {self.name}"


@dataclass(frozen=True)
class ReviewAccess:
    account: str


@dataclass(frozen=True)
class DeleteFramework:
    pass


Action = Create | Delete | LookUp | Patch | Ensure | ReviewAccess | DeleteFramework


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
    has_new_outcome: bool  # if the write is put off, so must be all that removes evidence
    actions: tuple[Action, ...]
    notices: tuple[Notice, ...]
    causes: tuple[Cause, ...]
    wake_at: float | None

    def allowed_actions(self, is_stored: bool) -> tuple[Action, ...]:
        if is_stored or not self.has_new_outcome:
            return self.actions
        return tuple(action for action in self.actions if not isinstance(action, Delete | Patch))
