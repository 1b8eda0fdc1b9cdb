"""Read the figures of `spec.metrics` from a run's output, and keep a thin history of each and of the step.

The output's threads only set aside the lines that may have a figure. So a rare one is found in any flood of others.
"""

from __future__ import annotations

import contextlib
import math
import re
import threading
import time
from collections.abc import Sequence
from typing import Any, NamedTuple, Optional, Tuple

from framework_controller.agent import bars, searching
from framework_controller.agent.lastwords import plain_lines
from framework_controller.agent.protocol import STEPS
from framework_controller.agent.searching import LONGEST_LINE
from framework_controller.agent.series import MOST_POINTS, number, thinned, usual_pattern

_SET_ASIDE_BYTES = 32 * 1024  # of each figure's newest lines, between two looks
_MOST_LINES = 200
_LEADING_WORDS = re.compile(r"""[\w '"=:/-]+(?![?*{])""", re.ASCII)

_CHECKPOINTS = " "  # no metric can have this name
_ALWAYS_READ = {"loss": "", "grad_norm": ""}

Point = Tuple[float, Optional[int], Optional[float]]  # a time, the step, and the value if that is finite


class Series(NamedTuple):
    last: float
    least: float | None  # of the finite values
    most: float | None
    points: Sequence[Point]


class Figures:
    def __init__(self, metrics: dict[str, str], checkpoint_pattern: str | None = None) -> None:
        """An empty pattern stands for the usual one."""
        self.checkpoint: tuple[float, int | None] | None = None  # when the latest was told, and its step
        self._reported = {*metrics, STEPS}
        metrics = {**_ALWAYS_READ, **metrics, **({_CHECKPOINTS: checkpoint_pattern} if checkpoint_pattern else {})}
        self._not_finite_since: dict[str, float] = {}
        self.series: dict[str, Series] = {}
        self._patterns = {name: searching.anywhere(own or usual_pattern(name)) for name, own in metrics.items()}
        self._needles = {name: (_needle(own) if own else name).encode() for name, own in metrics.items()}
        # Each search of a flood is costly, and Trainer prints the norm beside its loss.
        self._sieves = {**self._needles, **({} if "grad_norm" in self._reported else {"grad_norm": b"loss"})}
        self._open_lines: dict[int, bytes] = {}  # by stream
        self._set_aside: dict[bytes, bytes] = {}  # by sieve
        self._lock = threading.Lock()

    def sift(self, stream: int, chunk: bytes) -> None:
        text = self._open_lines.get(stream, b"") + (chunk or b"\n")
        end = text.rfind(b"\n") + 1
        end = max(text.rfind(b"\r", end) + 1, end)  # a number at the end of an open line may not be whole
        self._open_lines[stream] = text[end:][-LONGEST_LINE:]
        for needle in set(self._sieves.values()):
            if end and (first := text.find(needle, 0, end)) >= 0:
                stop = text.find(b"\n", text.rfind(needle, 0, end), end) + 1 or end
                lines = text[text.rfind(b"\n", 0, first) + 1 : stop]
                with self._lock:
                    self._set_aside[needle] = (self._set_aside.get(needle, b"") + lines)[-_SET_ASIDE_BYTES:]

    def look(self, step: int | None) -> None:
        if step is not None and not (STEPS in self.series and self.series[STEPS].last == step):
            self._note(STEPS, [step], step)
        with self._lock:
            waiting, self._set_aside = self._set_aside, {}
        for name, sieve in self._sieves.items():
            if self._needles[name] not in (text := waiting.get(sieve, b"")) or not text:
                continue
            lines = plain_lines(text.decode(errors="replace"))
            values, last = [], self.series[name].last if name in self.series else None
            for line, value in self._found(name, lines[len(text) == _SET_ASIDE_BYTES :]):  # the first may be cut
                if repr(value) != repr(last) or not bars.parse(line):  # a bar shows the same until there is news
                    values.append(last := value)
            if values and name == _CHECKPOINTS:
                self.checkpoint = time.monotonic(), int(values[-1]) if 0 <= values[-1] < 2**63 else step
            elif values:
                self._note(name, values, step)

    def lost_loss(self, lasting_sec: float) -> str:
        """The name of a loss that has not been finite for so long. Trainer prints 0 for one that is nan."""
        lasting = [name for name, since in self._not_finite_since.items() if time.monotonic() >= since + lasting_sec]
        is_hidden = "grad_norm" in lasting and "loss" in self.series and self.series["loss"].last == 0
        return next((name for name in lasting if "loss" in name.lower()), "loss" * is_hidden)

    @property
    def has_news(self) -> bool:
        return not self._reported.isdisjoint(self.series)

    def report(self, with_history: bool) -> dict[str, Any]:
        """Called by the link's thread."""
        now = time.monotonic()
        return {
            name: {
                "last": last if math.isfinite(last) else str(last),
                "min": least,
                "max": most,
                "points": [(round(now - at, 2), *rest) for at, *rest in (points if with_history else points[-1:])],
            }
            for name, (last, least, most, points) in self.series.copy().items()
            if name in self._reported
        }

    def _found(self, name: str, lines: list[str]) -> list[tuple[str, float]]:
        """The newest are searched first, in case the time runs out."""
        pattern, needle, found = self._patterns[name], self._needles[name].decode(), []
        with contextlib.suppress(searching.TooSlow), searching.time_limit():
            for line in (each for each in reversed(lines) if needle in each):
                match = pattern.match(line, 0, LONGEST_LINE)
                if match and (value := _value(name, next(filter(None, match.groups()), ""))) is not None:
                    found.append((line, value))
                    if len(found) == _MOST_LINES:
                        break
        return found[::-1]

    def _note(self, name: str, values: Sequence[float], step: int | None) -> None:
        known, now = self.series.get(name) or Series(math.nan, None, None, ()), time.monotonic()
        finite = [each for each in (*values, known.least, known.most) if each is not None and math.isfinite(each)]
        shown = values[:: -math.ceil(len(values) / 8)][::-1]  # they all have the same time
        points = [*known.points, *((now, step, each if math.isfinite(each) else None) for each in shown)]
        points = thinned(points, MOST_POINTS * 3 // 4) if len(points) > MOST_POINTS else points
        self.series[name] = Series(values[-1], min(finite, default=None), max(finite, default=None), points)
        if math.isfinite(values[-1]):
            self._not_finite_since.pop(name, None)
        else:
            self._not_finite_since.setdefault(name, now)


def _value(name: str, text: str) -> float | None:
    """A checkpoint counts also if its line has no step."""
    if name != _CHECKPOINTS:
        return number(text)
    step = number(text.replace(",", "").replace("_", ""))
    return math.nan if step is None else step


def _needle(pattern: str) -> str:
    """Words that every match begins with, if that is plain to see."""
    found = "|" not in pattern and _LEADING_WORDS.match(pattern)
    return found[0] if found else ""
