"""Kubernetes' quantities, such as 500m and 2Gi."""

import functools
import math
import re
from fractions import Fraction

_FORM = re.compile(
    r"\+?([0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})(?:([eE][-+]?[0-9]{1,2})|([KMGTPE]i|[numkMGTPE]))?"
)
_LONGEST = 66  # of that form
_SCALES = {suffix: Fraction(1000) ** power for power, suffix in enumerate("num.kMGTPE", -3)} | {
    f"{letter}i": Fraction(1024**power) for power, letter in enumerate("KMGTPE", 1)
}


def parse(value: object) -> Fraction | int | None:
    """None for what is not a quantity. Most are whole, and far quicker to add as such."""
    return _parse(text) if len(text := str(value)) <= _LONGEST else None


@functools.lru_cache(1024)
def _parse(text: str) -> Fraction | int | None:
    match = _FORM.fullmatch(text)
    if match is None:
        return None
    number, exponent, suffix = match.groups()
    amount = Fraction(number + (exponent or "")) * _SCALES.get(suffix, 1)
    return amount.numerator if amount.denominator == 1 else amount


def text(amount: Fraction | int) -> str:
    return str(amount) if amount.denominator == 1 else f"{math.ceil(amount * 1000)}m"
