"""A hang is silence of the whole job, since often only one rank prints.

It takes two steps. The hang is stored, which orders the agents to dump their stacks. The verdict follows when they
have, since an outcome cannot be changed to name the suspect later.

Agents report their own silence, and the controller has no timer for it. A controller that is cut off or new can then
never mistake its own deafness for a hang.
"""

from datetime import UTC, datetime

from framework_controller.api.status import FrameworkStatus, Hang, State
from framework_controller.reconcile.agents import pauses, watched
from framework_controller.reconcile.model.inputs import Inputs


def detected(inputs: Inputs, status: FrameworkStatus) -> Hang | None:
    silence = _silence(inputs, status)
    if silence is None or inputs.now < silence[1]:
        return None
    return Hang(since=datetime.fromtimestamp(int(silence[0]), UTC), detection_time=inputs.stamp)


def next_moment(inputs: Inputs, status: FrameworkStatus) -> float | None:
    silence = _silence(inputs, status)
    return silence[1] if silence else None


def _silence(inputs: Inputs, status: FrameworkStatus) -> tuple[float, float] | None:
    """Since when, and from when that is a hang. Every task must say so itself: one that is not heard may be at work."""
    if not (timeout := pauses.hang_timeout_sec(inputs.framework.spec.recovery, status)):
        return None
    silent, ends = [], [0.0]
    for each in watched.everyone(inputs, status):
        own = each.task.attempt_status
        if each.task.state is State.COMPLETED:
            ends.append((own.finish_time or each.task.transition_time).timestamp())
        elif each.is_open and each.current and each.current.report.is_silent and each.current.lost_at is None:
            silent.append((each.current, own.start_time.timestamp()))
        elif not each.task.deletion_pending:
            return None
    last_step = max((heard.progress_at or 0 for heard, _ in silent if heard.report.has_stepped), default=0)
    # A quiet rank never steps. It is past its start-up if another has stepped since its pod was asked for.
    if not silent or any(heard.report.is_starting and last_step < asked_at for heard, asked_at in silent):
        return None
    since = max(*ends, *(heard.progress_at or heard.began_or_failed_at for heard, _ in silent))
    return since, max(ends) + timeout
