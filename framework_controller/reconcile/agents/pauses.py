"""`recovery.autoHangTimeout`: how long a job may be silent follows from the pauses after which it went on."""

import itertools
import math
from collections.abc import Sequence

from msgspec.structs import replace

from framework_controller import times
from framework_controller.api.backoff import doubled
from framework_controller.api.spec import Recovery
from framework_controller.api.status import FrameworkStatus, SecondsSpent
from framework_controller.reconcile.agents.watched import Watched

_MARGIN = 3


def hang_timeout_sec(recovery: Recovery | None, status: FrameworkStatus) -> int | None:
    if not (recovery and recovery.auto_hang_timeout):
        return recovery.hang_timeout_sec if recovery else None
    spent = status.seconds_spent or SecondsSpent()
    is_known = spent.running + spent.redone >= times.PAUSES_KNOWN_SEC
    least = recovery.hang_timeout_sec or (times.LEARNT_HANG_SEC if is_known else times.UNLEARNT_HANG_SEC)
    return doubled(max(least, _MARGIN * (status.longest_pause_sec or 0)), _hangs_at_this_step(status), 2**31 - 1)


def learnt(status: FrameworkStatus, tasks: Sequence[Watched]) -> FrameworkStatus:
    """From the task that prints most. The job is not silent while a quiet one is."""
    reports = (each.current.report.pauses for each in tasks if each.current)
    if not (told := max(filter(None, reports), key=lambda each: each.moves, default=None)):
        return status
    return replace(status, longest_pause_sec=max(status.longest_pause_sec or 0, math.ceil(told.longest_sec)))


def _hangs_at_this_step(status: FrameworkStatus) -> int:
    """What was taken for a hang may have been a longer pause than any before. So it is given more time to get past."""
    hung = itertools.takewhile(lambda run: run.hang, reversed(status.previous_attempts))
    steps = [run.progress.step if run.progress else None for run in hung]
    step = status.progress.step if status.progress else None
    if not steps or (step is not None and steps[0] is not None and step > steps[0]):
        return 0
    return steps.count(steps[0])
