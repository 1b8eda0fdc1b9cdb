"""One gang's way through its phases."""

from msgspec import UNSET
from msgspec.structs import replace

from framework_controller.api.grant import wants_turn
from framework_controller.api.status import FrameworkStatus, GangPhase, GangStatus, State
from framework_controller.reconcile.features.gang import placement, setbacks, standing
from framework_controller.reconcile.features.gang.kueue import admission
from framework_controller.reconcile.features.gang.rules import Yield
from framework_controller.reconcile.features.gang.setbacks import Setback
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.machine import Machine
from framework_controller.reconcile.model.verdict import Verdict

PHASES = Machine(
    {
        GangPhase.WAITING: {GangPhase.PLACING: "it gets the token"},
        GangPhase.PLACING: {GangPhase.ADMITTED: "every pod has a node that answers", GangPhase.RELEASING: "outcome"},
        GangPhase.RELEASING: {GangPhase.WAITING: "its pods have gone"},
        GangPhase.ADMITTED: {GangPhase.WAITING: "a retry, or the next stage"},
    }
)

_KEPT_AT_ADMISSION = ("phase", "since", "placed_tasks", "nodes", "backfill", "admitted_tasks", "admitted_gpus")


def advance(inputs: Inputs, status: FrameworkStatus, verdict: Verdict | None) -> FrameworkStatus:
    framework, gang = inputs.framework, status.gang
    if not (framework.spec.gang and gang):
        return status
    if isinstance(verdict, Yield):
        gang = setbacks.apply(inputs, framework.spec.gang, replace(gang, obstacle=verdict.obstacle), verdict.setback)
    if status.attempt_status.completion_status:
        gang = standing.out_of_line(gang if _keeps_room(inputs, status, verdict) else standing.without_room(gang))
        gang = _release(inputs, gang, is_empty=status.state is State.ATTEMPT_COMPLETED)
    elif _has_new_stage(inputs, status):  # what the queue has decided was for the last
        gang = standing.without_room(standing.out_of_line(gang))
        gang = _rejoin(inputs, gang) if gang.phase is GangPhase.ADMITTED else gang
    elif gang.phase is GangPhase.WAITING:
        gang = _wait(inputs, status, gang)
    else:
        gang = _admit_if_whole(
            inputs, status, standing.with_terms(inputs, status, standing.with_new_places(inputs, gang))
        )
    return replace(status, gang=standing.with_terms(inputs, status, gang))


def rejoin_queue(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    """A gang that has yielded is in the queue already, with its setbacks."""
    if not status.gang:
        return replace(status, gang=GangStatus(phase=GangPhase.WAITING, since=inputs.stamp))
    if status.gang.phase is GangPhase.ADMITTED:
        return replace(status, gang=_rejoin(inputs, status.gang))
    return status


def _rejoin(inputs: Inputs, gang: GangStatus) -> GangStatus:
    return _move(inputs, replace(gang, placed_tasks=0), GangPhase.WAITING)


def _has_new_stage(inputs: Inputs, status: FrameworkStatus) -> bool:
    stored = inputs.framework.status
    return status.attempt_status.stage != (stored.attempt_status.stage if stored else UNSET)


def _wait(inputs: Inputs, status: FrameworkStatus, gang: GangStatus) -> GangStatus:
    if not wants_turn(inputs.framework, status):
        return standing.without_room(standing.out_of_line(gang))
    if inputs.framework.spec.has_builtin_gang and not inputs.grant.has_token:
        return standing.in_line(inputs, gang)
    is_resting = gang.rest_until and inputs.stamp < gang.rest_until
    if admission.applies(inputs) and (is_resting or not admission.allows_pods(inputs)):
        return gang
    gang = replace(standing.with_room(inputs, gang), placed_tasks=0, progress_time=inputs.stamp)
    return _move(inputs, gang, GangPhase.PLACING)


def _admit_if_whole(inputs: Inputs, status: FrameworkStatus, gang: GangStatus) -> GangStatus:
    if gang.phase is not GangPhase.PLACING or not placement.is_whole(inputs, status, gang):
        return gang
    gang = placement.recounted(inputs, status, gang)  # a task that has just been retried has left its node
    if not placement.is_whole(inputs, status, gang):
        return gang
    without_setbacks = GangStatus(**{name: getattr(gang, name) for name in _KEPT_AT_ADMISSION})
    return _move(inputs, without_setbacks, GangPhase.ADMITTED)


def _keeps_room(inputs: Inputs, status: FrameworkStatus, verdict: Verdict | None) -> bool:
    """For an attempt that has ended. Without a verdict, that was settled in an earlier pass."""
    if inputs.grant.allocation and inputs.grant.allocation.is_preempted:
        return False
    if isinstance(verdict, Yield):
        return verdict.setback is Setback.UNPIN
    return verdict is None or (placement.phase(status) is GangPhase.ADMITTED and standing.retries_soon(inputs, status))


def _release(inputs: Inputs, gang: GangStatus, is_empty: bool) -> GangStatus:
    """Whatever ends an attempt during placement, the token moves on only once its pods are gone."""
    if gang.phase is GangPhase.PLACING:
        gang = _move(inputs, gang, GangPhase.RELEASING)
    if gang.phase is not GangPhase.RELEASING or not is_empty:
        return gang
    if gang.rest_until and gang.rest_until > gang.since:  # the rest begins when the room is free
        gang = replace(gang, rest_until=gang.rest_until + (inputs.stamp - gang.since))
    return _move(inputs, replace(gang, blocked_by=UNSET), GangPhase.WAITING)


def _move(inputs: Inputs, gang: GangStatus, phase: GangPhase) -> GangStatus:
    PHASES.check(gang.phase, phase)
    return replace(gang, phase=phase, since=inputs.stamp, alone_since=UNSET)
