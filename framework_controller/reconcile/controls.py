"""Suspension and the two time limits. Their clocks are in the status, so a restart neither stops nor resets them."""

from msgspec.structs import replace

from framework_controller.api import codes
from framework_controller.api.status import FrameworkOutcome, FrameworkStatus, State, TaskStatus
from framework_controller.reconcile.explain import tasks as explain
from framework_controller.reconcile.explain.cause import line
from framework_controller.reconcile.gang import placement
from framework_controller.reconcile.lifecycle import end, with_attempt
from framework_controller.reconcile.turn import Turn

_SUSPENDED = codes.SUSPENDED.outcome(FrameworkOutcome, "The Framework was suspended")


def enforce(turn: Turn, status: FrameworkStatus) -> FrameworkStatus:
    """For an attempt without an outcome."""
    spec = turn.framework.spec
    if is_past_deadline(turn, status):
        cause = f"The Framework was active for longer than activeDeadlineSec, {spec.active_deadline_sec} s"
        return end(turn, status, codes.DEADLINE_EXCEEDED.outcome(FrameworkOutcome, cause))
    has_token = spec.gang is not None and placement.may_create(turn, status)
    if spec.suspend and (status.attempt_status.config_map_uid or has_token):
        return end(turn, status, _SUSPENDED)
    admitted = status.attempt_status.admit_time
    if spec.start_timeout_sec and admitted:
        # A task that a later scale-up added must not bring down those that run.
        late = [task for task in status.attempt_status.tasks if task.start_time <= admitted and not _has_started(task)]
        if late and turn.reached(admitted.timestamp() + spec.start_timeout_sec):
            why = line(explain.causes(turn, status)) or f"{late[0].attempt_status.pod_name} is still starting"
            cause = f"{len(late)} of {spec.task_total} tasks had not started after {spec.start_timeout_sec} s: {why}"
            return end(turn, status, codes.START_TIMED_OUT.outcome(FrameworkOutcome, cause))
    return status


def note_admission(turn: Turn, status: FrameworkStatus) -> FrameworkStatus:
    attempt = status.attempt_status
    begun = attempt.config_map_uid is not None or not turn.framework.spec.is_held
    if (begun and placement.is_admitted(turn, status)) == (attempt.admit_time is not None):
        return status
    return with_attempt(status, admit_time=None if attempt.admit_time else turn.stamp)


def is_past_deadline(turn: Turn, status: FrameworkStatus) -> bool:
    limit = turn.framework.spec.active_deadline_sec
    if limit is None:
        return False
    left = limit - (status.active_sec or 0)
    return left <= 0 or (status.active_since is not None and turn.reached(status.active_since.timestamp() + left))


def count_active_time(turn: Turn, status: FrameworkStatus) -> FrameworkStatus:
    attempt = status.attempt_status
    outcome = attempt.completion_status
    paused = outcome is not None and (outcome.code in codes.PAUSES or bool(turn.framework.spec.suspend))
    active = attempt.admit_time is not None and not paused and status.state is not State.COMPLETED
    if status.active_sec is None:  # new, or stored by a controller that did not count
        status = replace(status, active_sec=0, active_since=status.start_time if active else None)
    elif active and status.active_since is None:
        status = replace(status, active_since=turn.stamp)
    elif not active and status.active_since is not None:
        spent = max(int((turn.stamp - status.active_since).total_seconds()), 0)
        return replace(status, active_sec=(status.active_sec or 0) + spent, active_since=None)
    return status


def _has_started(task: TaskStatus) -> bool:
    outcome = task.attempt_status.completion_status
    ran = task.run_time or task.has_run or (outcome and outcome.pod and outcome.pod.containers)
    return bool(ran) or task.deletion_pending or task.state is State.COMPLETED
