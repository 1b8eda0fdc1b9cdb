"""What puts one gang before another. Each function gives a key, and the least goes first. Age breaks all ties."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from framework_controller.scheduler.gang import Gang


def _preemptible_last(gang: Gang) -> float:
    """Or it would start only to give way to the next."""
    return gang.is_preemptible


def _higher_class(gang: Gang) -> float:
    return -gang.lowest_class


def _higher_priority(gang: Gang) -> float:
    return -gang.priority


# These go before the queues' shares, so no job's author may gain by them.
ACROSS_QUEUES: tuple[Callable[[Gang], float], ...] = (
    _preemptible_last,
    _higher_class,
)
WITHIN_A_QUEUE: tuple[Callable[[Gang], float], ...] = (_higher_priority,)


def across_queues(gang: Gang) -> tuple[float, ...]:
    return tuple(key(gang) for key in ACROSS_QUEUES)


def within_a_queue(gang: Gang) -> tuple[float, ...]:
    return tuple(key(gang) for key in (*ACROSS_QUEUES, *WITHIN_A_QUEUE))
