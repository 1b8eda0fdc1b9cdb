"""Lay curves out in a box. Places are in percent of it, from its left and from its top."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from typing import NamedTuple

from framework_controller.client import Job, MetricPoint
from framework_controller.jobs import layout
from framework_controller.jobs.job import framework_of
from framework_controller.jobs.metrics import shown
from framework_controller.ui.views.timeline import Timeline

_WIDEST_LINEAR = 100  # the greatest value over the least. One trial that diverges must not flatten the others
_TICKS = 4

Tick = tuple[float, str]


class Series(NamedTuple):
    name: str
    points: Sequence[tuple[float, float]]  # a place, and a value that may be nan


class Curve(NamedTuple):
    name: str
    path: str
    end: tuple[float, float] | None
    gaps: list[float]  # where its value was not finite


class Chart:
    def __init__(self, title: str, series: Sequence[Series], ticks: Sequence[Tick] = (), floor: bool = False) -> None:
        """With `floor`, the axis of values begins at 0."""
        self.title, self.ticks = title, ticks
        values = [value for each in series for _, value in each.points if math.isfinite(value)] or [0]
        least, most = 0 if floor else min(values), max(values)
        self.is_logarithmic = least > 0 and most / least > _WIDEST_LINEAR
        self._scale: Callable[[float], float] = math.log if self.is_logarithmic else lambda value: value / 2
        self._least, self._most = self._scale(least), self._scale(most)
        middle = math.sqrt(least) * math.sqrt(most) if self.is_logarithmic else least / 2 + most / 2
        middle = min(max(float(f"{middle:.3g}"), least), most)
        self.levels = [(self._height(each), shown(each)) for each in dict.fromkeys((most, middle, least))]
        self.curves = [self._curve(each) for each in series]

    def _curve(self, series: Series) -> Curve:
        stretches = [
            [(place, self._height(value)) for place, value in points]
            for is_finite, points in itertools.groupby(series.points, lambda each: math.isfinite(each[1]))
            if is_finite
        ]
        # Each begins with a line to itself, so that a lone point shows.
        path = " ".join("M" + " L".join(f"{x},{y}" for x, y in (each[0], *each)) for each in stretches)
        gaps = [place for place, value in series.points if not math.isfinite(value)]
        return Curve(series.name, path, stretches[-1][-1] if stretches else None, gaps)

    def _height(self, value: float) -> float:
        span = self._most - self._least
        return round(100 * ((self._most - self._scale(value)) / span), 2) if span else 50


def of_job(job: Job, timeline: Timeline) -> Iterator[tuple[Chart, str]]:
    """Each with its last value."""
    for name, metric in job.metrics.items():
        points = [(timeline.place(each.time), each.value) for each in metric.history]
        yield Chart(name, [Series(name, points)]), shown(metric.last)
    if rates := list(_rates(job, timeline)):
        yield Chart("Steps per second", [Series("", rates)], floor=True), shown(rates[-1][1])


def of_sweep(trials: Sequence[Job], metric: str) -> Chart | None:
    """By step if every trial shows one, and else by the time since its first value."""
    histories = {job.name: job.metrics[metric].history for job in trials if metric in job.metrics}
    if not (histories := {name: each for name, each in histories.items() if each}):
        return None
    by_step = all(any(point.step is not None for point in each) for each in histories.values())
    along = {name: list(_by_step(each) if by_step else _by_time(each)) for name, each in histories.items()}
    most = max(x for each in along.values() for x, _ in each) or 1
    series = [Series(name, [(round(100 * x / most, 2), value) for x, value in each]) for name, each in along.items()]
    marks = dict.fromkeys(round(most * number / _TICKS) for number in range(_TICKS + 1))
    ticks = [(min(round(100 * each / most, 2), 100), f"{each:,}" if by_step else layout.length(each)) for each in marks]
    return Chart(f"{metric} by {'step' if by_step else 'time'}", series, ticks)


def _by_step(history: Sequence[MetricPoint]) -> Iterator[tuple[float, float]]:
    """Where a restart has gone back, the later values stand."""
    kept: list[tuple[float, float]] = []
    for point in history:
        step = point.step if point.step is not None else kept[-1][0] if kept else 0
        kept = [*(each for each in kept if each[0] <= step), (step, point.value)]
    return iter(kept)


def _by_time(history: Sequence[MetricPoint]) -> Iterator[tuple[float, float]]:
    return (((each.time - history[0].time).total_seconds(), each.value) for each in history)


def _rates(job: Job, timeline: Timeline) -> Iterator[tuple[float, float]]:
    """Over stretches of at least a second. One in which the step went back has made none."""
    status = framework_of(job).status
    if not (status and status.step_history):
        return
    before = status.step_history[0]
    for point in status.step_history:
        if (seconds := point.seconds - before.seconds) >= 1:
            rate = max((point.step or 0) - (before.step or 0), 0) / seconds
            for end in (before, point):
                yield timeline.place(status.start_time + timedelta(seconds=end.seconds)), rate
            before = point
