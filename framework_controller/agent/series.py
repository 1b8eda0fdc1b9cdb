"""What a figure looks like in a line, and how a history is thinned. The controller shares this with the agent."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, Tuple, TypeVar

MOST_POINTS = 128  # in a report

_NUMBER = r"[-+]?(?:(?:\d{1,40}(?:\.\d{0,40})?|\.\d{1,40})(?:[eE][-+]?\d{1,4})?|(?i:nan|inf(?:inity)?))"

AnyPoint = TypeVar("AnyPoint", bound=Tuple[Any, ...])


def usual_pattern(name: str) -> str:
    """For `loss=1.5`, `loss: 1.5`, `'loss': '1.5'`, `loss=tensor(1.5)` and a row of Lightning's tables."""
    return rf"""(?<![\w/-]){re.escape(name)}['"]? *[=:│] *(?:tensor\()?['"]?({_NUMBER})(?!\w|[.,]\d)"""


def number(text: str | None) -> float | None:
    found = re.fullmatch(_NUMBER, (text or "").strip("'\",;)]} "), re.ASCII)
    return float(found[0]) if found else None


def thinned(points: Sequence[AnyPoint], most: int) -> list[AnyPoint]:
    """The first and the last stay, and the others as evenly in time as they can. Each begins with its time."""
    left = list(points)
    while len(left) > most:
        gaps = [after[0] - before[0] for before, after in zip(left, left[2:])]
        del left[gaps.index(min(gaps)) + 1]
    return left
