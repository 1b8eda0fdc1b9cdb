"""How the tests themselves are chosen, dealt out and cleaned up after."""

import sys
from types import SimpleNamespace

import pytest

from tests.__main__ import pytest_command
from tests.support import programs, tiers


def test_every_test_is_in_a_tier_and_every_name_in_the_table_is_a_tests():
    files = list((programs.ROOT / "tests").rglob("test_*.py"))
    assert {tiers.tier_of(path.relative_to(programs.ROOT)) for path in files} == set(tiers.TIERS)
    assert all((programs.ROOT / each).exists() for each in tiers._WAITING)
    slow = "".join(path.read_text() for path in files if path.parent.name == "slow")
    assert [name for name in tiers._LONGEST if f"def {name}" not in slow] == []


@pytest.mark.parametrize(
    ("arguments", "passed_on"),
    [
        ([], []),
        (["nodes", "-x"], ["tests/nodes", "-x"]),
        (["slow"], ["tests/slow", "tests/simulation"]),
        (["-k", "unit"], ["-k", "unit"]),
    ],
)
def test_a_first_argument_may_name_a_tier(arguments, passed_on):
    assert pytest_command(arguments)[6:] == passed_on


class Worker:
    shutting_down = False

    def __init__(self, number):
        self.gateway, self.queue = SimpleNamespace(id=f"gw{number}"), []

    def send_runtest_some(self, indexes):
        self.queue += indexes

    def shutdown(self):
        self.shutting_down = True


def dealt(names, worker_count):
    """For each round, the test that each busy worker runs in it."""
    config = SimpleNamespace(getvalue=lambda _: [f"{worker_count}*popen"], getoption=lambda _: None)
    dealer, workers, rounds = tiers.Mixing(config, None), [Worker(number) for number in range(worker_count)], []
    for worker in workers:
        dealer.add_node(worker)
        dealer.add_node_collection(worker, names)
    dealer.schedule()
    while busy := [each for each in workers if each.queue]:
        rounds.append({each.gateway.id: names[each.queue[0]] for each in busy})
        for worker in busy:
            dealer.mark_test_complete(worker, worker.queue.pop(0))
    assert sorted(name for each in rounds for name in each.values()) == sorted(names)
    return rounds


def named(folder, count):
    return [f"tests/{folder}/test_a.py::{number}" for number in range(count)]


@pytest.mark.parametrize(("others", "at_once"), [("nodes", 1), ("unit", 2)])
def test_two_cores_run_one_heavy_test_beside_those_that_wait_or_else_two(monkeypatch, others, at_once):
    monkeypatch.setattr(tiers, "CORES", 2)
    rounds = dealt(named("slow", 20) + named(others, 60), 5)
    assert [sum(map(tiers.is_heavy, each.values())) for each in rounds[:10]] == [at_once] * 10


def test_in_a_whole_run_the_gleaner_gets_the_tests_without_a_cluster_and_the_pure_ones_last(monkeypatch):
    monkeypatch.setattr(tiers, "_GLEANER", "gw3")
    rounds = dealt([name for tier in tiers.TIERS for name in named(tier.name, 20 if tier.nodes else 5)], 4)
    assert [each["gw3"] for each in rounds if "gw3" in each] == named("unit", 5) + named("simulation", 5)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_run_that_leaves_a_process_behind_fails_and_ends_it():
    script = "import tests.__main__ as m; m._CLEANING_UP_SEC = 0; exit(m.run(['sh', '-c', 'sleep 600 &']))"
    done = programs.run("python", "-c", script)  # which returns only once `sleep` has closed its output
    assert (done.returncode, "left these running" in done.stdout) == (1, True)
