"""What puts one gang before another. Each function gives a key, and the least goes first. Age breaks all ties."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from framework_controller.scheduler.gang import Gang


def _preemptible_last(gang: Gang) -> float:
    """Or it would start only to give way to the next."""
    return gang.is_preemptible


def _guaranteed_first(gang: Gang) -> float:
    return not gang.is_guaranteed


def _higher_class(gang: Gang) -> float:
    return -gang.lowest_class


def _higher_priority(gang: Gang) -> float:
    return -gang.priority


# These go before the shares of queues and teams, so no job's author may gain by them.
ACROSS_LINES: tuple[Callable[[Gang], float], ...] = (
    _preemptible_last,
    _guaranteed_first,
    _higher_class,
)
WITHIN_A_LINE: tuple[Callable[[Gang], float], ...] = (_higher_priority,)


def across_lines(gang: Gang) -> tuple[float, ...]:
    return tuple(key(gang) for key in ACROSS_LINES)


def within_a_line(gang: Gang) -> tuple[float, ...]:
    return tuple(key(gang) for key in (*ACROSS_LINES, *WITHIN_A_LINE))
