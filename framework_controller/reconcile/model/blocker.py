"""One reason why a Framework waits, and how several make one line."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime

from msgspec import Struct
from msgspec.structs import replace

from framework_controller.api.names import some

LONGEST_TEXT = 500
_SHOWN = 3


class Blocker(Struct, frozen=True, gc=False):
    reason: str  # one word, for conditions and Events
    text: str
    stalls: bool = True  # it will not pass unless someone acts, or the cluster changes
    warns: bool = False  # its Event is a Warning, although it does not stall
    subject: str = ""  # a task or pod; all subjects with one reason make one blocker, in the first one's words
    shown_from: float = 0
    shown_until: float = math.inf
    delays_admission: bool = False
    covers: tuple[str, ...] = ()  # other reasons, which its own text includes


def shown(blockers: Sequence[Blocker], now: float) -> list[Blocker]:
    """Those that hold now, the most pressing first."""
    grouped: dict[object, list[Blocker]] = {}
    for each in blockers:
        if each.shown_from <= now < each.shown_until:
            grouped.setdefault(each.reason if each.subject else each, []).append(each)
    covered = {reason for group in grouped.values() for reason in group[0].covers}
    merged = [_merged(group) for group in grouped.values() if group[0].reason not in covered]
    return sorted(merged, key=lambda each: (not each.stalls, not each.delays_admission))


def next_change(blockers: Sequence[Blocker], now: float) -> float | None:
    moments = (each.shown_from if each.shown_from > now else each.shown_until for each in blockers)
    return min((moment for moment in moments if now < moment < math.inf), default=None)


def line(blockers: Sequence[Blocker]) -> str:
    return "; ".join(blocker.text for blocker in blockers[:_SHOWN])


def _merged(group: list[Blocker]) -> Blocker:
    first = group[0]
    if not first.subject:
        return first
    return replace(first, text=f"{some((each.subject for each in group), 1)}: {one_line(first.text)}")


def one_line(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= LONGEST_TEXT else f"{text[: LONGEST_TEXT - 3]}..."


def last_line(log: str) -> str:
    return one_line(log.strip().rpartition("\n")[2])


def clock_time(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%dT%H:%M:%SZ}"
