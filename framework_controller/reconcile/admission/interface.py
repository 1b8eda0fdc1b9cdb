"""What differs between those who can admit a gang. All else in this package holds for each of them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

from framework_controller.api import network
from framework_controller.api.spec import Gang, TaskRole
from framework_controller.api.status import FrameworkStatus, GangPhase, GangStatus, RoleStatus
from framework_controller.pods import affinity
from framework_controller.pods.template import Json
from framework_controller.reconcile.admission import placement
from framework_controller.reconcile.model.actions import Action
from framework_controller.reconcile.model.blocker import Blocker
from framework_controller.reconcile.model.feature import Member, Requirement
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.verdict import Answer


@dataclass(frozen=True)
class Admission(ABC):
    inputs: Inputs
    spec: Gang

    # observe

    def observe(self, status: FrameworkStatus, gang: GangStatus) -> GangStatus:
        """Add its own facts to a gang that is placing."""
        return gang

    # judge

    def preemption(self, status: FrameworkStatus) -> Answer:
        """For a gang that has had its turn: whether that is taken away."""
        return None

    def failed_try(self, status: FrameworkStatus, gang: GangStatus) -> Answer:
        """For a gang that is placing: whether it yields, and on which terms."""
        return None

    # advance

    @abstractmethod
    def has_turn(self, gang: GangStatus) -> bool:
        """Whether a waiting gang may now create its pods."""

    def with_position(self, gang: GangStatus) -> GangStatus:
        """For one that may not."""
        return gang

    def with_reservation(self, gang: GangStatus) -> GangStatus:
        """As it gets its turn, and from then on."""
        return placement.without_reservation(gang) if gang.phase is GangPhase.WAITING or gang.blocked_by else gang

    def with_terms(self, status: FrameworkStatus, gang: GangStatus) -> GangStatus:
        """In every phase: whatever else must be stored before the gang acts on it."""
        return gang

    # provide

    def upkeep(self, status: FrameworkStatus) -> Iterable[Action | Blocker]:
        """For objects that outlast an attempt. It is asked in every state."""
        return ()

    def requirements(self, status: FrameworkStatus) -> Iterable[Requirement]:
        """For an attempt that has its ConfigMap and no outcome."""
        return ()

    def chosen_nodes(self, gang: GangStatus, role: RoleStatus, spec: TaskRole) -> dict[int, str]:
        """By index, for the tasks that have no node."""
        return {}

    def confine(self, member: Member, pod: Json) -> None:
        """For `gang.topology`. The scheduler then keeps to the domain too, wherever it has a free choice."""
        framework = self.inputs.framework
        if self.spec.topology and member.role.name in (roles := network.confined_roles(framework.spec, member.status)):
            affinity.keep_together(pod["spec"], self.spec.topology.required, framework.metadata.name, roles)

    @abstractmethod
    def change_pod(self, member: Member, pod: Json) -> None:
        """Mark the pod as the gang's, so that it does not start alone."""

    # explain

    @abstractmethod
    def blocker(self, status: FrameworkStatus, gang: GangStatus) -> Blocker:
        """Why the gang is not admitted."""

    def later_blockers(self, status: FrameworkStatus) -> Iterable[Blocker]:
        """Why tasks wait for admission, though their gang has had it."""
        return ()
