"""One gang's way through its phases."""

from msgspec import UNSET
from msgspec.structs import replace

from framework_controller import times
from framework_controller.api import codes
from framework_controller.api.grant import wants_turn
from framework_controller.api.status import FrameworkStatus, GangPhase, GangStatus, State
from framework_controller.reconcile.admission import backoff, placement
from framework_controller.reconcile.admission.interface import Admission
from framework_controller.reconcile.admission.placement import without_position, without_reservation
from framework_controller.reconcile.model import retry
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.machine import Machine
from framework_controller.reconcile.model.verdict import EndAttempt

PHASES = Machine(
    {
        GangPhase.WAITING: {GangPhase.PLACING: "it gets the token"},
        GangPhase.PLACING: {GangPhase.ADMITTED: "every pod has a node that answers", GangPhase.RELEASING: "outcome"},
        GangPhase.RELEASING: {GangPhase.WAITING: "its pods have gone"},
        GangPhase.ADMITTED: {GangPhase.WAITING: "a retry, or the next stage"},
    }
)

_KEPT_AT_ADMISSION = (
    *("phase", "since", "placed_tasks", "nodes", "turn_time", "requeue_time"),
    *("backfill", "admitted_tasks", "admitted_gpus"),
)
_KEEP_THEIR_ROOM = {codes.RESIZED.number, codes.RESTART_REQUESTED.number}  # among the pauses


def advance(admission: Admission, status: FrameworkStatus, gang: GangStatus, ending: EndAttempt | None) -> GangStatus:
    inputs = admission.inputs
    if ending and ending.requeue:
        gang = backoff.stored(inputs, replace(gang, obstacle=ending.obstacle), ending.requeue)
    if ending and ending.outcome.code == codes.REQUEUED.number:
        gang = replace(gang, requeue_time=inputs.stamp)
    if ending and not _keeps_reservation(inputs, status, ending):
        gang = without_reservation(gang)
    if status.attempt_status.completion_status:
        gang = _release(inputs, without_position(gang), is_empty=status.state is State.ATTEMPT_COMPLETED)
    elif _has_new_stage(inputs, status):  # what the queue has decided was for the last
        gang = queued_again(inputs, without_reservation(without_position(gang)))
    elif gang.phase is GangPhase.WAITING:
        gang = _wait(admission, status, gang)
    else:
        gang = _admit_if_whole(inputs, status, admission.with_terms(status, admission.with_reservation(gang)))
    return admission.with_terms(status, gang)


def queued_again(inputs: Inputs, gang: GangStatus | None) -> GangStatus:
    """For a new attempt or stage. A gang that has yielded is in the queue already, with its backoff."""
    if not gang:
        return GangStatus(phase=GangPhase.WAITING, since=inputs.stamp)
    return _move(inputs, replace(gang, placed_tasks=0), GangPhase.WAITING) if gang.phase is GangPhase.ADMITTED else gang


def _has_new_stage(inputs: Inputs, status: FrameworkStatus) -> bool:
    stored = inputs.framework.status
    return status.attempt_status.stage != (stored.attempt_status.stage if stored else UNSET)


def _wait(admission: Admission, status: FrameworkStatus, gang: GangStatus) -> GangStatus:
    inputs = admission.inputs
    if not wants_turn(inputs.framework, status):
        return without_reservation(without_position(gang))
    if not admission.has_turn(gang):
        return admission.with_position(gang)
    gang = replace(admission.with_reservation(without_position(gang)), placed_tasks=0, progress_time=inputs.stamp)
    return _move(inputs, gang, GangPhase.PLACING)


def _admit_if_whole(inputs: Inputs, status: FrameworkStatus, gang: GangStatus) -> GangStatus:
    if gang.phase is not GangPhase.PLACING or not placement.is_whole(inputs, status, gang):
        return gang
    gang = placement.recounted(inputs, status, gang)  # a task that has just been retried has left its node
    if not placement.is_whole(inputs, status, gang):
        return gang
    without_backoff = GangStatus(**{name: getattr(gang, name) for name in _KEPT_AT_ADMISSION})
    return _move(inputs, without_backoff, GangPhase.ADMITTED)


def _keeps_reservation(inputs: Inputs, status: FrameworkStatus, ending: EndAttempt) -> bool:
    if ending.requeue:
        return ending.requeue.keeps_reservation
    return placement.phase(status) is GangPhase.ADMITTED and _retries_soon(inputs, status)


def _retries_soon(inputs: Inputs, status: FrameworkStatus) -> bool:
    """For an attempt that has just got its outcome."""
    outcome, decision = (
        status.attempt_status.completion_status,
        retry.decide(inputs.framework.spec.retry_policy, status),
    )
    if not (outcome and decision) or outcome.code in codes.PAUSES - _KEEP_THEIR_ROOM or decision.conflict:
        return False
    if status.attempt_status.stage and outcome.code not in _KEEP_THEIR_ROOM:  # the first stage needs other nodes
        return False
    return retry.backoff_sec(status, decision) <= times.LONGEST_RESERVED_DELAY_SEC


def _release(inputs: Inputs, gang: GangStatus, is_empty: bool) -> GangStatus:
    """Whatever ends an attempt during placement, the token moves on only once its pods are gone."""
    if gang.phase is GangPhase.PLACING:
        gang = _move(inputs, gang, GangPhase.RELEASING)
    if gang.phase is not GangPhase.RELEASING or not is_empty:
        return gang
    return _move(inputs, replace(backoff.counted_from_release(inputs, gang), blocked_by=UNSET), GangPhase.WAITING)


def _move(inputs: Inputs, gang: GangStatus, phase: GangPhase) -> GangStatus:
    PHASES.check(gang.phase, phase)
    return replace(gang, phase=phase, since=inputs.stamp, alone_since=UNSET)
