"""Gangs that arrive over time at a small cluster, under the real controller. Each task needs one GPU."""

import asyncio

from tests.simulation.chance import Chance
from tests.simulation.cluster import Cluster
from tests.simulation.link import Faults
from tests.simulation.objects import name_of
from tests.simulation.processes import Process
from tests.simulation.users import random_gang
from tests.support.build import job, role, with_gpu
from tests.support.status import code
from tests.support.virtual_time import now

LONGEST_IDLING_SEC = 120  # a failover's settling time, a stale watch and some tries by others


class Queueing(Cluster):
    def __init__(self, chance, nodes, run_seconds=(30,), faults=None, trace=None, hides_nodes=False):
        super().__init__(chance, nodes, trace)
        self.server.hides_nodes = hides_nodes
        self.kubelets.run_seconds = run_seconds
        self.process = Process(self.server, chance, faults or Faults(), False, self.agents.serving)
        self.admitted = {}  # when, by name, in order
        self.server.listeners.append(self._notice)
        self._running = asyncio.create_task(self.process.run())

    def _notice(self, change):
        gang = change.after.get("status", {}).get("gang", {})
        if gang.get("phase") == "Admitted":
            self.admitted.setdefault(name_of(change.after), now())

    def submit(self, name, size, spec=None, **gang):
        self.create(job(with_gpu(role(size=size)), name=name, gang=gang, **(spec or {})))

    def create(self, manifest):
        self.server.create("frameworks", manifest, "user")

    def edit(self, name, **spec):
        generation = self.server.objects["frameworks"][name]["metadata"]["generation"] + 1
        self.server.patch("frameworks", name, {"spec": spec, "metadata": {"generation": generation}}, "user")

    def take_name(self, resource, name):
        self.server.create(resource, {"metadata": {"name": name}, "spec": {"schedulerName": "nobody"}}, "user")

    def status(self, name):
        return self.server.objects["frameworks"][name].get("status", {})

    async def finish(self, *names, seconds=7200):
        """Returns those that have not succeeded by then."""
        idling = 0
        for _ in range(seconds):
            left = [name for name in names if self.status(name).get("state") != "Completed"]
            if not left or self._running.done():
                break
            idling = 0 if self.server.objects["pods"] else idling + 1
            if idling == LONGEST_IDLING_SEC:
                self.complaints.append(f"the cluster has no pod for {idling} s, while {left} wait")
            await asyncio.sleep(1)
        return left + [name for name in names if name not in left and code(self.status(name)) != 0]


async def random_arrivals(seed, trace=None):
    """Every gang that fits must succeed, whatever else is queued. Returns complaints."""
    chance = Chance(seed)
    rng = chance["arrivals"]
    nodes = [rng.randint(1, 3) for _ in range(2)]
    faults = Faults(crash=rng.choice((0, 0.02)), lost_reply=rng.choice((0, 0.02)), stale_watch=rng.choice((0, 0.05)))
    world = Queueing(chance, nodes, rng.choice(((1, 10), (30,), (5, 100))), faults, trace, seed % 40 == 9)
    fitting = []
    for number in range(rng.randint(2, 6)):
        name, size, gang = f"job{number}", rng.randint(1, sum(nodes) + 1), random_gang(rng)
        flaw = rng.choice((None,) * 8 + ("its Service's name is taken", "it is scaled to 0"))
        if flaw == "its Service's name is taken":
            world.take_name("services", name)
            world.submit(name, size, {"discovery": {"dns": True}}, **gang | {"placementTimeoutSec": 300})
        else:
            world.submit(name, size, **gang | ({"placementTimeoutSec": 300} if flaw else {}))
        fitting += [name] * (size <= sum(nodes) and not flaw)
        await asyncio.sleep(rng.choice((0, 0, 3, 20)))
        if flaw == "it is scaled to 0":
            world.edit(name, taskRoles=[role(size=0)])
    left = await world.finish(*fitting)
    return world.complaints + [f"{name} fits, and has not succeeded" for name in left]
