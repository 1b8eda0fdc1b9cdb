"""Tell from a run's output when it last made progress. In doubt it has, since a false alarm kills a sound job."""

from __future__ import annotations

import re
import time
from collections import Counter
from collections.abc import Callable

from framework_controller.agent import bars, searching
from framework_controller.agent.lastwords import plain_lines
from framework_controller.agent.output import Output
from framework_controller.agent.pace import Pace
from framework_controller.agent.searching import LONGEST_LINE

_NOT_LETTERS = re.compile("[^A-Za-z]+")
_WORD = re.compile(r"[A-Za-z0-9]")
_REPEATS = 3
_MOST_SHAPES = 1000
_MOST_LINES = 200  # of one look, that are read without a pattern or match one


class Progress:
    def __init__(self, output: Output, count_ranks: Callable[[], int]) -> None:
        self.step: int | None = None
        self.made_at: float | None = None
        self.has_stepped = False  # it is past its start-up
        self.quiet_since = time.monotonic()
        self.pace = Pace()
        self._output = output
        self._count_ranks = count_ranks
        self._position = 0
        self._open_lines: list[bytes] = []
        self._steps = bars.Steps()
        self._drawing: set[str] = set()  # what the last look ended with, if it had a bar
        self._repeats: Counter[str] = Counter()
        self._last_number: int | None = None
        self._numbers: dict[str, int | None] = {}  # the last in each shape of line

    @property
    def may_have_only_prepared(self) -> bool:
        return self._steps.is_in_doubt

    def look(self, pattern: str | None) -> None:
        news = self._output.tail.since(self._position)
        if self._output.is_held_up or len(news.ended) < news.size - self._position:
            self.quiet_since = time.monotonic()
        if not news.ended and news.open_lines == self._open_lines:
            return
        fresh = [*news.ended.splitlines(), *news.open_lines]
        for seen in self._open_lines:  # it has not grown since the last look, even if it has ended
            if seen in fresh:
                fresh.remove(seen)
        self._position, self._open_lines = news.size, news.open_lines
        text = b"\n".join(fresh).decode(errors="replace")
        lines = plain_lines(text if pattern else text.replace("\x1b[A", bars.NESTED))
        if pattern:
            self._search(pattern, lines)
        else:
            self._read([line for line in lines if line.strip()][-_MOST_LINES:])

    def _note_progress(self) -> None:
        self.made_at = self.quiet_since = time.monotonic()
        if self.has_stepped:
            self.pace.note_move(self.made_at)

    def _search(self, pattern: str, lines: list[str]) -> None:
        anywhere = searching.anywhere(pattern)
        found: list[tuple[re.Match[str], bool]] = []
        try:
            with searching.time_limit():
                for line in reversed(lines):
                    if line and len(found) < _MOST_LINES and (match := anywhere.match(line, 0, LONGEST_LINE)):
                        found.append((match, _is_stray_match(anywhere, line)))
        except searching.TooSlow:
            self.quiet_since = time.monotonic()
        for match, is_stray in reversed(found):
            self._note_match(match, is_stray)

    def _note_match(self, match: re.Match[str], is_stray: bool) -> None:
        digits = next((each for each in match.groups() if each), "").replace(",", "").replace("_", "")
        number = int(digits) if re.fullmatch("[0-9]{1,18}", digits) else None
        if number is None or number != self._last_number:  # a bar that is only drawn again has not moved
            self._last_number = number
            self._note_progress()
        if is_stray:
            return
        # A line such as "the best so far was step 1" keeps its number, while that of the training loop moves.
        shape = _shape(match.string)
        if len(self._numbers) > _MOST_SHAPES:
            self._numbers.clear()
        if self._numbers.get(shape, -1) != number:
            self.step = self._numbers[shape] = number
        bar = bars.parse(match.string)
        if number and bar and number == bar.done:
            self.pace.note_bar(number, bar.total, time.monotonic())
        elif self.step is not None and not bar:
            self.pace.note_line(self.step, time.monotonic())
        self.has_stepped = self.has_stepped or not (bar and bar.done == 0)

    def _read(self, lines: list[str]) -> None:
        """Any output is progress, but for bars that are drawn again where they stood."""
        read = [(line, bars.parse(line)) for line in lines]
        for line, bar in read:
            self._steps.read(line, bar)
            if self._steps.step:
                self.pace.note_bar(self._steps.step, self._steps.total, time.monotonic())
        has_bars = any(bar for _, bar in read)
        texts = [(bars.without_time(line), bar) for line, bar in read if has_bars]
        if not (has_bars and self._drawing.issuperset(text for text, _ in texts)):
            self._note_progress()
        self._drawing = set({(bar.label, bar.total) if bar else text: text for text, bar in texts}.values())
        if has_bars:
            self._repeats.clear()
        elif (self._steps.is_in_doubt or not self.has_stepped) and self._repeats_itself(lines):
            self.has_stepped = True
            self._steps.forget_preparation()
        self.step, self.has_stepped = self._steps.step, self.has_stepped or self._steps.has_stepped

    def _repeats_itself(self, lines: list[str]) -> bool:
        """A loop prints the same line time after time, but for its numbers. So does a start-up, once in each rank."""
        if len(self._repeats) > _MOST_SHAPES:
            self._repeats.clear()
        shapes = {_shape(line) for line in lines if _WORD.search(line)}
        self._repeats.update(shapes)
        most = max(map(self._repeats.__getitem__, shapes), default=0)
        return most >= _REPEATS and most >= _REPEATS * self._count_ranks()


def _shape(line: str) -> str:
    return _NOT_LETTERS.sub("", line[:200])[:30]


def _is_stray_match(pattern: re.Pattern[str], line: str) -> bool:
    """A pattern that is meant for the trainer's bar also fits the one that loads its weights."""
    bar = bars.parse(line)
    return bool(bar and bar.is_chore and pattern.match(line.replace(bar.label, ""), 0, LONGEST_LINE))
