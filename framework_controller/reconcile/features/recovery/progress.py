"""`status.progress`. Agents tell it with their heartbeats, and it is stored seldom."""

from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from framework_controller.api.spec import Recovery
from framework_controller.api.status import Activity, FrameworkStatus, Progress
from framework_controller.reconcile.features.recovery import watched, wrapping
from framework_controller.reconcile.model.inputs import Inputs

WRITE_INTERVAL_SEC = 30
_LOOK_SEC = 10
_JITTER = timedelta(seconds=1)  # the same progress, told twice, may fall into the next second


def renewed(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    attempt, old = status.attempt_status, status.progress
    has_ended = attempt.run_outcome is not None or bool(attempt.hang)
    is_first = not old or (status.activity is not Activity.RUNNING and old.time <= attempt.run_start)
    if not (has_ended or is_first or inputs.now >= _due(status)):
        return status
    reports = [
        (moment, heard.report.step)
        for each in watched.everyone(inputs, status)
        if (heard := each.current) and (moment := heard.progress_at)
    ]
    if not reports:
        return status
    moment, step = max(reports, key=lambda each: each[0])
    new = Progress(step=step, time=datetime.fromtimestamp(int(moment), UTC))
    is_news = not old or new.time > old.time + _JITTER or (new.step != old.step and new.time >= old.time)
    return replace(status, progress=new) if is_news else status


def next_moment(inputs: Inputs, status: FrameworkStatus) -> float | None:
    if not inputs.endpoint or status.activity is Activity.QUEUED:
        return None
    return _due(status) if inputs.now < _due(status) else inputs.now + _LOOK_SEC


def awaits_first_step(inputs: Inputs, status: FrameworkStatus) -> bool:
    """Only a pattern tells a step from the rest, and only where some agent can report one."""
    if not wrapping.usable_pattern(inputs.framework.spec.recovery or Recovery()):
        return False
    has_agents = False
    for each in watched.everyone(inputs, status):
        if each.has_agent and not each.is_missing(inputs):
            if each.current and each.current.report.has_stepped:
                return False
            has_agents = True
    return has_agents


def _due(status: FrameworkStatus) -> float:
    """New progress settles secondsSpent, so that says when it was last written, to a second."""
    return (status.activity_since or status.start_time).timestamp() + WRITE_INTERVAL_SEC + 1
