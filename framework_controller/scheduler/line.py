"""The order in which waiting gangs are considered. Gangs that start while it is read change the rest of it."""

import heapq
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter

from framework_controller.scheduler.gang import Gang
from framework_controller.scheduler.ledger import Ledger

_Queues = dict[str, deque[Gang]]


def for_the_head(ledger: Ledger) -> Iterator[Gang]:
    """One that has stored a reservation stays first, or small gangs of other queues could starve it."""
    head = ledger.last_head
    queues = _by_queue(sorted((gang for gang in ledger.waiting if gang is not head), key=attrgetter("seniority")))
    if head:
        yield from _merged(ledger, queues, lambda gang: _passes(gang, head))
        yield head
    yield from _merged(ledger, queues)


def for_backfill(ledger: Ledger, waiting: Iterable[Gang]) -> Iterator[Gang]:
    """Among equal priorities, the shortest first. That starves nobody, since each becomes the head in its turn."""
    return _merged(ledger, _by_queue(sorted(waiting, key=attrgetter("precedence", "run_sec"))))


def _merged(ledger: Ledger, queues: _Queues, goes: Callable[[Gang], bool] = bool) -> Iterator[Gang]:
    """Next is the queue that holds the fewest GPUs for its weight."""
    shares, weights = ledger.shares, ledger.snapshot.capacity.weights

    def turn(queue: str, gang: Gang) -> tuple[tuple[float, ...], float, tuple[float, str], str]:
        return gang.rank, shares.get(queue, 0) / weights.get(queue, 1), gang.created, queue

    fronts = [turn(queue, gangs[0]) for queue, gangs in queues.items() if gangs and goes(gangs[0])]
    heapq.heapify(fronts)
    while fronts:
        gangs = queues[queue := fronts[0][-1]]
        yield gangs.popleft()
        if gangs and goes(gangs[0]):
            heapq.heapreplace(fronts, turn(queue, gangs[0]))
        else:
            heapq.heappop(fronts)


def _by_queue(gangs: Iterable[Gang]) -> _Queues:
    queues: _Queues = defaultdict(deque)
    for gang in gangs:
        queues[gang.queue].append(gang)
    return queues


def _passes(gang: Gang, head: Gang) -> bool:
    if gang.queue == head.queue:
        return gang.seniority < head.seniority
    return gang.rank < head.rank
