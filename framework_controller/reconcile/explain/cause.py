"""One reason why a Framework waits, and how several make one line."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

LONGEST_TEXT = 500
_SHOWN = 3


@dataclass(frozen=True, slots=True)
class Cause:
    reason: str
    text: str
    stalls: bool = True  # it will not pass unless someone acts, or the cluster changes


def line(causes: Sequence[Cause]) -> str:
    return "; ".join(cause.text for cause in causes[:_SHOWN])


def one_line(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= LONGEST_TEXT else f"{text[: LONGEST_TEXT - 3]}..."


def last_line(log: str) -> str:
    return one_line(log.strip().rpartition("\n")[2])


def some(tasks: Iterable[str], shown: int) -> str:
    tasks = list(tasks)
    more = f" and {len(tasks) - shown} more" if len(tasks) > shown else ""
    return ", ".join(tasks[:shown]) + more


def clock_time(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%dT%H:%M:%SZ}"
