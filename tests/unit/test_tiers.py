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

    def __init__(self):
        self.gateway, self.queue = SimpleNamespace(id="worker"), []

    def send_runtest_some(self, indexes):
        self.queue += indexes

    def shutdown(self):
        self.shutting_down = True


def test_one_heavy_test_runs_for_each_core_while_others_are_left_and_each_test_runs_once(monkeypatch):
    monkeypatch.setattr(tiers, "CORES", 2)
    names = [f"tests/slow/test_a.py::{n}" for n in range(20)] + [f"tests/nodes/test_a.py::{n}" for n in range(40)]
    config = SimpleNamespace(getvalue=lambda _: ["5*popen"], getoption=lambda _: None)
    dealer, workers, ran, heavy_at_once = tiers.Mixing(config, None), [Worker() for _ in range(5)], [], []
    for worker in workers:
        dealer.add_node(worker)
        dealer.add_node_collection(worker, names)
    dealer.schedule()
    while busy := [each for each in workers if each.queue]:
        heavy_at_once.append(sum(tiers.is_heavy(names[each.queue[0]]) for each in busy))
        for worker in busy:
            ran.append(worker.queue.pop(0))
            dealer.mark_test_complete(worker, ran[-1])
    assert (sorted(ran), heavy_at_once[:10]) == (list(range(60)), [2] * 10)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_run_that_leaves_a_process_behind_fails_and_ends_it():
    script = "import tests.__main__ as m; m._CLEANING_UP_SEC = 0; exit(m.run(['sh', '-c', 'sleep 600 &']))"
    done = programs.run("python", "-c", script)  # which returns only once `sleep` has closed its output
    assert (done.returncode, "left these running" in done.stdout) == (1, True)
