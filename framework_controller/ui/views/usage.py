"""Who has used how many GPU hours, day by day."""

import asyncio
import contextlib
import time
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from framework_controller.api import usage
from framework_controller.api.usage import DAY, Sheet
from framework_controller.jobs.usage import GROUPS, summed
from framework_controller.ui.mirror import Mirror, Reach
from framework_controller.ui.views.view import View

_SPANS = ("7", "30", str(usage.DAYS_KEPT))
_COLOURED, _MOST_LISTED = 10, 200
_FIRST_LIST_SEC = 1


class Block(NamedTuple):
    """One group's part of a day's column. Its place is in percent of the chart."""

    name: str
    hours: float
    top: float
    height: float


class UsageView(View):
    folder = "usage"
    parts = ("choices", "days", "table")
    title = "Usage"
    spans, groups, most_listed = _SPANS, GROUPS, _MOST_LISTED

    def __init__(self, mirror: Mirror, query: Mapping[str, str]) -> None:
        super().__init__(mirror, query)
        self.days = query["days"] if query.get("days") in _SPANS else _SPANS[0]
        self.by = query["by"] if query.get("by") in GROUPS else GROUPS[0]
        self._look()

    async def prepare(self) -> None:
        self.mirror.usage.start()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_FIRST_LIST_SEC):
                await self.mirror.usage.has_tried.wait()
        self._look()

    @property
    def limits(self) -> list[str]:
        watched = self.mirror.usage
        if watched.reach is Reach.NAMESPACE:
            return [f"You may not see the usage of all namespaces, so only that of {self.mirror.namespace} is shown."]
        return [f"The usage cannot be read: {watched.trouble}"] if watched.trouble else []

    def hue_of(self, name: str) -> str:
        return self._hues.get(name, "other")

    def columns(self) -> list[tuple[str, list[Block]]]:
        """Each day in UTC, with its blocks from the bottom."""
        days = {day: summed(self._sheets[day], 0, [self.by]) for day in self._range}
        self.tallest_hours = max(sum(each.gpu_seconds for each in own) for own in days.values()) / 3600
        columns = []
        for day, own in days.items():
            hours, top, blocks = {getattr(e, self.by): e.gpu_seconds / 3600 for e in own}, 100.0, []
            others = sum(each for name, each in hours.items() if name not in self._hues)
            for name, amount in (*((name, hours.get(name, 0)) for name in self._hues), ("(the rest)", others)):
                if height := amount and 100 * amount / self.tallest_hours:
                    blocks.append(Block(name, amount, round(top := top - height, 2), round(height, 2)))
            columns.append((usage.name_of(day), blocks))
        return columns

    def _look(self) -> None:
        today = usage.day_of(time.time())
        self._range, self._sheets = range(today + 1 - int(self.days), today + 1), defaultdict[int, list[Sheet]](list)
        for sheet in self.mirror.usage.items.values():
            self._sheets[sheet.day].append(sheet)
        self.is_reading = not self.mirror.usage.has_tried.is_set()
        self.rows = summed((each for day in self._range for each in self._sheets[day]), self._range[0] * DAY, [self.by])
        self._hues = {getattr(row, self.by): str(number) for number, row in enumerate(self.rows[:_COLOURED])}
