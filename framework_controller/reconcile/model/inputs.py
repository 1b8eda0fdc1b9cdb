"""All that one reconcile may know. No stage changes any of it."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar

import msgspec

from framework_controller.api import effective
from framework_controller.api.classes import Classes
from framework_controller.api.framework import Framework
from framework_controller.api.grant import Grant
from framework_controller.api.nodes import Nodes
from framework_controller.api.spec import NodeCheck
from framework_controller.api.status import FrameworkStatus, RoleStatus, TaskStatus
from framework_controller.api.teams import Sharing
from framework_controller.devices.inventory import Inventory
from framework_controller.reconcile.model.agents import Endpoint
from framework_controller.reconcile.model.children import ChildCache
from framework_controller.reconcile.model.expectations import Expectations
from framework_controller.reconcile.model.failures import Classifier
from framework_controller.reconcile.model.peers import Peers
from framework_controller.reconcile.model.steady import SteadyTasks

T = TypeVar("T")


@dataclass(frozen=True)
class Settings:
    classifier: Classifier
    creation_timeout_sec: float
    completed_retain_sec: float
    conflict_delay_sec: tuple[int, int]
    barrier_image: str
    barrier_image_pull_secret: str
    cluster_domain: str
    keeps_logs: bool
    node_check: NodeCheck | None
    sharing: Sharing
    destinations: Mapping[str, frozenset[str]]  # of notifications, each with the namespaces that may use it


@dataclass(frozen=True, slots=True)
class Inputs:
    framework: Framework  # its status is the stored one
    children: ChildCache
    expectations: Expectations
    nodes: Nodes
    grant: Grant
    settings: Settings
    now: float
    seed: int  # 128 fresh random bits
    endpoint: Endpoint | None = None  # None if this controller serves no agents
    classes: Classes = field(default_factory=Classes)
    peers: Peers = field(default_factory=Peers)
    steady: SteadyTasks = field(default_factory=SteadyTasks)
    inventory: Inventory = field(default_factory=Inventory)
    stamp: datetime = field(init=False)  # now, in the whole seconds that a status holds

    def __post_init__(self) -> None:
        object.__setattr__(self, "stamp", datetime.fromtimestamp(int(self.now), UTC))

    def at(self, status: FrameworkStatus) -> "Inputs":
        """With the spec as it is in force under that status, which may be at another stage or size than the stored."""
        spec = effective.current(self.framework.whole_spec, status)
        if spec == self.framework.spec:
            return self
        return replace(self, framework=msgspec.structs.replace(self.framework, spec=spec))

    def seeing(self, status: FrameworkStatus) -> "Inputs":
        """The same, but quicker at finding the unsteady tasks of that status."""
        steady = self.steady.seeing(status)
        return self if steady is self.steady else replace(self, steady=steady)

    def of_each(self, role: RoleStatus, fact: Callable[["Inputs", str, TaskStatus], T]) -> Sequence[T]:
        """One of `pipeline.FACTS`, for every task in order. Only that of the unsteady ones is worked out."""
        return self.steady.of_each(role, fact, partial(fact, self, role.name))

    def random(self, purpose: str) -> random.Random:
        """The same inputs and purpose always draw the same numbers."""
        return random.Random(f"{self.seed} {purpose}")
