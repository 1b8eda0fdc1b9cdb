"""What an optional feature can add to a job's pods, and around them. It overrides only what it needs.

A feature changes no status and gives no verdict. What does either is part of the core.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from framework_controller.api.core import Pod
from framework_controller.api.spec import FrameworkSpec, TaskSpec
from framework_controller.api.status import FrameworkStatus, RoleStatus, TaskStatus
from framework_controller.reconcile.model.actions import Action
from framework_controller.reconcile.model.blocker import Blocker
from framework_controller.reconcile.model.children import Kind
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.timing import Recheck


@dataclass(frozen=True, slots=True)
class Member:
    """The task for which a pod is being made."""

    status: FrameworkStatus
    role: RoleStatus
    task: TaskStatus
    spec: TaskSpec
    node: str | None  # that the queue has chosen for it


@dataclass(frozen=True)
class WantedCompanion:
    """An object that must exist before any pod is created, and for as long as the attempt runs."""

    kind: Kind
    name: str
    owner: dict[str, Any]
    spec: dict[str, Any]


@dataclass(frozen=True)
class HoldPods:
    """No pod is to be created for now."""

    role: str | None = None  # of any role, unless one is named


Requirement = Action | WantedCompanion | HoldPods | Recheck


class Need(IntEnum):
    """How much a pod that has not started needs an entry of the ConfigMap."""

    NONE = 0
    LATER = 1
    NOW = 2


@dataclass(frozen=True)
class ConfigMapEntry:
    key: str
    value: str | None  # None removes it
    need: Callable[[Pod], Need] | None = None  # for an entry that pods wait for
    # A key of binaryData that is set and removed with this one, and how to make its content, which may be costly.
    attachment: tuple[str, Callable[[], bytes]] | None = None


class Feature(ABC):
    @abstractmethod
    def applies(self, spec: FrameworkSpec) -> bool: ...

    def requirements(self, inputs: Inputs, status: FrameworkStatus) -> Iterable[Requirement]:
        """For an attempt that has its ConfigMap and no outcome."""
        return ()

    def config_map_entries(self, inputs: Inputs, stored: FrameworkStatus | None) -> Iterable[ConfigMapEntry]:
        """Pods act on these, so they come from the stored status. That is None while the ConfigMap is being made."""
        return ()

    def change_pod(self, inputs: Inputs, member: Member, pod: dict[str, Any]) -> None:
        """Add to a fresh copy of the template, in place. It may raise BadTemplate."""
        return

    def blockers(self, inputs: Inputs, status: FrameworkStatus) -> Iterable[Blocker]:
        """For an attempt that has no outcome."""
        return ()
