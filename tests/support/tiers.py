"""Each folder of tests is a tier. A test belongs in the cheapest one that can show its point."""

from typing import NamedTuple

from tests.support.programs import ROOT


class Tier(NamedTuple):
    name: str
    nodes: int | None  # of the sandbox that its tests share, or None if they have none


# In the order in which they run, so that a run does not end with one long test.
TIERS = (Tier("slow", 2), Tier("nodes", 2), Tier("apiserver", 0), Tier("simulation", None), Tier("unit", None))


def tier_of(path):
    folder = path.relative_to(ROOT / "tests").parts[0]
    (tier,) = (each for each in TIERS if each.name == folder)
    return tier


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: TIERS.index(tier_of(item.path)))
