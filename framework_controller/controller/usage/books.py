"""The sheets that may still change. Each is stored whole, with the time up to which it is counted.

So a write can be repeated, and a new leader counts no second twice.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from framework_controller.api import usage
from framework_controller.api.teams import Sharing
from framework_controller.api.usage import DAY, HOUR, Row, Sheet, Totals
from framework_controller.scheduler.shares import History

_MOST_ROWS = 100  # an author can make up any number of submitters
_OTHERS = "(others)"


class Account(NamedTuple):
    namespace: str
    queue: str
    submitter: str
    gpu: str


_Rows = dict[tuple[str, str, str, str], tuple[list[float], list[float]]]  # by team, queue, submitter and kind of GPU


class Books:
    def __init__(self, sharing: Sharing, history: History, stored: Iterable[Sheet], since: float) -> None:
        """`stored` is all sheets from `since` on. Nothing before that is counted."""
        self.unsaved: defaultdict[str, set[int]] = defaultdict(set)  # by namespace, the days
        self._sharing, self._history, self._since = sharing, history, since
        self._counted_until: dict[str, float] = {}  # by an earlier leader
        self._sheets: defaultdict[str, dict[int, _Rows]] = defaultdict(dict)
        history.clear()
        for sheet in sorted(stored, key=lambda each: each.totals.counted_until):
            self._read(sheet)

    def begins_at(self, namespace: str) -> float:
        return self._counted_until.get(namespace, self._since)

    def add(self, account: Account, start: float, end: float, gpus: float, is_goodput: bool = False) -> float:
        """It takes time off if `end` is before `start`. Returns the GPU seconds that it has counted."""
        if end < start:
            start, end, gpus = end, start, -gpus
        start = moment = max(start, self.begins_at(account.namespace))
        while gpus and moment < end:
            until = min((moment // HOUR + 1) * HOUR, end)
            self._enter(account, moment, gpus * (until - moment), is_goodput)
            if not is_goodput:
                line = account.queue, self._sharing.team_of(account.namespace)
                self._history.add(line, gpus * (until - moment), (moment + until) / 2)
            moment = until
        return gpus * max(end - start, 0)

    def take_off_goodput(self, account: Account, gpu_seconds: float, now: float) -> None:
        self._enter(account, now, -gpu_seconds, is_goodput=True)

    def take_unsaved(self, namespace: str, now: float) -> Iterator[tuple[int, Totals]]:
        """The oldest first. All must have been counted up to now."""
        sheets = self._sheets[namespace]
        for day in sorted(self.unsaved.pop(namespace)):
            rows = (
                Row(
                    team=team,
                    queue=queue,
                    submitter=who,
                    gpu=gpu,
                    gpu_seconds=_whole(held),
                    goodput_seconds=_whole(good),
                )
                for (team, queue, who, gpu), (held, good) in sheets[day].items()
            )
            until = datetime.fromtimestamp(min(now, (day + 1) * DAY - 0.001), UTC)
            yield day, Totals(counted_until=until, rows=tuple(rows))

    def close_old_days(self, namespace: str, now: float) -> None:
        """Once all are stored. Yesterday's stays, for a pod whose end is heard of late."""
        yesterday = usage.day_of(now) - 1
        self._counted_until[namespace] = max(self.begins_at(namespace), yesterday * DAY)
        self._sheets[namespace] = {day: rows for day, rows in self._sheets[namespace].items() if day >= yesterday}

    def _enter(self, account: Account, moment: float, gpu_seconds: float, is_goodput: bool) -> None:
        namespace, day = account.namespace, usage.day_of(moment)
        rows = self._sheets[namespace].setdefault(day, {})
        key = self._sharing.team_of(namespace), account.queue, account.submitter, account.gpu
        if key not in rows and len(rows) >= _MOST_ROWS:
            key = key[0], key[1], _OTHERS, key[3]
        rows.setdefault(key, ([0.0] * 24, [0.0] * 24))[is_goodput][int(moment % DAY // HOUR)] += gpu_seconds
        self.unsaved[namespace].add(day)

    def _read(self, sheet: Sheet) -> None:
        namespace, rows, until = sheet.metadata.namespace, sheet.totals.rows, sheet.totals.counted_until.timestamp()
        self._counted_until[namespace] = until
        self._sheets[namespace] = {
            sheet.day: {
                (row.team, row.queue, row.submitter, row.gpu): (
                    _by_hour(row.gpu_seconds),
                    _by_hour(row.goodput_seconds),
                )
                for row in rows
            }
        }
        team = self._sharing.team_of(namespace)  # its past moves with a namespace
        for row in rows:
            for start, seconds, _ in sheet.hours(row):
                if seconds:
                    self._history.add((row.queue, team), seconds, (start + min(start + HOUR, until)) / 2)


def _whole(hours: list[float]) -> tuple[int, ...]:
    return tuple(map(round, hours))


def _by_hour(stored: tuple[int, ...]) -> list[float]:
    return [*stored, *[0.0] * 24][:24]
