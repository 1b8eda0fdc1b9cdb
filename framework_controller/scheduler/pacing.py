"""When the next decision is made. A rest follows each, so that a long queue cannot take up the controller."""

import math
from collections.abc import Callable

from framework_controller import times

_REST_FACTOR = 3  # the controller does other work for this many times as long as the decision took
_MINOR_REST_FACTOR = 30  # for news only of other pods without GPUs, which come and go all the time in a large cluster


class Pacer:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._valid_until = math.inf
        self._rests_until = self._minor_due = 0.0

    @property
    def is_outdated(self) -> bool:
        return self._clock() >= self._valid_until

    @property
    def is_resting(self) -> bool:
        return self._is_soon(self._rests_until)

    @property
    def due_at(self) -> float:
        return max(self._valid_until, self._rests_until if self.is_resting else 0)

    def expire(self, is_minor: bool = False) -> bool:
        """A minor change may wait, and share a later decision. Returns False if one was due by then anyway."""
        due = self._minor_due if is_minor and self._is_soon(self._minor_due) else 0
        is_sooner, self._valid_until = not due or due < self._valid_until, min(due, self._valid_until)
        return is_sooner

    def decided(self, began: float, valid_until: float) -> None:
        took, self._valid_until = self._clock() - began, valid_until
        self._rests_until, self._minor_due = (began + took * (1 + each) for each in (_REST_FACTOR, _MINOR_REST_FACTOR))

    def _is_soon(self, moment: float) -> bool:
        return 0 < moment - self._clock() <= times.LONGEST_SCHEDULER_REST_SEC
