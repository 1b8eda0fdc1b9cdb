"""Kubernetes' quantities, such as 500m and 2Gi."""

import math
import re
from fractions import Fraction

_FORM = re.compile(
    r"\+?([0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})(?:([eE][-+]?[0-9]{1,2})|([KMGTPE]i|[numkMGTPE]))?"
)
_SCALES = {suffix: Fraction(1000) ** power for power, suffix in enumerate("num.kMGTPE", -3)} | {
    f"{letter}i": Fraction(1024**power) for power, letter in enumerate("KMGTPE", 1)
}


def parse(value: object) -> Fraction | None:
    """None for what is not a quantity."""
    match = _FORM.fullmatch(str(value))
    if match is None:
        return None
    number, exponent, suffix = match.groups()
    return Fraction(number + (exponent or "")) * _SCALES.get(suffix, 1)


def text(amount: Fraction) -> str:
    return str(amount) if amount.denominator == 1 else f"{math.ceil(amount * 1000)}m"
