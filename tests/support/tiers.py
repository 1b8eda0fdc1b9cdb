"""Each folder of tests is a tier. A test belongs in the cheapest one that can show its point.

As a plugin, this also orders the tests and deals them out to the test processes.
"""

import os
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import pytest
from xdist.scheduler import LoadScheduling


class Tier(NamedTuple):
    name: str
    nodes: int | None  # of the sandbox that its tests share, or None if they have none


# In the order in which they run, so that a run ends with short tests.
TIERS = (Tier("slow", 2), Tier("nodes", 2), Tier("apiserver", 0), Tier("simulation", None), Tier("unit", None))
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()

# These slow tests mostly wait, as those of the other tiers with a cluster do. The rest keep every core busy.
_WAITING = tuple(
    f"tests/slow/test_{each}.py" for each in ("autoscaler", "dead_node", "old_pythons", "shared_cluster", "ui")
)
# These only compute, and wait for nothing in real time. So it does no harm if they get little CPU.
_PURE = ("tests/simulation/", "tests/unit/reconcile/", "tests/unit/scheduler/", "tests/unit/test_convert")
_GLEANER = f"gw{CORES + 1}"
_AUTOGROUP = Path("/proc/self/autogroup")  # Linux shares the CPU among sessions first, whatever their processes' nice
_LONGEST = ("test_the_demonstration", "test_the_tutorial", "test_in_the_cluster")  # a run must not end with these


def tier_of(node_id):
    (tier,) = (each for each in TIERS if each.name == Path(node_id).parts[1])
    return tier


def is_heavy(node_id):
    return node_id.startswith("tests/slow/") and not node_id.startswith(_WAITING)


def is_gleaner(worker_id, node_ids):
    """A whole run has one more process, with no cluster. It runs the pure tests last, on CPU that would be idle."""
    return worker_id == _GLEANER and {tier_of(each) for each in node_ids} == set(TIERS)


@cache
def _yield_if_gleaner(session):
    if not is_gleaner(os.environ.get("PYTEST_XDIST_WORKER"), [each.nodeid for each in session.items]):
        return
    os.nice(19)
    if _AUTOGROUP.exists():
        os.setsid()
        _AUTOGROUP.write_text("19")


def pytest_runtest_setup(item):
    if item.nodeid.startswith(_PURE):
        _yield_if_gleaner(item.session)


def pytest_collection_modifyitems(items):
    """Those that use the shared sandbox go together, since it is taken down for any other."""

    def turn(item):
        return TIERS.index(tier_of(item.nodeid)), "sandbox" in item.fixturenames, not item.name.startswith(_LONGEST)

    items.sort(key=turn)


class Mixing(LoadScheduling):
    """Runs one heavy test for every two cores, and the others beside those, so that their waiting costs no time.

    More heavy tests at once would slow each other, and leave the cores idle in the rest of the run.
    """

    def __init__(self, config, log):
        super().__init__(config, log)
        self.maxschedchunk = 1

    def _send_tests(self, node, num):
        for _ in range(min(num, len(self.pending))):
            chosen = self._next_for(node)
            if chosen is None:
                node.shutdown()
                return
            self.pending.remove(chosen)
            self.pending.insert(0, chosen)
            super()._send_tests(node, 1)

    def _next_for(self, node):
        if node is self._gleaner:
            pending = set(self.pending)
            return next((each for each in self._without_cluster if each in pending), None)
        others = (each for other, each in self.node2pending.items() if other is not node)
        most = CORES if self._waiting.isdisjoint(self.pending) else max(CORES // 2, 1)
        wants_heavy = sum(any(map(self._is_heavy, each)) for each in others) < most
        return next((each for each in self.pending if self._is_heavy(each) == wants_heavy), self.pending[0])

    @cached_property
    def _without_cluster(self):
        found = (index for index, name in enumerate(self.collection) if tier_of(name).nodes is None)
        return sorted(found, key=lambda index: self.collection[index].startswith(_PURE))

    @cached_property
    def _waiting(self):
        with_cluster = (index for index, name in enumerate(self.collection) if tier_of(name).nodes is not None)
        return {each for each in with_cluster if not self._is_heavy(each)}

    @cached_property
    def _gleaner(self):
        is_large = len(self.collection) >= 2 * len(self.nodes)  # or xdist deals once, and expects each to take its part
        return next((each for each in self.nodes if is_large and is_gleaner(each.gateway.id, self.collection)), None)

    def _is_heavy(self, index):
        return is_heavy(self.collection[index])


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    return Mixing(config, log)
