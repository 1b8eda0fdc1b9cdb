"""What a run's first steps tell of the time before them: how long its start-up took, and which work was lost."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from msgspec import UNSET
from msgspec.structs import replace

from framework_controller.api.run_status import Onset, Setback
from framework_controller.api.runs import RunId, earlier_runs
from framework_controller.api.status import Activity, FrameworkStatus, Point, RolePhase
from framework_controller.reconcile.agents.watched import Watched
from framework_controller.reconcile.model import clocks
from framework_controller.reconcile.model.inputs import Inputs

SETBACKS_KEPT = 10

_ROUNDING_SEC = 0.1  # of the history's times


def with_onset(inputs: Inputs, status: FrameworkStatus, tasks: Sequence[Watched]) -> FrameworkStatus:
    """Once for each run, and before its checkpoints are in the status."""
    run, known = str(RunId.of(status.attempt_status)), status.onset
    if known and known.run == run:
        return status
    heard = [(each.current, onset) for each in tasks if each.current and (onset := each.current.report.onset)]
    # An agent that has not begun this run tells of its last. A bar of another length may be that of some preparation.
    heard = [pair for pair in heard if pair[0].at - pair[1].age_sec >= status.attempt_status.run_start.timestamp()]
    fitting = [pair for pair in heard if not (known and known.bar_length) or pair[1].bar_length == known.bar_length]
    if not fitting:
        return _without_steps(inputs, status, run)
    report, onset = max(fitting, key=lambda pair: pair[1].after_step)
    began = datetime.fromtimestamp(int(report.at - onset.age_sec), UTC)
    status = replace(status, onset=Onset(run=run, bar_length=onset.bar_length or UNSET))
    stage_began, run_start = _stage_began(status), status.attempt_status.run_start
    # runStart has only whole seconds, and this run's first step may be in the history already.
    until = min(run_start.timestamp() + 1, report.at - onset.age_sec - _ROUNDING_SEC) - status.start_time.timestamp()
    before = [e for e in status.step_history or () if stage_began <= _time(status, e.seconds) and e.seconds < until]
    # Earlier runs that made no step were all start-up.
    status = clocks.reassigned(inputs, status, run_start if before else stage_began, began, Activity.STARTING)
    if not (before and _follows_a_stop(status)):
        return status
    kept_until = _time(status, _reached_at(before, onset.after_step))
    return _with_setback(inputs, status, max(kept_until, stage_began), before[-1].step, onset.after_step)


def _without_steps(inputs: Inputs, status: FrameworkStatus, run: str) -> FrameworkStatus:
    """A job that tells only of its checkpoints is taken to go on from the last."""
    progress, attempt = status.progress, status.attempt_status
    if not (progress and progress.step is None and progress.checkpoint_time and attempt.run_time):
        return status
    status = replace(status, onset=Onset(run=run))
    is_earlier = progress.checkpoint_time < attempt.run_start and _follows_a_stop(status)
    return _with_setback(inputs, status, progress.checkpoint_time, None, None) if is_earlier else status


def _with_setback(
    inputs: Inputs, status: FrameworkStatus, since: datetime, from_step: int | None, to_step: int | None
) -> FrameworkStatus:
    before = status.seconds_spent.redone if status.seconds_spent else 0
    status = clocks.reassigned(inputs, status, since, status.attempt_status.run_start, Activity.REDONE)
    seconds = (status.seconds_spent.redone if status.seconds_spent else 0) - before
    if not (seconds or (from_step or 0) > (to_step or 0)):
        return status
    losers = (each for each in reversed(status.previous_attempts) if each.progress)
    paused = RunId.of(status.paused_runs[-1]) if status.paused_runs else RunId(0, 0)
    loser = max(next(map(RunId.of, losers), paused), paused)
    new = Setback(run=str(loser), time=inputs.stamp, from_step=from_step, to_step=to_step, seconds=seconds)
    return replace(status, setbacks=(*(status.setbacks or ()), new)[-SETBACKS_KEPT:])


def _reached_at(history: Sequence[Point], step: int) -> float:
    """The history is thin, and goes back after each earlier loss. Its end may be a heartbeat old."""
    index = next((at for at in reversed(range(len(history))) if (history[at].step or 0) <= step), None)
    if index is None:
        return 0
    point = history[index]
    early, late = (point, history[index + 1]) if index + 1 < len(history) else (history[max(index - 1, 0)], point)
    steps = (late.step or 0) - (early.step or 0)
    return point.seconds + ((step - (point.step or 0)) * (late.seconds - early.seconds) / steps if steps > 0 else 0)


def _follows_a_stop(status: FrameworkStatus) -> bool:
    """After a success, a job that is run again does new work."""
    return bool(runs := earlier_runs(status)) and runs[max(runs)] != "Succeeded"


def _stage_began(status: FrameworkStatus) -> datetime:
    over = (role for role in status.attempt_status.roles if role.phase is RolePhase.OVER)
    ends = (task.attempt_status.finish_time for role in over for task in role.task_statuses)
    return max(filter(None, ends), default=status.start_time)


def _time(status: FrameworkStatus, seconds: float) -> datetime:
    return status.start_time + timedelta(seconds=int(min(seconds, 1e9)))
