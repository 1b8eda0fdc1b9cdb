"""Correct `secondsSpent` and the timeline. Only later is it known that some time at work gave nothing that is kept."""

from datetime import datetime

from msgspec.structs import replace

from framework_controller.api import goodput
from framework_controller.api.status import Activity, FrameworkStatus, Period, SecondsSpent
from framework_controller.reconcile.model.inputs import Inputs

PERIODS_KEPT = 60


def reassigned(
    inputs: Inputs, status: FrameworkStatus, since: datetime, until: datetime, to: Activity
) -> FrameworkStatus:
    """The time between those moments that counts as running, as far as the timeline remembers it."""
    stretches = goodput.stretches_of(status, Activity.RUNNING, since, min(until, inputs.stamp))
    if not (stretches and status.timeline and status.seconds_spent):
        return status
    spent = goodput.seconds_spent(status, inputs.now)
    moved = min(int(sum((end - start).total_seconds() for start, end in stretches)), spent[Activity.RUNNING])
    spent[Activity.RUNNING] -= moved
    spent[to] += moved
    changes = {end: Period(activity=Activity.RUNNING, since=end) for _, end in stretches}
    changes |= {each.since: each for each in status.timeline}
    changes |= {start: Period(activity=to, since=start) for start, _ in stretches}
    timeline: list[Period] = []
    for _, period in sorted(changes.items()):
        if not timeline or timeline[-1].activity is not period.activity:
            timeline.append(period)
    status = replace(status, seconds_spent=SecondsSpent(**spent), timeline=tuple(timeline[-PERIODS_KEPT:]))
    return replace(status, activity_since=inputs.stamp) if status.activity else status
