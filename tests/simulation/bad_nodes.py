"""A training job on nodes that die, are cut off, pause, flap and fall sick. Each story returns complaints."""

import asyncio

from tests.simulation.chance import Chance
from tests.simulation.leased_agents import Fleet
from tests.simulation.link import Faults
from tests.simulation.outages import CONTROL, Outages
from tests.simulation.queueing import Queueing
from tests.simulation.timing import later
from tests.support.build import job, policy, role, with_gpu
from tests.support.nodes import ECC
from tests.support.recovery import PEER
from tests.support.status import code, counted, nodes, restarts, retries

FOR_EVER = 10**9
RECOVERED_SEC = 30


class Training(Queueing):
    """A task takes a whole node."""

    def __init__(self, chance, size, spare, faults=None, trace=None, gpus=1):
        super().__init__(chance, [gpus] * (size + spare), (FOR_EVER,), faults, trace)
        self.outages, self.size, self._gpus = Outages(self), size, gpus
        self.fleet = Fleet(self, self.outages)
        self.all_nodes = list(self.server.objects["nodes"])

    async def start(self, limit=0, in_place=True, least=None, **spec):
        workers = with_gpu(role(size=self.size, retry=policy(0)), self._gpus) | (
            {"minTaskNumber": least} if least else {}
        )
        recovery = {"inPlace": in_place, "hangTimeoutSec": None, "gracePeriodSec": 1}
        spec |= {"retryPolicy": policy(limit) | {"retryNodeFaults": True}, "discovery": {"presets": ["pytorch"]}}
        self.create(job(workers, recovery=recovery, **spec))
        await self.until_at_work(600)
        await asyncio.sleep(35)  # for the leases, and for a new controller's wait

    @property
    def workers(self):
        return [each for each in self.fleet.agents.values() if each.is_live and not each.is_left_behind]

    @property
    def runs(self):
        return retries(self.status("job")) + restarts(self.status("job")) + 1

    @property
    def is_at_work(self):
        status = self.status("job")
        size = status and status["attemptStatus"]["taskRoleStatuses"][0].get("taskNumber", self.size)
        sound = [each for each in self.workers if each.reaches_controller() and each.may_work]
        return bool(status) and sum(each.run == (retries(status), restarts(status)) for each in sound) == size

    async def until_at_work(self, seconds, after_run=0):
        for _ in range(seconds):
            if self.is_at_work and self.runs > after_run:
                return
            await asyncio.sleep(1)
        self.require(False, f"it is not at work after {seconds} s: {self.status('job').get('message')}")

    def lose(self, how, *lost):
        """Their peers may notice, as they do over InfiniBand."""
        rng = self.agents.chance["victims"]
        for each in self.workers if rng.random() < 0.5 and any(each.node in lost for each in self.workers) else ():
            later(rng.choice((0.2, 3, 10)), lambda each=each, run=each.run: each.run == run and each.crash(PEER))
        return {"power": self.outages.power_off, "network": self.outages.isolate, "pause": self.outages.pause}[how](
            *lost
        )


async def story(seed, trace=None):
    chance = Chance(seed)
    stories = (_one_is_lost, _chaos, _chaos, _chaos, _rack, _controller_is_away, _signals, _liar, _chaos, _spare)
    return (await stories[seed % len(stories)](chance, chance["bad nodes"], trace)).complaints


def _any_job(rng):
    return {"in_place": rng.random() < 0.7} | rng.choice(({}, {"gang": {}}))


async def _one_is_lost(chance, rng, trace):
    world = Training(chance, rng.randint(2, 5), 1, trace=trace)
    await world.start(**_any_job(rng))
    mend = world.lose(rng.choice(("power", "network", "pause")), rng.choice(nodes(world.status("job"))))
    if changes_leader := rng.random() < 0.3:
        later(rng.uniform(0, 14), world.process.kill)
    await world.until_at_work(RECOVERED_SEC + 60 * changes_leader, after_run=1)
    mend()
    await asyncio.sleep(20)
    world.require(world.is_at_work and (world.runs, counted(world.status("job"))) == (2, 0), "it has paid for the node")
    return world


async def _rack(chance, rng, trace):
    """Some of the free nodes are in it too, and Kubernetes takes them for ready."""
    world = Training(chance, 10, 5, trace=trace)
    await world.start(gang={})
    first = rng.randrange(13)
    world.lose(rng.choice(("power", "network")), *sorted(world.all_nodes)[first : first + 3])
    await world.until_at_work(150)
    await asyncio.sleep(20)
    world.require(world.is_at_work and world.runs <= 3, f"a rack has cost {world.runs - 1} restarts")
    return world


async def _controller_is_away(chance, rng, trace):
    """Meanwhile tasks end, and so do the witnesses of those that go on."""
    world = Training(chance, rng.randint(2, 4), 0, trace=trace)
    await world.start()
    world.fleet.loss = rng.choice((0, 0.05))
    mend = world.outages.cut({CONTROL}, world.all_nodes)
    for each in rng.sample(world.workers, rng.randrange(world.size)):
        world.fleet.loss = 0  # a last word is sent three times, and here once
        later(rng.uniform(0, 30), each.crash, "ValueError")
    await asyncio.sleep(150)
    mend()
    world.require(not world.fleet.freezes, "a controller that is away has stopped the training")
    return world


async def _signals(chance, rng, trace):
    world = Training(chance, 3, 2, trace=trace)
    await world.start(**_any_job(rng))
    match rng.randrange(3):
        case 0:
            for node in rng.sample(world.all_nodes, 5):
                world.outages.signal(node)
                await asyncio.sleep(0.2)
            await asyncio.sleep(100)
            world.require(world.is_at_work and world.runs == 1, "a signal on every node has stopped it")
        case 1:
            for _ in range(20):
                mend = world.outages.signal(rng.choice(nodes(world.status("job"))) or "node0")
                await asyncio.sleep(rng.choice((1, 10)))
                mend()
            await world.until_at_work(60)
            world.require(world.runs <= 6, f"signals that come and go have cost {world.runs - 1} restarts")
        case 2:
            world.outages.signal(sick := nodes(world.status("job"))[0])
            await world.until_at_work(RECOVERED_SEC, after_run=1)
            world.require(sick not in nodes(world.status("job")), "it is back on the sick node")
    world.require(not counted(world.status("job")), "a signal has cost a retry")
    return world


async def _liar(chance, rng, trace):
    world = Training(chance, 2, rng.randint(0, 6), trace=trace)
    await world.start(limit=1, **_any_job(rng))
    for _ in range(60):
        for each in world.workers[: rng.randint(1, 2)]:
            each.crash(ECC)
        await asyncio.sleep(20)
        if code(world.status("job")) == 1 and world.status("job")["state"] == "Completed":
            break
    else:
        world.require(False, f"a job that lies has not ended, after {world.runs} runs")
    avoided = world.process.controller.cache.nodes.closed
    world.require(not avoided, f"one namespace's word has closed {avoided}")
    return world


async def _spare(chance, rng, trace):
    """With a spare it takes that back from a preemptible gang. Without one, an elastic job shrinks."""
    has_spare = rng.random() < 0.6
    world = Training(chance, 3, int(has_spare), trace=trace)
    await world.start(**{"gang": {"spareNodes": 1}} if has_spare else {"gang": {}, "least": 2})
    world.submit("rival", 1)
    world.submit("borrower", 1, preemptible=True)
    await asyncio.sleep(20)
    world.require(("borrower" in world.admitted) == has_spare, "the spare is not lent")
    lost = rng.choice(nodes(world.status("job")))
    world.outages.signal(lost) if rng.random() < 0.5 else world.lose("power", lost)
    await world.until_at_work(RECOVERED_SEC + 15, after_run=1)
    world.require(lost not in nodes(world.status("job")), "it is back on the bad node")
    world.require("rival" not in world.admitted, "another gang has been given the spare")
    return world


async def _chaos(chance, rng, trace):
    """Nothing is promised meanwhile, but that no two runs overlap."""
    faults = Faults(**{name: rng.choice((0, 0, 0.05)) for name in ("crash", "lost_reply", "late_write", "stale_watch")})
    world = Training(chance, rng.randint(2, 5), rng.randint(1, 3), trace=trace)
    await world.start(limit=-1, **_any_job(rng))
    vars(world.process.faults).update(vars(faults))
    world.fleet.loss, world.agents.lateness = rng.choice((0, 0.1, 0.4)), rng.choice((0, 0.2))
    outages, busy = world.outages, set()

    def end(mend, some):
        mend()
        busy.difference_update(some)

    for _ in range(rng.randint(2, 7)):
        some = set(rng.sample(world.all_nodes, rng.choice((1, 1, 2)))) - busy
        others = set(rng.sample([CONTROL, *world.all_nodes], rng.randint(1, len(world.all_nodes)))) - some
        mend = rng.choice(
            (
                lambda some=some: world.lose(rng.choice(("power", "network", "pause")), *sorted(some)),
                lambda some=some, others=others: outages.cut(some, others, both_ways=False),
                lambda some=some, others=others: outages.cut(others, some, both_ways=False),
                lambda some=some: outages.isolate(*some),
                lambda some=some: outages.signal(*sorted(some)),
            )
        )()
        busy |= some
        later(rng.choice((3, 9, 12, 13.5, 15, 30, 70)), end, mend, some)
        if rng.random() < 0.3:
            later(rng.uniform(0, 15), world.process.kill)
        await asyncio.sleep(rng.choice((0, 2, 8, 16)))
    await asyncio.sleep(70)
    world.process.faults.__init__()
    world.fleet.loss = world.agents.lateness = 0
    await asyncio.sleep(10)
    await world.until_at_work(1500)
    return world
