"""Gangs that arrive over time at a small cluster, under the real controller."""

import asyncio
import random

from tests.simulation.cluster import Cluster
from tests.simulation.invariants import Invariants
from tests.simulation.link import Faults
from tests.simulation.processes import Process
from tests.simulation.server import Server
from tests.simulation.users import random_gang
from tests.support.build import job, role
from tests.support.space import code
from tests.support.virtual_time import now


class Queueing:
    def __init__(self, rng, gpus, run_seconds=(30,), faults=None, trace=None, scheduler=True):
        self.server = Server()
        self.invariants = Invariants(self.server)
        self.cluster = Cluster(self.server, rng, gpus, scheduler)
        self.cluster.run_seconds = run_seconds
        self.process = Process(self.server, rng, faults or Faults(), elected=False)
        self.admitted = {}  # when, by name, in order
        self.server.listeners += [self._notice, *([trace] if trace else [])]
        self._running = asyncio.create_task(self.process.run())

    def _notice(self, change):
        if (
            change.resource == "frameworks"
            and change.after.get("status", {}).get("gang", {}).get("phase") == "Admitted"
        ):
            self.admitted.setdefault(change.after["metadata"]["name"], now())

    def submit(self, name, size, **gang):
        self.server.create("frameworks", job(role(size=size), name=name, gang=gang), "user")

    def status(self, name):
        return self.server.objects["frameworks"][name].get("status", {})

    async def finish(self, *names, seconds=7200):
        """Returns those that have not succeeded by then."""
        for _ in range(seconds):
            left = [name for name in names if self.status(name).get("state") != "Completed"]
            if not left or self._running.done():
                break
            await asyncio.sleep(1)
        return left + [name for name in names if name not in left and code(self.status(name)) != 0]


async def random_arrivals(seed, trace=None):
    """Every gang that fits must succeed, whatever else is queued. Returns complaints."""
    rng = random.Random(seed)
    gpus = rng.randint(2, 6)
    faults = Faults(crash=rng.choice((0, 0.02)), lost_reply=rng.choice((0, 0.02)), stale_watch=rng.choice((0, 0.05)))
    world = Queueing(rng, gpus, rng.choice(((1, 10), (30,), (5, 100))), faults, trace)
    fitting = []
    for number in range(rng.randint(2, 6)):
        size = rng.randint(1, gpus + 1)
        world.submit(f"job{number}", size, **random_gang(rng))
        fitting += [f"job{number}"] * (size <= gpus)
        await asyncio.sleep(rng.choice((0, 0, 3, 20)))
    left = await world.finish(*fitting)
    return world.invariants.broken + [f"{name} fits, and has not succeeded" for name in left]
