"""The built-in queue where it sees the nodes. A gang gets its turn once it fits, with a node for each pod."""

import dataclasses
from collections import Counter
from dataclasses import dataclass

from msgspec import UNSET
from msgspec.structs import replace

from framework_controller import times
from framework_controller.api import codes
from framework_controller.api.backoff import doubled
from framework_controller.api.grant import SPARE, Allocation, is_within
from framework_controller.api.positions import FRONT
from framework_controller.api.spec import TaskRole
from framework_controller.api.status import (
    Backfill,
    BlockedBy,
    FrameworkOutcome,
    FrameworkStatus,
    GangPhase,
    GangStatus,
    RoleStatus,
)
from framework_controller.reconcile.admission import backoff, placement, steering, waiting
from framework_controller.reconcile.admission.backoff import Timeout
from framework_controller.reconcile.admission.builtin import BuiltinQueue
from framework_controller.reconcile.model.blocker import Blocker
from framework_controller.reconcile.model.verdict import Answer, EndAttempt, Requeue, ends_with


@dataclass(frozen=True)
class QueueWithNodes(BuiltinQueue):
    allocation: Allocation

    def preemption(self, status: FrameworkStatus) -> Answer:
        """The message names no gang, since that may be another namespace's."""
        if not self.allocation.is_preempted:
            return None
        turn, slice_sec = status.gang and status.gang.turn_time, self.spec.requeue_after_sec
        if turn and slice_sec and self.inputs.now >= turn.timestamp() + slice_sec:
            return ends_with(codes.REQUEUED, f"Its slice of {slice_sec} s was over, and another gang was waiting")
        winner = (
            "another gang, since it is preemptible" if self.spec.preemptible else "a gang of a higher PriorityClass"
        )
        backfill, deadline = status.gang and status.gang.backfill, self.inputs.framework.spec.active_deadline_sec
        if backfill and (deadline is None or deadline > backfill.deadline_sec):
            winner = (
                f"another gang; it had passed the queue with a deadline of {backfill.deadline_sec} s, since extended"
            )
        if self.allocation.is_reclaimed and not self.spec.preemptible:
            winner = "a team that took back its guaranteed GPUs"
        return ends_with(codes.PREEMPTED, f"It gave way to {winner}")

    def failed_try(self, status: FrameworkStatus, gang: GangStatus) -> Answer:
        if cause := self._intrusion(status):
            outcome = codes.YIELDED.outcome(FrameworkOutcome, cause)
            return EndAttempt(outcome, requeue=backoff.after_full_try(self.spec, gang), obstacle=cause)
        return super().failed_try(status, gang)

    def with_position(self, gang: GangStatus) -> GangStatus:
        allocation = self.allocation
        if allocation.is_preempted:  # between two attempts, so it has only its nodes to give up
            return placement.without_reservation(gang)
        gang = super().with_position(gang)
        if allocation.is_loose and not gang.loose_since:
            gang = replace(gang, loose_since=self.inputs.stamp)
        return replace(gang, reserved_nodes=allocation.reserved or UNSET, nominated_nodes=allocation.nominated or UNSET)

    def with_reservation(self, gang: GangStatus) -> GangStatus:
        """Nodes that it no longer needs stay in the status, which saves a write. The queue does not count them."""
        inputs, allocation, nodes = self.inputs, self.allocation, self.allocation.nodes
        if gang.phase is GangPhase.WAITING and nodes:
            is_pinned = (
                allocation.fits
                and allocation.is_exact
                and not gang.rounds_lost
                and steering.can_pin(inputs.framework.spec)
            )
            if deadline := allocation.borrows_for_sec:
                gang = replace(gang, backfill=Backfill(time=inputs.stamp, deadline_sec=deadline))
            return replace(
                gang, turn_time=(gang.nodes and gang.turn_time) or inputs.stamp, nodes=nodes, pinned=is_pinned or UNSET
            )
        if gang.blocked_by or gang.pinned or not nodes or is_within(nodes, gang.nodes or {}):
            return super().with_reservation(gang)
        if gang.phase is GangPhase.PLACING:  # a node may have come, and the scheduler needs time to see that
            gang = replace(gang, progress_time=inputs.stamp)
        return replace(gang, nodes=nodes)

    def with_terms(self, status: FrameworkStatus, gang: GangStatus) -> GangStatus:
        is_victim = self.allocation.is_preempted and status.attempt_status.completion_status
        return super().with_terms(status, placement.without_reservation(gang) if is_victim else gang)

    def chosen_nodes(self, gang: GangStatus, role: RoleStatus, spec: TaskRole) -> dict[int, str]:
        if self.allocation.nodes and not steering.is_pinned(gang):
            return steering.by_index(role, spec, self.allocation.nodes, self.inputs.nodes)
        return super().chosen_nodes(gang, role, spec)

    def blocker(self, status: FrameworkStatus, gang: GangStatus) -> Blocker:
        inputs, explanation = self.inputs, self.inputs.grant.explanation
        if gang.phase is GangPhase.PLACING:
            blocker = waiting.placing(inputs, status, gang, self._blockage(gang))
            if gang.blocked_by or self.allocation.fits or not self.allocation.awaits_nodes:
                return blocker
            is_coming = placement.promised_at(inputs, status)
            news = "the autoscaler is adding nodes" if is_coming else "waiting for the autoscaler"
            return replace(blocker, text=f"{news}; {blocker.text}")
        if explanation is None:
            return waiting.queued(inputs, status, self.spec, gang)
        last_try = waiting.last_try(inputs, status, gang)
        if explanation.stall:
            return Blocker(explanation.stall, f"{explanation.text}, so others go first{last_try}")
        place = f"position {gang.position}" if gang.position and gang.position <= FRONT else "further back"
        text = f"{explanation.text} ({place} in queue {waiting.queue_name(inputs, self.spec, gang)})"
        if backing_off := waiting.backing_off(inputs, status, gang):
            return replace(backing_off, text=f"{text}; {backing_off.text}")
        return Blocker("Queued", text + last_try, stalls=False)

    def _intrusion(self, status: FrameworkStatus) -> str:
        """A pod that is not pinned may be bound anywhere. The gate keeps it from starting in the head's reservation."""
        if not self.allocation.off_limits:
            return ""
        with_requests = {role.name for role in self.inputs.framework.spec.task_roles if steering.takes_room(role)}
        for attempt in (task.attempt_status for role, task in placement.members(status) if role in with_requests):
            if attempt.pod_node_name in self.allocation.off_limits:
                return f"{attempt.pod_name} was bound to {attempt.pod_node_name}, which is reserved for another gang"
        return ""

    def _timeouts(self, status: FrameworkStatus, gang: GangStatus, is_refused: bool) -> list[Timeout]:
        allocation, timeout = self.allocation, self.spec.placement_timeout_sec
        progress = placement.last_progress(gang)
        promise_ends = placement.promised_at(self.inputs, status) + times.AFTER_NODE_PROMISED_SEC
        if not allocation.fits and not allocation.awaits_nodes:  # a node has gone, or an outside pod was quicker
            return [Timeout(progress, Requeue())]
        if not allocation.fits:
            gives_up = max(gang.since.timestamp() + min(timeout, times.UNTIL_NODE_PROMISED_SEC), promise_ends)
            no_node_came = Requeue(stall_sec=doubled(timeout, gang.stalls, times.LONGEST_AUTOSCALER_BACKOFF_SEC))
            return [Timeout(gives_up, no_node_came)] if allocation.others_wait else []
        if gang.pinned and is_refused:  # the next try has a free choice of nodes
            return [Timeout(progress, Requeue(has_failed=True, keeps_reservation=True))]
        seconds, requeue = timeout, backoff.briefly(self.inputs)
        if allocation.others_wait:
            seconds = max(backoff.try_sec(self.spec, gang), 0 if is_refused else min(times.UNANSWERED_TRY_SEC, timeout))
            requeue = backoff.after_full_try(self.spec, gang)
        requeue = dataclasses.replace(requeue, refused_by=_unfilled_nodes(status, gang))
        return [Timeout(max(progress + seconds, promise_ends), requeue)]

    def _blockage(self, gang: GangStatus) -> BlockedBy | None:
        return BlockedBy.OTHER if gang.blocked_by else None  # this queue counts the quotas itself

    def _granted_sizes(self) -> dict[str, int]:
        return (self.allocation.sizes or {}) | super()._granted_sizes()


def _unfilled_nodes(status: FrameworkStatus, gang: GangStatus) -> tuple[str, ...]:
    """Those that were chosen for it, and have not taken all of their pods."""
    bound = Counter((role, task.attempt_status.pod_node_name) for role, task in placement.members(status))
    chosen = ((role, *each) for role, counts in (gang.nodes or {}).items() for each in counts.items())
    return tuple(node for role, node, pods in chosen if role != SPARE and bound[role, node] < pods)
