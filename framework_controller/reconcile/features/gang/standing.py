"""Store what the queue has decided for a gang: its place while it waits, and its room once it has started."""

from datetime import UTC, datetime
from math import ceil

from msgspec import UNSET
from msgspec.structs import replace

from framework_controller.api import admitted, backoff, codes
from framework_controller.api.grant import is_within
from framework_controller.api.positions import stretch
from framework_controller.api.status import Backfill, FrameworkStatus, GangPhase, GangStatus
from framework_controller.reconcile.features.gang import steering
from framework_controller.reconcile.model import retry
from framework_controller.reconcile.model.inputs import Inputs


def in_line(inputs: Inputs, gang: GangStatus) -> GangStatus:
    allocation, explanation = inputs.grant.allocation, inputs.grant.explanation
    if explanation is None:  # nothing is decided yet
        return gang
    is_near_enough = stretch(gang.position or None) == stretch(explanation.position)
    return replace(
        without_room(gang),
        position=gang.position if is_near_enough else explanation.position or UNSET,
        estimated_start_time=datetime.fromtimestamp(ceil(explanation.starts_at), UTC)
        if explanation.starts_at
        else UNSET,
        reserved_nodes=(allocation and allocation.reserved) or UNSET,
    )


def out_of_line(gang: GangStatus) -> GangStatus:
    return replace(gang, position=UNSET, estimated_start_time=UNSET, reserved_nodes=UNSET)


def without_room(gang: GangStatus) -> GangStatus:
    return replace(gang, nodes=UNSET, pinned=UNSET, backfill=UNSET)


def with_room(inputs: Inputs, gang: GangStatus) -> GangStatus:
    """As it gets the token."""
    allocation = inputs.grant.allocation
    if not (allocation and allocation.nodes):
        return without_room(out_of_line(gang))
    is_pinned = allocation.fits and not gang.rounds_lost and steering.can_pin(inputs.framework.spec)
    if deadline := allocation.borrows_for_sec:
        gang = replace(gang, backfill=Backfill(time=inputs.stamp, deadline_sec=deadline))
    return replace(out_of_line(gang), nodes=allocation.nodes, pinned=is_pinned or UNSET)


def with_terms(inputs: Inputs, status: FrameworkStatus, gang: GangStatus) -> GangStatus:
    """The built-in queue that it stands in, and how much of its spec that has let in."""
    spec, grant = inputs.framework.spec, inputs.grant
    if not (spec.gang and spec.has_builtin_gang):
        return gang
    queue = admitted.queue_of(spec.gang.queue, inputs.settings.queues)
    gang = replace(gang, queue=UNSET if queue == spec.gang.queue else queue)
    if gang.phase not in (GangPhase.PLACING, GangPhase.ADMITTED):
        return gang
    granted = ((grant.allocation and grant.allocation.sizes) or {}) | (grant.may_add or {})
    return admitted.recorded(gang, status, spec.task_roles, granted)


def with_new_places(inputs: Inputs, gang: GangStatus) -> GangStatus:
    """Places that it no longer needs stay in the status, which saves a write. The queue does not count them."""
    allocation = inputs.grant.allocation
    if gang.blocked_by:
        return without_room(gang)
    if gang.pinned or not (allocation and allocation.nodes) or is_within(allocation.nodes, gang.nodes or {}):
        return gang
    if gang.phase is GangPhase.PLACING:  # a node may have come, and the scheduler needs time to see that
        gang = replace(gang, progress_time=inputs.stamp)
    return replace(gang, nodes=allocation.nodes)


def retries_soon(inputs: Inputs, status: FrameworkStatus) -> bool:
    """For an attempt that has just got its outcome."""
    outcome, decision = (
        status.attempt_status.completion_status,
        retry.decide(inputs.framework.spec.retry_policy, status),
    )
    if not (outcome and decision) or outcome.code in codes.PAUSES - {codes.RESIZED.number} or decision.conflict:
        return False
    if status.attempt_status.stage and outcome.code != codes.RESIZED.number:  # the first stage needs other room
        return False
    return retry.backoff_sec(status, decision) <= backoff.LONGEST_RESERVED_DELAY_SEC
