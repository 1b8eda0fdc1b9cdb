"""The order in which waiting gangs are considered."""

import heapq
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from operator import attrgetter

from framework_controller.scheduler.gang import Gang

_Queues = dict[str, deque[Gang]]


class Line:
    def __init__(self, weights: Mapping[str, float]) -> None:
        self.gpus: Counter[str] = Counter()  # held, by queue. What is added while an order is read changes the rest
        self._weights = weights

    def for_the_head(self, waiting: Iterable[Gang], last_head: Gang | None) -> Iterator[Gang]:
        """`last_head` has stored a reservation. It stays first, or small gangs of other queues could starve it."""
        queues = _by_queue(sorted((gang for gang in waiting if gang is not last_head), key=attrgetter("seniority")))
        if last_head:
            yield from self._merged(queues, lambda gang: _passes(gang, last_head))
            yield last_head
        yield from self._merged(queues)

    def for_backfill(self, waiting: Iterable[Gang]) -> Iterator[Gang]:
        """Among equal priorities, the shortest first. That starves nobody, since each becomes the head in its turn."""
        return self._merged(_by_queue(sorted(waiting, key=lambda gang: (gang.seniority[:3], gang.run_sec))))

    def _merged(self, queues: _Queues, goes: Callable[[Gang], bool] = bool) -> Iterator[Gang]:
        fronts = [self._turn(gangs[0]) for gangs in queues.values() if gangs and goes(gangs[0])]
        heapq.heapify(fronts)
        while fronts:
            gangs = queues[heapq.heappop(fronts)[-1]]
            yield gangs.popleft()
            if gangs and goes(gangs[0]):
                heapq.heappush(fronts, self._turn(gangs[0]))

    def _turn(self, gang: Gang) -> tuple[bool, int, float, tuple[float, str], str]:
        """Between queues `priority` does not count, since any author may set it."""
        share = self.gpus[gang.queue] / self._weights.get(gang.queue, 1)
        return gang.is_preemptible, -gang.lowest_class, share, gang.created, gang.queue


def _by_queue(gangs: Iterable[Gang]) -> _Queues:
    queues: _Queues = {}
    for gang in gangs:
        queues.setdefault(gang.queue, deque()).append(gang)
    return queues


def _passes(gang: Gang, head: Gang) -> bool:
    """In the head's own queue any senior does. From another queue it takes a higher class."""
    compared = None if gang.queue == head.queue else 2
    return gang.seniority[:compared] < head.seniority[:compared]
