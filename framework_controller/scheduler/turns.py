"""How long a gang keeps the room that it was given, and what it would lose with it."""

import itertools
import math

from framework_controller.api import codes
from framework_controller.api.backoff import doubled
from framework_controller.api.run_status import SaveResult
from framework_controller.api.spec import FrameworkSpec, Gang
from framework_controller.api.status import FrameworkStatus, GangStatus

_MOST_PROTECTION = 32  # times minRunSec


def slice_end(terms: Gang, stored: GangStatus) -> float:
    """A retry that keeps the room begins no new slice."""
    if not (terms.requeue_after_sec and stored.turn_time):
        return math.inf
    return stored.turn_time.timestamp() + terms.requeue_after_sec


def protection_sec(vain_starts: int, min_run_sec: int) -> float:
    """It doubles each time that the gang is preempted before it has shown a step, until its start-up fits."""
    return doubled(min_run_sec, vain_starts, _MOST_PROTECTION * min_run_sec)


def protected_until(stored: GangStatus, seconds: float) -> float:
    """In any phase. Protection that began later could undo a nomination for which other victims have gone."""
    return stored.turn_time.timestamp() + seconds if seconds and stored.turn_time else 0


def starts_in_vain(status: FrameworkStatus) -> int:
    in_vain = itertools.takewhile(
        lambda run: run.completion_status.code == codes.PREEMPTED.number and not (run.progress and run.progress.step),
        reversed(status.previous_attempts),
    )
    return len(list(in_vain))


def unsaved_since(spec: FrameworkSpec, status: FrameworkStatus) -> float:
    attempt, progress = status.attempt_status, status.progress
    if attempt.run_outcome or not attempt.run_time or (spec.recovery and spec.recovery.save_signal and _saves(status)):
        return math.inf
    moments = attempt.run_time, attempt.restart_time, progress and progress.checkpoint_time
    return max(each.timestamp() for each in moments if each)


def _saves(status: FrameworkStatus) -> bool:
    """It is believed until it has failed to."""
    return not status.last_save or status.last_save.result in (SaveResult.SAVED, SaveResult.ENDED)
