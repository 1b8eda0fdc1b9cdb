"""Divide a bar among amounts."""

from collections.abc import Mapping
from typing import NamedTuple


class Share(NamedTuple):
    name: str
    amount: int
    left: float  # this and `width` are in percent
    width: float


def side_by_side(amounts: Mapping[str, int]) -> list[Share]:
    whole, before, found = sum(amounts.values()), 0, []
    for name, amount in amounts.items():
        if amount:
            found.append(Share(name, amount, round(100 * before / whole, 2), round(100 * amount / whole, 2)))
        before += amount
    return found
