"""One call of reconcile: its inputs, and the plan that it builds up."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, TypeVar

from framework_controller.api.framework import Framework
from framework_controller.api.status import FailedTask
from framework_controller.reconcile.explain.cause import Cause
from framework_controller.reconcile.failures import Classifier
from framework_controller.reconcile.gang.arbiter import Ruling
from framework_controller.reconcile.observed import Observed
from framework_controller.reconcile.plan import Action, Ensure, Notice, Patch

T = TypeVar("T")

# Actions per turn. Between slices a failure gets its chance. A turn walks every task, so they grow with size.
SLICE = 64
_LONGEST_SLICE = 500


@dataclass(frozen=True)
class Settings:
    classifier: Classifier
    creation_timeout_sec: float
    completed_retain_sec: float
    conflict_delay_sec: tuple[int, int]
    barrier_image: str
    cluster_domain: str


@dataclass
class Turn:
    framework: Framework
    observed: Observed
    settings: Settings
    now: float
    rng: random.Random
    ruling: Ruling
    actions: list[Action] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    companions: list[Ensure] = field(default_factory=list)
    failures: list[FailedTask] = field(default_factory=list)
    causes: list[Cause] = field(default_factory=list)
    urgent: bool = False
    has_new_outcome: bool = False
    wake_at: float | None = None

    def __post_init__(self) -> None:
        self.stamp = datetime.fromtimestamp(int(self.now), UTC)
        self._slice = min(max(self.framework.spec.task_total // 5, SLICE), _LONGEST_SLICE)
        self._known: dict[object, Any] = {}

    def once(self, compute: Callable[["Turn"], T]) -> T:
        """For what many tasks need, and is the same for all."""
        if compute not in self._known:
            self._known[compute] = compute(self)
        known: T = self._known[compute]
        return known

    @property
    def has_room(self) -> bool:
        return len(self.actions) < self._slice

    def act(self, action: Action) -> None:
        """What does not fit is left out: the next turn follows at once, and asks again."""
        if self.has_room:
            self.actions.append(action)

    def patch(self, patch: Patch) -> None:
        if self.is_free(patch.key):
            self.act(patch)

    def is_free(self, key: str) -> bool:
        """Whether no recent refusal holds back the request."""
        hold = self.observed.holds.get(key)
        return hold is None or self.reached(hold.until)

    def notify(self, notice: Notice) -> None:
        self.notices.append(notice)
        self.urgent = True

    def reached(self, moment: float) -> bool:
        """Whether the moment has come. If not, there will be a turn when it does."""
        if moment <= self.now:
            return True
        self.wake_at = moment if self.wake_at is None else min(self.wake_at, moment)
        return False
