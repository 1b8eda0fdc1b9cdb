"""FrameworkUsage: the GPU time of one namespace on one day.

It is a resource of its own, and no ConfigMap, so that whoever may see a namespace's jobs can read it and no author can
write it.
"""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated

from framework_controller.api import names
from framework_controller.api.capacity import Identity
from framework_controller.api.record import Record, doc

KIND = "FrameworkUsage"
PLURAL = "frameworkusages"
DAY_LABEL = f"{names.GROUP}/day"  # counted from 1970, so that a selector can compare it

DAYS_KEPT = 90
HOUR, DAY = 3600, 86400


class Row(Record, frozen=True, kw_only=True):
    team: Annotated[str, doc("The namespace's team at the time.")]
    queue: Annotated[str, doc("The built-in queue whose share this counts towards.")]
    submitter: Annotated[str, doc("As the client has said. Past 100 rows in a day, the rest are (others).")]
    gpu: Annotated[str, doc("The kind of GPU: its product's name, or else that of the resource.")]
    gpu_seconds: Annotated[tuple[int, ...], doc("The time for which pods held GPUs, in each hour of the day in UTC.")]
    goodput_seconds: Annotated[
        tuple[int, ...],
        doc("The part of it that was at work. Work that is lost is taken off in the hour in which that becomes known."),
    ]


class Totals(Record, frozen=True, kw_only=True):
    counted_until: Annotated[datetime, doc("A new leader goes on counting from here.")]
    rows: Annotated[tuple[Row, ...], doc("One for each team, queue, submitter and kind of GPU.")] = ()


class Sheet(Record, frozen=True, kw_only=True):
    metadata: Identity
    totals: Totals

    @property
    def day(self) -> int:
        return day_of(self.totals.counted_until.timestamp())

    def hours(self, row: Row) -> Iterator[tuple[int, int, int]]:
        """When each hour began, with its GPU seconds and their goodput."""
        return zip(
            range(self.day * DAY, (self.day + 1) * DAY, HOUR), row.gpu_seconds, row.goodput_seconds, strict=False
        )


def day_of(moment: float) -> int:
    return int(moment // DAY)


def name_of(day: int) -> str:
    return f"{datetime.fromtimestamp(day * DAY, UTC):%Y-%m-%d}"


def path(namespace: str | None) -> str:
    return f"/apis/{names.API_VERSION}{f'/namespaces/{namespace}' if namespace else ''}/{PLURAL}"


def from_day(day: int) -> dict[str, str]:
    return {"labelSelector": f"{DAY_LABEL}>{max(day - 1, 0)}"}
