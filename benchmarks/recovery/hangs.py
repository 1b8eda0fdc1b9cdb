"""`autoHangTimeout` on invented runs of up to a day. The agent's and the controller's own code get a virtual clock."""

import random
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from types import SimpleNamespace

import msgspec

from benchmarks import rig
from benchmarks.rig import Figures, Results
from framework_controller import times
from framework_controller.agent import protocol
from framework_controller.agent.pace import Pace
from framework_controller.api.spec import Recovery
from framework_controller.api.status import FrameworkAttempt, FrameworkStatus, SecondsSpent
from framework_controller.reconcile.agents import pauses
from framework_controller.reconcile.model.agents import RunsPauses

RUNS = 20
_AUTO = Recovery(auto_hang_timeout=True)


def measure(_repeats: int) -> Results:
    results: Results = defaultdict(lambda: defaultdict(list))
    for seed in range(RUNS):
        rig.add(results, "ours", one_run(seed))
    return results


def silences(chance: random.Random) -> Iterator[float]:
    """Before each step. The pauses are all silent, and vary by half."""
    step_sec = chance.choice((0.3, 1, 3, 10, 30))
    checkpoint_sec, evaluation_sec, compile_sec = (chance.uniform(5, most) for most in (240, 900, 300))
    checkpoint_every, evaluation_every = (max(int(chance.uniform(600, most) / step_sec), 1) for most in (3600, 6000))
    for step in range(1, 10**9):
        compiles = step in (2, 3) or chance.random() < step_sec / 7200
        extra = compile_sec * compiles + checkpoint_sec * (step % checkpoint_every == 0)
        yield (step_sec + extra + evaluation_sec * (step % evaluation_every == 0)) * chance.uniform(0.8, 1.2)


def one_run(seed: int) -> Figures:
    chance, start, pace = random.Random(seed), datetime.fromtimestamp(0, UTC), Pace()
    attempt = FrameworkAttempt(id=0, start_time=start, config_map_name="")
    status = FrameworkStatus(start_time=start, transition_time=start, attempt_status=attempt)
    now, stored_at, alarms, hangs_at = 0.0, 0.0, 0, chance.uniform(600, 86400)
    for silence in silences(chance):
        limit = pauses.hang_timeout_sec(_AUTO, status)
        if now >= hangs_at:
            return {"false alarms": alarms, "hang found after (s)": limit, "longest pause (s)": pace.longest_pause_sec}
        alarms += silence >= limit
        pace.note_move(now := now + silence)
        if now >= stored_at + times.PROGRESS_WRITE_SEC + protocol.HEARTBEAT_SEC:
            told = RunsPauses(moves=pace.moves, longest_sec=pace.longest_pause_sec)
            task = SimpleNamespace(current=SimpleNamespace(report=SimpleNamespace(pauses=told)))
            status, stored_at = (
                msgspec.structs.replace(pauses.learnt(status, [task]), seconds_spent=SecondsSpent(running=int(now))),
                now,
            )
    raise AssertionError
