"""What the built-in queue does for a gang, whether or not it sees the nodes. It speaks through the grant."""

from abc import abstractmethod
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from math import ceil

from msgspec import UNSET
from msgspec.structs import replace

from framework_controller import times
from framework_controller.api import admitted
from framework_controller.api.positions import stretch
from framework_controller.api.spec import TaskRole
from framework_controller.api.status import BlockedBy, FrameworkStatus, GangPhase, GangStatus, RoleStatus
from framework_controller.pods.template import Json
from framework_controller.reconcile.admission import backoff, gate, placement, steering
from framework_controller.reconcile.admission.backoff import Timeout
from framework_controller.reconcile.admission.interface import Admission
from framework_controller.reconcile.model.blocker import Blocker
from framework_controller.reconcile.model.feature import Member
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.timing import Recheck
from framework_controller.reconcile.model.verdict import Answer


class BuiltinQueue(Admission):
    def observe(self, status: FrameworkStatus, gang: GangStatus) -> GangStatus:
        alone_since = (gang.alone_since or self.inputs.stamp) if self.inputs.grant.is_alone else UNSET
        return _with_blockage(self.inputs, status, replace(gang, alone_since=alone_since))

    def failed_try(self, status: FrameworkStatus, gang: GangStatus) -> Answer:
        # One that every gang may pass holds no node, so it has nothing to yield.
        if placement.is_whole(self.inputs, status, gang) or self._blockage(gang) is BlockedBy.OTHER:
            return None
        if not gang.blocked_by and not placement.has_pods(status):
            return Recheck(_blocked_at(self.inputs, gang))
        return backoff.first_timeout(self.inputs, status, gang, partial(self._timeouts, status, gang))

    def has_turn(self, gang: GangStatus) -> bool:
        return self.inputs.grant.has_token

    def with_position(self, gang: GangStatus) -> GangStatus:
        if (explanation := self.inputs.grant.explanation) is None:  # nothing is decided yet
            return gang
        is_near_enough = stretch(gang.position or None) == stretch(explanation.position)
        start = datetime.fromtimestamp(ceil(explanation.starts_at), UTC) if explanation.starts_at else UNSET
        position = gang.position if is_near_enough else explanation.position or UNSET
        gang = placement.without_reservation(placement.without_position(gang))
        return replace(gang, position=position, estimated_start_time=start)

    def with_terms(self, status: FrameworkStatus, gang: GangStatus) -> GangStatus:
        """Its queue and its team, and how much of its spec that has admitted."""
        sharing, namespace = self.inputs.settings.sharing, self.inputs.framework.metadata.namespace
        queue = sharing.queue_of(self.spec.queue, namespace)
        gang = replace(gang, queue=UNSET if queue == self.spec.queue else queue, team=sharing.team_of(namespace))
        if gang.phase not in (GangPhase.PLACING, GangPhase.ADMITTED):
            return gang
        return admitted.recorded(gang, status, self.inputs.framework.spec.task_roles, self._granted_sizes())

    def chosen_nodes(self, gang: GangStatus, role: RoleStatus, spec: TaskRole) -> dict[int, str]:
        return steering.by_index(role, spec, gang.nodes or {}, self.inputs.nodes)

    def change_pod(self, member: Member, pod: Json) -> None:
        gate.close(pod["spec"], member.status.attempt_status)
        if member.node and member.status.gang:
            steering.steer(pod["spec"], member.node, steering.is_pinned(member.status.gang))

    def later_blockers(self, status: FrameworkStatus) -> Iterator[Blocker]:
        for role in self.inputs.framework.spec.task_roles:
            if count := len(admitted.waiting_indexes(status, role)):
                text = f"{count} of its tasks came after admission, and wait for room that no other gang is to get"
                yield Blocker("AddedTasksQueued", text, stalls=False, subject=role.name)

    @abstractmethod
    def _timeouts(self, status: FrameworkStatus, gang: GangStatus, is_refused: bool) -> list[Timeout]:
        """When a try that makes no progress is over. Of those that have passed, the first counts."""

    def _blockage(self, gang: GangStatus) -> BlockedBy | None:
        """Which gangs may pass one that can create no pod."""
        return gang.blocked_by or None

    def _granted_sizes(self) -> dict[str, int]:
        return self.inputs.grant.may_add or {}


def _with_blockage(inputs: Inputs, status: FrameworkStatus, gang: GangStatus) -> GangStatus:
    if placement.has_pods(status):
        # Its time to place begins only now.
        return replace(gang, blocked_by=UNSET, since=inputs.stamp) if gang.blocked_by else gang
    if not gang.blocked_by and inputs.now < _blocked_at(inputs, gang):
        return gang
    errors = [backoff.error for backoff in inputs.expectations.backoffs.values()]
    if not errors:  # after a restart, the stored cause holds until a request says otherwise
        return replace(gang, blocked_by=gang.blocked_by or BlockedBy.OTHER)
    return replace(gang, blocked_by=BlockedBy.QUOTA if any(each.is_over_quota for each in errors) else BlockedBy.OTHER)


def _blocked_at(inputs: Inputs, gang: GangStatus) -> float:
    """When a gang that has no pod counts as unable to create any, whatever the cause."""
    is_refused = any(backoff.is_lasting for backoff in inputs.expectations.backoffs.values())
    return placement.last_progress(gang) + (times.REFUSED_PATIENCE_SEC if is_refused else times.SILENT_PATIENCE_SEC)
