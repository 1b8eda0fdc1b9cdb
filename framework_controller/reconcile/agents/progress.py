"""`status.progress`. Agents tell it with their heartbeats, and it is stored seldom. The figures share its writes."""

from datetime import UTC, datetime, timedelta

from msgspec import UNSET
from msgspec.structs import replace

from framework_controller import times
from framework_controller.api.run_status import Progress
from framework_controller.api.spec import Recovery
from framework_controller.api.status import Activity, FrameworkStatus
from framework_controller.reconcile.agents import figures, pauses, setbacks, settings, watched
from framework_controller.reconcile.model.inputs import Inputs

_JITTER = timedelta(seconds=1)  # the same progress, told twice, may fall into the next second


def renewed(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    if not inputs.framework.spec.recovery:
        return status
    attempt, old = status.attempt_status, status.progress
    # What a task has reported goes with its pod, and the one that prints may be the first to finish.
    finishing = (watched.is_news(inputs, each.role, each.task) for each in watched.unsteady(inputs, status))
    has_ended = attempt.run_outcome or attempt.hang or any(finishing)
    is_first = not old or (status.activity is not Activity.RUNNING and old.time <= attempt.run_start)
    retiring = list(watched.retiring(inputs, status))
    is_due = has_ended or retiring or inputs.now >= _due(status) or figures.are_in_log(inputs, status)
    if not (is_due or is_first):
        return status
    tasks = list(watched.everyone(inputs, status))
    status = _with_checkpoint(_with_step(setbacks.with_onset(inputs, status, tasks), tasks), tasks)
    if not is_due and status.progress == old:
        return status
    if inputs.framework.spec.recovery.auto_hang_timeout:
        status = pauses.learnt(status, tasks)
    return figures.renewed(inputs, status, tasks + retiring)


def step_of_this_run(inputs: Inputs, status: FrameworkStatus) -> int | None:
    progress = _with_step(status, list(watched.everyone(inputs, status))).progress
    return progress.step if progress and progress.time >= status.attempt_status.run_start else None


def _with_checkpoint(status: FrameworkStatus, tasks: list[watched.Watched]) -> FrameworkStatus:
    told = [(h.at - own.age_sec, own.step) for each in tasks if (h := each.current) and (own := h.report.checkpoint)]
    if not told:
        return status
    moment, step = max(told, key=lambda each: each[0])
    time, old = datetime.fromtimestamp(int(moment), UTC), status.progress
    if old and old.checkpoint_time and time <= old.checkpoint_time + _JITTER and step in (None, old.checkpoint_step):
        return status
    known = {"checkpoint_time": time, "checkpoint_step": UNSET if step is None else step}
    return replace(status, progress=replace(old or Progress(time=time), **known))


def _with_step(status: FrameworkStatus, tasks: list[watched.Watched]) -> FrameworkStatus:
    old = status.progress
    reports = [(moment, heard.report) for each in tasks if (heard := each.current) and (moment := heard.progress_at)]
    old_step = old.step if old else None
    if not reports or (old_step is not None and not any(report.has_stepped for _, report in reports)):
        return status
    time = datetime.fromtimestamp(int(max(moment for moment, _ in reports)), UTC)
    # Often only one rank counts steps, while all print.
    counted = [(moment, report.step) for moment, report in reports if report.step is not None]
    moment, step = max(counted, default=(0.0, None))
    if old and not all(each.is_open and each.current for each in tasks) and moment < (old.time - _JITTER).timestamp():
        step = old_step  # it came from a task that is no longer heard
    is_news = not old or time > old.time + _JITTER or step != old_step
    new = replace(old, step=step, time=max(time, old.time)) if old else Progress(step=step, time=time)
    return replace(status, progress=new) if is_news else status


def next_moment(inputs: Inputs, status: FrameworkStatus) -> float | None:
    if not inputs.endpoint or status.activity is Activity.QUEUED:
        return None
    return _due(status) if inputs.now < _due(status) else inputs.now + times.PROGRESS_CHECK_SEC


def awaits_first_step(inputs: Inputs, status: FrameworkStatus) -> bool:
    """Only for a job that is known to show steps, and where some agent can report one."""
    has_shown_steps = status.progress and status.progress.step is not None and not status.attempt_status.stage
    has_pattern = "progressPattern" in settings.usable_patterns(inputs.framework.spec.recovery or Recovery())
    if not (has_pattern or has_shown_steps):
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
    return (status.activity_since or status.start_time).timestamp() + times.PROGRESS_WRITE_SEC + 1
