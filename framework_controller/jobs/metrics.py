"""A figure that a job has printed, as the SDK shows it."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec import UNSET

from framework_controller.api.status import Figure


class MetricPoint(NamedTuple):
    """One value of a figure. `step` is None if the job shows none, and `value` is nan if it was not finite."""

    time: datetime
    step: int | None
    value: float


@dataclass(frozen=True, kw_only=True)
class Metric:
    """One figure of `spec.metrics`, over all of a job's runs."""

    last: float
    """It may be nan or infinite."""
    min: float | None
    """This and `max` are of the finite values."""
    max: float | None
    history: list[MetricPoint]
    """At most 100 points, spread over its whole time."""


def metric_of(figure: Figure, start: datetime) -> Metric:
    history = [
        MetricPoint(start + timedelta(seconds=seconds), step, math.nan if value is None else value)
        for seconds, step, value in figure.history
    ]
    least, most = (None if each is UNSET else each for each in (figure.min, figure.max))
    return Metric(last=float(figure.last), min=least, max=most, history=history)


def shown(value: float | None) -> str:
    return "-" if value is None else f"{value:.0f}" if 1e5 <= abs(value) < 1e12 else f"{value:.5g}"
