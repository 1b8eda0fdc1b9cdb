"""Keep account of a Framework's time. It is settled when something is stored anyway, so it costs no write."""

from datetime import datetime

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from framework_controller import times
from framework_controller.api import codes, goodput
from framework_controller.api.status import Activity, FrameworkStatus, Period, PreviousAttempt, SecondsSpent, State
from framework_controller.reconcile.agents import leases, progress
from framework_controller.reconcile.model import clocks, retry
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.restart import phases
from framework_controller.reconcile.restart.phases import RunPhase


def with_time_spent(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    activity, attempt, stored = _activity(inputs, status), status.attempt_status, inputs.framework.status
    if status.seconds_spent is None:  # new, or stored by a controller that did not count
        since = (attempt.run_time or status.transition_time) if activity else None
        first = (Period(activity=activity, since=since),) if since else UNSET
        return replace(status, seconds_spent=SecondsSpent(), activity=activity, activity_since=since, timeline=first)
    if (
        activity is status.activity
        and stored
        and (status.progress, status.metrics) == (stored.progress, stored.metrics)
    ):
        return status
    if not activity:
        status = _with_wind_down(inputs, status)
    spent, began = goodput.seconds_spent(status, inputs.now), inputs.stamp
    if activity is Activity.HUNG and attempt.hang and status.activity:  # only now is it known what the silence was
        silence = min(max(int((inputs.stamp - attempt.hang.since).total_seconds()), 0), spent[status.activity])
        spent[status.activity] -= silence
        spent[Activity.HUNG] += silence
        began = attempt.hang.since
    history = status.previous_attempts
    if activity is Activity.RUNNING:
        history = tuple(replace(each, recovery_time=inputs.stamp) if _is_open(each) else each for each in history)
    timeline = _continued(status.timeline or (), activity, began)
    status = replace(status, seconds_spent=SecondsSpent(**spent), previous_attempts=history, timeline=timeline)
    return replace(status, activity=activity, activity_since=inputs.stamp if activity else None)


def _with_wind_down(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    """A last save and the exit are no steps. A longer silence before a success may have been work of another kind."""
    outcome, last = status.attempt_status.completion_status, status.progress
    if not (outcome and outcome.succeeded and last and last.step is not None):
        return status
    is_brief = inputs.now <= last.time.timestamp() + times.WIND_DOWN_SEC
    return clocks.reassigned(inputs, status, last.time, inputs.stamp, Activity.SAVING) if is_brief else status


def _continued(timeline: tuple[Period, ...], activity: Activity | UnsetType, since: datetime) -> tuple[Period, ...]:
    if timeline and timeline[-1].since >= since:  # the last period has had no time
        timeline, since = timeline[:-1], timeline[-1].since
    if timeline and timeline[-1].activity is activity:
        return timeline
    return (*timeline, Period(activity=activity, since=since))[-clocks.PERIODS_KEPT :]


def _activity(inputs: Inputs, status: FrameworkStatus) -> Activity | UnsetType:
    spec, attempt = inputs.framework.spec, status.attempt_status
    if outcome := attempt.completion_status:
        if status.state is State.COMPLETED or not retry.decide(spec.retry_policy, status):
            return UNSET
        if spec.suspend:
            return Activity.SUSPENDED
        if outcome.code in codes.PAUSES:
            return Activity.QUEUED
        return Activity.STARTING if outcome.succeeded else Activity.RECOVERING
    if attempt.admit_time is None:
        return Activity.SUSPENDED if spec.suspend else Activity.QUEUED
    if (phase := phases.of(status)) not in (RunPhase.RUNNING, RunPhase.SAVING):
        return Activity.HUNG if phase is RunPhase.HUNG else Activity.RECOVERING
    if spec.recovery and leases.is_in_doubt(inputs, status):
        return Activity.RECOVERING
    if attempt.run_time and (status.activity is Activity.RUNNING or not progress.awaits_first_step(inputs, status)):
        return Activity.RUNNING
    return Activity.RECOVERING if any(map(_is_open, status.previous_attempts)) else Activity.STARTING


def _is_open(run: PreviousAttempt) -> bool:
    """It failed, and the job has not been at work since."""
    return run.finish_time is not None and run.recovery_time is None and not run.completion_status.succeeded
