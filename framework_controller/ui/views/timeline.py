"""Lay a stretch of a job's life out along an axis. Places and widths are in percent of that."""

import itertools
import math
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from framework_controller.client import Job
from framework_controller.jobs.failures import Failure
from framework_controller.jobs.job import framework_of

UNRECORDED = "unrecorded"

_THINNEST = 0.3  # so that seconds lost in days of work still show
_MARK_WIDTH = 6  # in a narrow window
_MOST_TICKS = 6
_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_TICK_SEC = (1, 2, 5, 10, 15, 30, *(_MINUTE * n for n in (1, 2, 5, 10, 15, 30)), *(_HOUR * n for n in (1, 2, 3, 6, 12)))


class Stretch(NamedTuple):
    activity: str
    start: datetime
    end: datetime


class Bar(NamedTuple):
    stretch: Stretch
    left: float
    width: float


class Mark(NamedTuple):
    failure: Failure
    number: int
    place: float
    lane: int  # marks that would cover each other are stacked


def life(job: Job, now: datetime) -> list[Stretch]:
    """From its creation until now, or until its work ended. The status may not remember all of that."""
    status, created = framework_of(job).status, job.created or now
    periods = (status and status.timeline) or ()
    ends = [*(each.since for each in periods), job.ended or now]
    found = [
        Stretch(each.activity, each.since, end) for each, end in zip(periods, ends[1:], strict=True) if each.activity
    ]
    # Before the controller first saw it, a job was only waiting.
    is_whole = status is None or (bool(periods) and periods[0].since <= status.start_time)
    return [
        each
        for each in (Stretch("queued" if is_whole else UNRECORDED, created, ends[0]), *found)
        if each.end > each.start
    ]


class Timeline:
    def __init__(self, stretches: Sequence[Stretch], start: datetime, end: datetime) -> None:
        self.start, self.end = start, max(end, start + timedelta(seconds=1))
        self._seconds = (self.end - start).total_seconds()
        bars = (self._bar(each) for each in stretches if each.end > start and each.start < end)
        self.bars = sorted(bars, key=lambda bar: bar.width <= _THINNEST)  # those that were widened lie on top

    @classmethod
    def around(cls, failure: Failure, stretches: Sequence[Stretch]) -> "Timeline | None":
        """A close-up of the time that it cost. None if that is not recorded, or if it is most of the whole."""
        known = [each for each in stretches if each.activity != UNRECORDED]
        if not (known and failure.lost_from and known[0].start <= failure.lost_from):
            return None
        until = failure.lost_until or known[-1].end
        margin = max((until - failure.lost_from) / 2, timedelta(seconds=3))
        start, end = max(failure.lost_from - margin, known[0].start), min(until + margin, known[-1].end)
        return cls(stretches, start, end) if end - start < (stretches[-1].end - stretches[0].start) / 4 else None

    def marks(self, failures: Sequence[Failure]) -> list[Mark]:
        found: list[Mark] = []
        for number, failure in enumerate(failures, 1):
            place = self.place(failure.moment or self.start)
            taken = {each.lane for each in found if abs(each.place - place) < _MARK_WIDTH}
            found.append(Mark(failure, number, place, next(n for n in itertools.count() if n not in taken)))
        return found

    def ticks(self) -> Iterator[tuple[float, str]]:
        """At round times of this machine's time zone."""
        least = self._seconds / _MOST_TICKS
        step = next((each for each in _TICK_SEC if each >= least), math.ceil(least / _DAY) * _DAY)
        form = "%H:%M:%S" if step < _MINUTE else "%H:%M" if step < 6 * _HOUR else "%a %H:%M" if step < _DAY else "%b %d"
        offset = (self.start.astimezone().utcoffset() or timedelta()).total_seconds()
        first = math.ceil((self.start.timestamp() + offset) / step) * step - int(offset)
        for seconds in range(first, int(self.end.timestamp()) + 1, step):
            moment = datetime.fromtimestamp(seconds, UTC)
            yield self.place(moment), moment.astimezone().strftime(form)

    def _bar(self, stretch: Stretch) -> Bar:
        left = self.place(stretch.start)
        width = max(round(self.place(stretch.end) - left, 2), _THINNEST)
        return Bar(stretch, min(left, 100 - width), width)

    def place(self, moment: datetime) -> float:
        return round(100 * min(max((moment - self.start).total_seconds() / self._seconds, 0), 1), 2)
