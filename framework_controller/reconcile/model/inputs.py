"""All that one reconcile may know. No stage changes any of it."""

import random
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import msgspec

from framework_controller.api import effective
from framework_controller.api.classes import Classes
from framework_controller.api.framework import Framework
from framework_controller.api.grant import Grant
from framework_controller.api.nodes import Nodes
from framework_controller.api.status import FrameworkStatus
from framework_controller.reconcile.model.agents import Endpoint
from framework_controller.reconcile.model.children import ChildCache
from framework_controller.reconcile.model.expectations import Expectations
from framework_controller.reconcile.model.failures import Classifier
from framework_controller.reconcile.model.peers import Peers
from framework_controller.reconcile.model.steady import SteadyTasks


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
    queues: frozenset[str]  # the built-in ones that are configured


@dataclass(frozen=True)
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

    @cached_property
    def stamp(self) -> datetime:
        """Now, in the whole seconds that a status holds."""
        return datetime.fromtimestamp(int(self.now), UTC)

    @cached_property
    def memo(self) -> dict[object, Any]:
        """For what is worked out from all tasks, and needed for each pod of a batch."""
        return {}

    def at(self, status: FrameworkStatus) -> "Inputs":
        """With the spec as it is in force under that status, which may be at another stage or size than the stored."""
        spec = effective.current(self.framework.whole_spec, status)
        if spec == self.framework.spec:
            return self
        return replace(self, framework=msgspec.structs.replace(self.framework, spec=spec))

    def random(self, purpose: str) -> random.Random:
        """The same inputs and purpose always draw the same numbers."""
        return random.Random(f"{self.seed} {purpose}")
