"""When an elastic job may resize. Each change costs a restart, so it must not flap. The queue and the job both ask."""

import math
from datetime import datetime, timedelta

from framework_controller import times
from framework_controller.api.backoff import doubled
from framework_controller.api.status import Activity, FrameworkStatus, GangPhase, Resizing, RolePhase


def may_resize(status: FrameworkStatus) -> bool:
    """Not once a task of an elastic role has succeeded: the job is about to end, and that task would run again."""
    attempt = status.attempt_status
    if attempt.completion_status or not (status.gang and status.gang.phase is GangPhase.ADMITTED):
        return False
    if attempt.restart:  # every task runs again anyway
        return True
    elastic = (task for role in attempt.present_roles if role.task_number for task in role.task_statuses)
    return not any((outcome := task.attempt_status.completion_status) and outcome.succeeded for task in elastic)


def allowed_from(status: FrameworkStatus) -> float:
    attempt, resizing = status.attempt_status, status.resizing
    if status.activity is not Activity.RUNNING or not attempt.admit_time or attempt.restart or attempt.hang:
        return math.inf
    for role in attempt.present_roles:  # a task that has ended would run again
        if role.phase is RolePhase.AWAITS_READY or any(t.attempt_status.completion_status for t in role.task_statuses):
            return math.inf
    last_run = status.previous_attempts[-1].recovery_time if status.previous_attempts else None
    at_work = max(each for each in (attempt.admit_time, attempt.run_time, attempt.restart_time, last_run) if each)
    return max(at_work.timestamp() + times.CALM_BEFORE_GROWTH_SEC, resizing.grows_from.timestamp() if resizing else 0)


def after_change(status: FrameworkStatus, has_shrunk: bool, now: datetime) -> Resizing:
    """The pause doubles with each separate shrink, since room that was lost once may soon be lost again."""
    last = status.resizing
    shrinks = last.shrinks if last and now.timestamp() < last.grows_from.timestamp() + times.SHRINK_FORGOTTEN_SEC else 0
    # A drain takes pods one by one, so a shrink counts once with an earlier one whose pause is still running.
    # Only a shrink leaves a pause that is longer than the calm.
    if has_shrunk and last and shrinks and (last.grows_from - now).total_seconds() > times.CALM_BEFORE_GROWTH_SEC:
        shrinks -= 1
    pause = (
        doubled(times.FIRST_GROWTH_BACKOFF_SEC, shrinks, times.LONGEST_GROWTH_BACKOFF_SEC)
        if has_shrunk
        else times.CALM_BEFORE_GROWTH_SEC
    )
    return Resizing(grows_from=now + timedelta(seconds=pause), shrinks=shrinks + has_shrunk)
