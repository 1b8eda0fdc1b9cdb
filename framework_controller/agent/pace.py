"""How fast a run goes: where it began, how long it pauses, and whether it has slowed down."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

_SLOW_FACTOR = 1.5
_WINDOWS = 5  # so many show what is usual, and so many slow ones in a row are a slowdown
_USUAL_WINDOWS_KEPT = 120


class Onset(NamedTuple):
    after_step: int  # the one that it went on from
    at: float
    bar_length: int | None


class Pace:
    def __init__(self) -> None:
        self.onset: Onset | None = None
        self.moves = 0
        self.longest_pause_sec = 0.0
        self._last_move_at = 0.0
        self._first: tuple[int, float] | None = None
        self._window: tuple[int, float] | None = None  # the step and the time at which it began
        self._usual: deque[float] = deque(maxlen=_USUAL_WINDOWS_KEPT)  # seconds for a step
        self._slow: deque[float] = deque(maxlen=_WINDOWS)

    @property
    def slowdown(self) -> tuple[float, float] | None:
        """What a step takes now, and what it used to."""
        is_lasting = len(self._slow) == _WINDOWS
        return (_median(self._slow), _median(self._usual)) if is_lasting else None

    def note_move(self, now: float) -> None:
        """For any progress after the start-up."""
        if self.moves:
            self.longest_pause_sec = max(self.longest_pause_sec, now - self._last_move_at)
        self.moves, self._last_move_at = self.moves + 1, now

    def note_bar(self, step: int, length: int | None, now: float) -> None:
        """A bar of another length is another loop, so the earlier one was some preparation."""
        if not self.onset or self.onset.bar_length != length:
            self.onset, self._window = Onset(step - 1, now, length), None
            self._usual.clear()
            self._slow.clear()

    def note_line(self, step: int, now: float) -> None:
        """A script may print only every 50th step, so it takes two lines to tell where it began."""
        if not self.onset and self._first and step > self._first[0]:
            self.onset = Onset(max(2 * self._first[0] - step, 0), self._first[1], None)
        elif not self._first or step < self._first[0]:
            self._first = step, now

    def note_step(self, step: int, now: float, window_sec: float) -> None:
        """A window ends only at a step, so an evaluation of any length spoils just one."""
        if not self._window or step < self._window[0]:
            self._window = step, now
        elif step > self._window[0] and now >= self._window[1] + window_sec:
            step_sec, self._window = (now - self._window[1]) / (step - self._window[0]), (step, now)
            if len(self._usual) >= _WINDOWS and step_sec > _SLOW_FACTOR * _median(self._usual):
                self._slow.append(step_sec)
            else:
                self._slow.clear()
                self._usual.append(step_sec)


def _median(values: deque[float]) -> float:
    """The statistics module would cost each pod a megabyte."""
    return sorted(values)[len(values) // 2]
