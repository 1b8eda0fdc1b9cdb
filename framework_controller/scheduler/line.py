"""The order in which waiting gangs are considered. Gangs that start while it is read change the rest of it.

Each team has a line in each queue. The queue that has had least of its share is next, and in it the team that has.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from heapq import heappop, heappush
from operator import attrgetter
from typing import Any, Protocol, TypeVar

from framework_controller.scheduler.gang import Gang
from framework_controller.scheduler.shares import Line, Loads


class InLine(Protocol):
    @property
    def rank(self) -> tuple[float, ...]: ...

    @property
    def gpus(self) -> int: ...

    @property
    def created(self) -> tuple[float, str]: ...


T = TypeVar("T", bound=InLine)


def for_the_head(waiting: Iterable[Gang], head: Gang | None, loads: Loads) -> Iterator[Gang]:
    """One that has stored a reservation stays first, or small gangs of other teams could starve it."""
    others = sorted([gang for gang in waiting if gang is not head], key=attrgetter("seniority"))
    if head:
        if passing := [gang for gang in others if gang.seniority < head.seniority and _passes(gang, head)]:
            yield from _by_shares(passing, loads)
            others = [gang for gang in others if not _passes(gang, head)]
        yield head
    yield from _by_shares(others, loads)


def for_backfill(waiting: Iterable[Gang], loads: Loads) -> Iterator[Gang]:
    """Among equal priorities, the shortest first. That starves nobody, since each becomes the head in its turn."""
    return _by_shares(sorted(waiting, key=attrgetter("precedence", "run_sec")), loads)


def merged(lines: Mapping[str, Iterator[T]], loads: Mapping[str, float]) -> Iterator[T]:
    """A gang without GPUs adds to no load, so it takes its turn by age. Its team would otherwise always be first."""
    if len(lines) == 1:
        yield from next(iter(lines.values()))
        return
    by_load, by_age, entering = list[Any](), list[Any](), list(lines)
    while True:
        for name in entering:
            if (gang := next(lines[name], None)) and gang.gpus:
                heappush(by_load, (gang.rank, loads[name], gang.created, name, gang))
            elif gang:
                heappush(by_age, (gang.rank, 0, gang.created, name, gang))
        if not (by_load or by_age):
            return
        front = heappop(by_age if by_age and not (by_load and by_load[0][:3:2] < by_age[0][:3:2]) else by_load)
        yield front[4]
        entering = front[3:4]


def _by_shares(gangs: Iterable[Gang], loads: Loads) -> Iterator[Gang]:
    lines: defaultdict[Line, list[Gang]] = defaultdict(list)
    for gang in gangs:
        lines[gang.line].append(gang)
    queues: defaultdict[str, dict[str, Iterator[Gang]]] = defaultdict(dict)
    for (queue, team), own in lines.items():
        queues[queue][team] = iter(own)
    return merged({queue: merged(teams, loads.of_teams) for queue, teams in queues.items()}, loads.of_queues)


def _passes(gang: Gang, head: Gang) -> bool:
    return gang.seniority < head.seniority if gang.line == head.line else gang.rank < head.rank
