"""The record of usage under the real controller, through crashes and lost writes."""

import asyncio

import pytest

from tests.simulation.chance import Chance
from tests.simulation.link import Faults
from tests.simulation.objects import gpus_of, is_finished, uid_of
from tests.simulation.queueing import Queueing
from tests.support import virtual_time
from tests.support.virtual_time import now


@pytest.mark.parametrize("seed", range(5))
def test_it_agrees_with_the_pods_times_and_outlives_the_jobs(seed):
    async def scenario():
        world = Queueing(Chance(seed), [4, 4], (300, 700), Faults(lost_reply=0.05, refusal=0.02))
        world.server.keeps_usage, starts, ends = True, {}, {}

        def notice(change):
            if change.resource == "pods" and "startTime" in change.after["status"]:
                starts.setdefault(uid_of(change.after), (now(), gpus_of(change.after)))
                if change.removed or is_finished(change.after):
                    ends.setdefault(uid_of(change.after), now())

        world.server.listeners.append(notice)
        jobs = {f"job{number}": size for number, size in enumerate((3, 8, 1, 5, 2))}
        for name, size in jobs.items():
            world.submit(name, size)
        for _ in range(6):
            await asyncio.sleep(217)
            world.process.kill()
        assert await world.finish(*jobs) == []
        for name in jobs:
            world.server.delete("frameworks", name, "user")
        await asyncio.sleep(120)
        writes = len(world.server.log)
        await asyncio.sleep(1200)
        assert len(world.server.log) == writes
        rows = [row for each in world.server.objects["frameworkusages"].values() for row in each["totals"]["rows"]]
        held, good = (sum(sum(row[key]) for row in rows) for key in ("gpuSeconds", "goodputSeconds"))
        assert held == pytest.approx(sum(gpus * (ends[uid] - at) for uid, (at, gpus) in starts.items()), rel=0.01)
        assert 0.95 * held < good <= held

    virtual_time.run(scenario())
