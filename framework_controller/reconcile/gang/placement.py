"""One gang's way through its phases.

    Waiting -> Placing -> Admitted          every pod has a node, and the gate opens
       ^          |
       +---- Releasing                      it yields with -130, and keeps the token until its pods are gone

With an outside provider there is no waiting and no yielding: that scheduler keeps the queue.
"""

import zlib
from datetime import timedelta

from msgspec.structs import replace

from framework_controller.api import codes
from framework_controller.api.spec import Gang
from framework_controller.api.status import FrameworkOutcome, FrameworkStatus, GangPhase, GangStatus, State, TaskStatus
from framework_controller.reconcile.explain import tasks as explain
from framework_controller.reconcile.gang.arbiter import wants_turn
from framework_controller.reconcile.lifecycle import end
from framework_controller.reconcile.turn import Turn

# How long without progress ends a try: if the scheduler has refused the remaining pods, and if it has not.
REFUSED_PATIENCE_SEC = 3
SILENT_PATIENCE_SEC = 15
_REST_SEC = (2, 5)
_MOST_DOUBLINGS = 16


def join_queue(turn: Turn, status: FrameworkStatus) -> FrameworkStatus:
    """For a new attempt. One that follows a yield keeps its record."""
    if turn.framework.spec.gang and (not status.gang or status.gang.phase is GangPhase.ADMITTED):
        return replace(status, gang=GangStatus(phase=GangPhase.WAITING, since=turn.stamp))
    return status


def may_create(turn: Turn, status: FrameworkStatus) -> bool:
    return turn.framework.spec.gang is None or (bool(status.gang) and not _is(status, GangPhase.WAITING))


def is_admitted(turn: Turn, status: FrameworkStatus) -> bool:
    return turn.framework.spec.gang is None or _is(status, GangPhase.ADMITTED)


def yield_if_disturbed(turn: Turn, status: FrameworkStatus) -> FrameworkStatus:
    """Behind the gate no work has begun, so a pod that is evicted there is no failure of the job."""
    if not (status.gang and turn.framework.spec.has_builtin_gang and _is(status, GangPhase.PLACING)):
        return status
    for task in status.attempt_status.tasks:
        outcome = task.attempt_status.completion_status
        if outcome and codes.TRANSIENT in (outcome.type.attributes or ()):
            cause = f"{task.attempt_status.pod_name} was lost during placement ({outcome.phrase})"
            return _yield(turn, status, _rested(turn, status.gang), cause)
    return status


def advance(turn: Turn, status: FrameworkStatus) -> FrameworkStatus:
    """For an attempt without an outcome."""
    spec, gang = turn.framework.spec.gang, status.gang
    if not (spec and gang):
        return status
    builtin = turn.framework.spec.has_builtin_gang
    if gang.phase is GangPhase.WAITING:
        if not (wants_turn(turn.framework, status) and (turn.ruling.has_token or not builtin)):
            return status
        return _enter(turn, status, replace(gang, placed_tasks=0, progress_time=turn.stamp), GangPhase.PLACING)
    tasks = [task for task in status.attempt_status.tasks if not task.deletion_pending]
    unplaced = [task for task in tasks if not task.attempt_status.pod_node_name and task.state is not State.COMPLETED]
    if gang.phase is GangPhase.ADMITTED:
        return _guard_retries(turn, status, spec, gang, unplaced) if builtin else status
    if tasks and not unplaced:
        return _enter(
            turn, status, GangStatus(phase=gang.phase, since=gang.since, placed_tasks=len(tasks)), GangPhase.ADMITTED
        )
    gang = replace(gang, placed_tasks=len(tasks) - len(unplaced))
    if turn.framework.status and _progress(status) > _progress(turn.framework.status):
        gang = replace(gang, progress_time=turn.stamp)
    status = replace(status, gang=gang)
    return _yield_if_due(turn, status, spec, gang, unplaced) if builtin else status


def follow_outcome(turn: Turn, status: FrameworkStatus) -> FrameworkStatus:
    """Whatever ends an attempt during placement, the token moves on only once its pods are gone."""
    if status.gang and status.attempt_status.completion_status and _is(status, GangPhase.PLACING):
        status = _enter(turn, status, status.gang, GangPhase.RELEASING)
    if status.gang and status.state is State.ATTEMPT_COMPLETED and _is(status, GangPhase.RELEASING):
        gang = status.gang
        if gang.rest_until and gang.rest_until > gang.since:  # the rest begins when the room is free
            gang = replace(gang, rest_until=gang.rest_until + (turn.stamp - gang.since))
        status = _enter(turn, status, gang, GangPhase.WAITING)
    return status


def is_stalled(turn: Turn, gang: GangStatus) -> bool:
    return gang.stalled_until is not None and not turn.reached(gang.stalled_until.timestamp())


def _yield_if_due(
    turn: Turn, status: FrameworkStatus, spec: Gang, gang: GangStatus, unplaced: list[TaskStatus]
) -> FrameworkStatus:
    ruling, stalled = turn.ruling, is_stalled(turn, gang)
    obstacle = explain.obstacle(turn, status)
    progress = (gang.progress_time or gang.since).timestamp()
    if not turn.reached(progress + (REFUSED_PATIENCE_SEC if obstacle else SILENT_PATIENCE_SEC)):
        return status
    gang = replace(gang, obstacle=obstacle or "the scheduler has not answered")
    cause = f"{gang.placed_tasks} of {gang.placed_tasks + len(unplaced)} pods placed: {gang.obstacle}"
    if not ruling.is_head:
        return _yield(turn, status, gang, cause)

    quiet = turn.reached(progress + SILENT_PATIENCE_SEC)
    # Two queues that each hold a part wait for each other, unless a running gang will make room.
    if ruling.has_senior_elsewhere and gang.placed_tasks and quiet and (stalled or not ruling.others_run):
        return _yield(turn, status, _rested(turn, gang), cause)
    alone = not (ruling.others_run or ruling.others_hold)
    # A longer hold serves to outlast other gangs. With none about, it would only block other queues.
    patience = SILENT_PATIENCE_SEC if gang.stalls and not stalled else spec.placement_timeout_sec
    hopeless = ruling.alone_since is not None and turn.reached(max(progress, ruling.alone_since) + patience)
    if not hopeless and not turn.reached(gang.since.timestamp() + _hold_sec(turn, spec, gang, stalled)):
        return status
    if alone and not stalled:
        penalty = timedelta(seconds=min(spec.placement_timeout_sec << 2 * min(gang.stalls + 1, 8), 1 << 31))
        gang = replace(gang, stalls=gang.stalls + 1, stalled_until=turn.stamp + penalty, rounds_lost=0)
    elif not stalled:
        gang = replace(gang, rounds_lost=gang.rounds_lost + 1)
    return _yield(turn, status, _rested(turn, gang), cause)


def _hold_sec(turn: Turn, spec: Gang, gang: GangStatus, stalled: bool) -> float:
    if turn.ruling.has_senior_elsewhere:  # jitter that a restart does not redraw
        return spec.placement_timeout_sec * (1 + zlib.crc32(turn.framework.metadata.uid.encode()) % 100 / 500)
    return spec.placement_timeout_sec << (0 if stalled else min(gang.rounds_lost, _MOST_DOUBLINGS))


def _guard_retries(
    turn: Turn, status: FrameworkStatus, spec: Gang, gang: GangStatus, unplaced: list[TaskStatus]
) -> FrameworkStatus:
    """A member that cannot come back would leave the rest holding their nodes for nothing."""
    for task in unplaced:
        attempt = task.attempt_status
        is_member = task.start_time <= gang.since and attempt.id > 0 and not attempt.completion_status
        if is_member and turn.reached(attempt.start_time.timestamp() + spec.placement_timeout_sec):
            cause = f"the retry of {attempt.pod_name} found no node in {spec.placement_timeout_sec} s"
            return end(turn, status, codes.YIELDED.outcome(FrameworkOutcome, cause))
    return status


def _yield(turn: Turn, status: FrameworkStatus, gang: GangStatus, cause: str) -> FrameworkStatus:
    return end(turn, replace(status, gang=gang), codes.YIELDED.outcome(FrameworkOutcome, cause))


def _rested(turn: Turn, gang: GangStatus) -> GangStatus:
    return replace(gang, rest_until=turn.stamp + timedelta(seconds=turn.rng.randint(*_REST_SEC)))


def _enter(turn: Turn, status: FrameworkStatus, gang: GangStatus, phase: GangPhase) -> FrameworkStatus:
    turn.urgent = True
    return replace(status, gang=replace(gang, phase=phase, since=turn.stamp))


def _is(status: FrameworkStatus, phase: GangPhase) -> bool:
    return status.gang.phase is phase if status.gang else False


def _progress(status: FrameworkStatus) -> int:
    attempts = [task.attempt_status for task in status.attempt_status.tasks]
    return sum(bool(each.pod_uid) + bool(each.pod_node_name) for each in attempts)
