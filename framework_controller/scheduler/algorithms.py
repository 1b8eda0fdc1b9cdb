"""The two ways to decide. Each has its own view of a Framework, and is equal to another if it would see the same."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from framework_controller.api.framework import Framework
from framework_controller.scheduler import frameworks, schedule, without_nodes
from framework_controller.scheduler.capacity import Capacity
from framework_controller.scheduler.decision import Decision
from framework_controller.scheduler.gang import Gang
from framework_controller.scheduler.snapshot import Snapshot
from framework_controller.scheduler.without_nodes import Contender


class Algorithm(Protocol):
    def view(self, framework: Framework) -> Gang | Contender | None:
        """None if it neither wants room from the queue nor has any."""

    def after_departure(self, view: Any, now: float) -> Gang | None:
        """What is left of a gang whose Framework has gone before its pods."""

    def decide(self, views: Sequence[Any], now: float) -> Decision: ...


@dataclass
class WithNodes:
    capacity: Capacity
    offered: frozenset[str] = field(init=False)  # the resources that some node has

    def __post_init__(self) -> None:
        self.offered = frozenset(self.capacity.index.offers)

    def view(self, framework: Framework) -> Gang | None:
        return frameworks.gang_of(framework, framework.status, self.capacity, self.offered)

    def after_departure(self, view: Gang, now: float) -> Gang | None:
        return frameworks.departed(view, now) if view.id in self.capacity.holdings and not view.is_guest else None

    def decide(self, views: Sequence[Gang], now: float) -> Decision:
        for owner in self.capacity.passing.keys() - {gang.id for gang in views}:
            self.capacity.forget_settled(owner, now)
        return schedule.decide(Snapshot.of(views, self.capacity, now))


@dataclass
class WithoutNodes:
    capacity: Capacity

    def view(self, framework: Framework) -> Contender | None:
        return without_nodes.contender(framework, framework.status, self.capacity.sharing)

    def after_departure(self, view: Contender, now: float) -> None:
        return None

    def decide(self, views: Sequence[Contender], now: float) -> Decision:
        return without_nodes.decide(views, self.capacity, now)
