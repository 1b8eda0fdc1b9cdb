"""The count of GPU-seconds must not outlast its jobs."""

import asyncio

from tests.simulation import processes
from tests.simulation.chance import Chance
from tests.simulation.queueing import Queueing
from tests.support import virtual_time


def test_a_deleted_job_is_forgotten_though_nobody_reads_the_metrics():
    async def scenario():
        world, counted = Queueing(Chance(0), nodes=[2]), processes._metrics().gpu_time._counted
        world.submit("doomed", 1)
        await asyncio.sleep(10)
        assert ("ns", "doomed") in counted
        world.server.delete("frameworks", "doomed", "user", propagation="Foreground")
        await asyncio.sleep(60)
        assert ("ns", "doomed") not in counted

    virtual_time.run(scenario())
