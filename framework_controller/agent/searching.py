"""Search output with a user's pattern, which may take `re` for ever."""

from __future__ import annotations

import contextlib
import re
import signal
from collections.abc import Iterator

LONGEST_LINE = 8192

_SEARCH_SEC = 0.025  # of CPU time. While `re` searches, the output's threads stand still
_LEADING_FLAGS = re.compile(r"^\(\?[ims]+\)")


class TooSlow(Exception):
    pass


def anywhere(pattern: str) -> re.Pattern[str]:
    """For `match`. `search` looks for signals only within the try at one position, so this makes all one try."""
    return re.compile(f"(?s:.*?)(?:{_LEADING_FLAGS.sub('', pattern)})", re.compile(pattern, re.ASCII).flags)


@contextlib.contextmanager
def time_limit() -> Iterator[None]:
    """Only in the main thread."""
    signal.signal(signal.SIGVTALRM, _give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, _SEARCH_SEC)
    try:
        yield
    finally:
        signal.signal(signal.SIGVTALRM, signal.SIG_IGN)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _give_up(*_: object) -> None:
    raise TooSlow
