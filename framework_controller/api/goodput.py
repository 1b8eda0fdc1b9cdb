"""Where a Framework's time has gone."""

from datetime import datetime

from msgspec import structs

from framework_controller.api.status import Activity, FrameworkStatus, SecondsSpent

HOLDING_GPUS = tuple(each for each in Activity if each not in (Activity.QUEUED, Activity.SUSPENDED))


def seconds_spent(status: FrameworkStatus, now: float) -> dict[str, int]:
    """By activity, with the time that is not stored yet."""
    spent: dict[str, int] = structs.asdict(status.seconds_spent or SecondsSpent())
    if status.activity and status.activity_since:
        spent[status.activity] += max(int(now - status.activity_since.timestamp()), 0)
    return spent


def stretches_of(
    status: FrameworkStatus, activity: Activity, start: datetime, end: datetime
) -> list[tuple[datetime, datetime]]:
    """When it was at that activity between two moments, as far as the timeline remembers."""
    periods = status.timeline or ()
    ends = [*(each.since for each in periods[1:]), end]
    cut = (
        (max(each.since, start), min(until, end))
        for each, until in zip(periods, ends, strict=False)
        if each.activity is activity
    )
    return [(since, until) for since, until in cut if since < until]


def goodput(spent: dict[str, int]) -> float | None:
    """The share of its time on the nodes that a job has been at work. None before it has had any."""
    held = sum(spent[each] for each in HOLDING_GPUS)
    return spent[Activity.RUNNING] / held if held else None


def is_known(status: FrameworkStatus) -> bool:
    """Not for a job that has run again, and has shown neither steps nor checkpoints."""
    if status.progress and (status.progress.step is not None or status.progress.checkpoint_time):
        return True
    stopped = (each for each in status.previous_attempts if not each.completion_status.succeeded)
    return not (status.paused_runs or any(each.run_time for each in stopped))
