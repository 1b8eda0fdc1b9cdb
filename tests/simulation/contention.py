"""Gangs of every kind compete for a few nodes, and small ones keep coming until the first have all had their turn.

Some have two roles. In some schedules nodes are drained, come back and are added.
"""

import asyncio

from tests.simulation.chance import Chance
from tests.simulation.fairness import Fairness
from tests.simulation.queueing import Queueing
from tests.support.build import job, role, with_gpu

NODES = [4, 4, 2]
LONGEST_SEC = 1500
_SIZES = ((1, 1), (1, 2), (2, 1), (1, 4), (3, 2), (2, 4), (5, 2), (7, 1))  # pods, and the GPUs of each
_SECOND_ROLES = ((1, 0), (1, 1), (1, 2), (2, 1))  # for gangs that leave room for one
_CHANGING_SEC = 300  # later the nodes stay, or a gang that needs them all might rightly never start


async def contention(seed, trace=None):
    """Returns complaints."""
    chance = Chance(seed)
    rng = chance["arrivals"]
    world = Queueing(chance, NODES, (20, 45, 70), trace=trace)
    Fairness(world.server, world.require)
    deadlines = rng.choice(((None,), (30, 80, 200), (None, 30, 80, 200)))

    def submit(name, pods, gpus, **gang):
        deadline = {"activeDeadlineSec": limit} if (limit := rng.choice(deadlines)) else {}
        gang = {"queue": rng.choice(("one", "two")), "priority": 0} | gang
        roles = [with_gpu(role(size=pods), gpus)]
        if pods * gpus <= 8 and not name.startswith("small") and chance["roles"].random() < 0.3:
            more, each = chance["roles"].choice(_SECOND_ROLES)
            roles.append(with_gpu(role("b", size=more), each))
        world.create(job(*roles, name=name, gang=gang, **deadline))

    owed, change = [], chance["nodes' changes"].choice((0, 0, 0.15))
    for number in range(rng.randint(4, 7)):
        kind = rng.choice(({}, {}, {}, {"priority": 1}, {"preemptible": True}, {"priorityClassName": "high"}))
        submit(f"job{number}", *rng.choice(_SIZES), **kind)
        owed += [f"job{number}"] * ("preemptible" not in kind)
        await asyncio.sleep(rng.choice((0, 4, 9)))
    for number in range(LONGEST_SEC // 10):
        if world.complaints or not (owed := [name for name in owed if world.status(name).get("state") != "Completed"]):
            return world.complaints
        waiting = [name for name in world.server.objects["frameworks"] if name not in world.admitted]
        if sum(name.startswith("small") for name in waiting) < 3:
            submit(f"small{number}", *rng.choice(_SIZES[:2]))
        if number * 10 < _CHANGING_SEC and (draw := chance["nodes' changes"].random()) < change:
            world.nodes.take_away() if draw > change / 4 else world.resize([*NODES, 4])
        if rng.random() < 0.05:
            world.process.kill()
        await asyncio.sleep(10)
    return [f"{name} starves" for name in owed]
