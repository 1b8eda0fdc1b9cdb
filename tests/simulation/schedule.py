"""One seeded run: a time of faults and meddling, then calm, in which all must come to rest."""

import asyncio
import contextlib
import dataclasses
import random

import structlog

from tests.simulation import bad_nodes
from tests.simulation.chance import Chance
from tests.simulation.cluster import Cluster
from tests.simulation.contention import contention
from tests.simulation.interruptions import changing_room, paused_stages
from tests.simulation.link import Faults
from tests.simulation.processes import Process
from tests.simulation.queueing import random_arrivals
from tests.simulation.saving import SavingUsers
from tests.simulation.users import Users
from tests.support import virtual_time

ALWAYS_RUN = range(500)  # by the tests
CONTENDED = 4  # the last digit of the seeds that are about the queue's fairness
STAGED, ELASTIC = range(400, 450), range(450, 500)  # of every 500 seeds: jobs with dependsOn, and with minTaskNumber
BAD_NODES = range(340, 400)
SAVING = range(290, 340)
CALM_SEC = 3600
QUIET_SEC = 100


def complaints(seed, trace=None):
    """What went wrong in the schedule; nothing, one hopes. `trace` is called with each change on the server."""
    random.seed(seed)  # for the informer's jitter
    errors = []
    with _errors_into(errors):
        return virtual_time.run(_story(seed)(seed, trace)) + errors


def first_complaints(seeds):
    return [f"seed {seed}: {found[0]}" for seed in seeds if (found := complaints(seed))]


def _story(seed):
    if seed % 500 in BAD_NODES:
        return bad_nodes.story
    if lineup := _lineup(seed):
        return {"stages": paused_stages, "elastic": changing_room}[lineup] if seed % 3 == 1 else _storm_then_calm
    return {9: random_arrivals, CONTENDED: contention}.get(seed % 10, _storm_then_calm)


def _lineup(seed):
    return "stages" if seed % 500 in STAGED else "elastic" if seed % 500 in ELASTIC else None


async def _storm_then_calm(seed, trace):
    schedule = _Schedule(seed, trace)
    await schedule.run()
    return schedule.complaints


@contextlib.contextmanager
def _errors_into(broken):
    def note(_logger, _method, fields):
        broken.append(f"{fields['event']}: {fields.get('exception', fields)}")
        raise structlog.DropEvent

    before = structlog.get_config()
    processors = [structlog.processors.format_exc_info, note]
    structlog.configure(processors=processors, wrapper_class=structlog.make_filtering_bound_logger("error"))
    try:
        yield
    finally:
        structlog.configure(**before)


class _Schedule:
    def __init__(self, seed, trace):
        self.chance = chance = Chance(seed)
        saves = seed % 500 in SAVING or bool(_lineup(seed) and seed % 6 == 2)
        self.has_large_job = seed % 50 == 7 and not (_lineup(seed) or saves)
        self.is_about_recovery = seed % 5 == 3 or saves  # every job has agents, and many runs fail
        rng = chance["setting"]
        self.lineup = _lineup(seed)
        gang_share = 1 if self.lineup == "elastic" else rng.choice((0, 0, 0.5, 1))
        nodes = [rng.choice((1, 2, 4)) for _ in range(rng.randint(2, 3))] if gang_share else [40, 40, 40]
        self.job_count = rng.randint(1, 4 if gang_share and self.lineup != "elastic" else 2)
        self.cluster = Cluster(chance, nodes, trace)
        self.cluster.server.hides_nodes = seed % (18 if self.lineup else 6) == 0
        self.server, self.complaints = self.cluster.server, self.cluster.complaints
        recovery_share = 1 if self.is_about_recovery else 0.5 if self.lineup else 0.2
        self.users = (SavingUsers if saves else Users)(self.cluster, chance, gang_share, recovery_share, self.lineup)
        # Each schedule has some kinds of fault and not others, so that rare ones are not drowned out.
        self.faults = Faults(*(rng.choice((0, 0, 0.02, 0.1)) for _ in dataclasses.fields(Faults)))
        replicas = 2 if rng.random() < 0.2 else 1
        self.processes = [
            Process(self.server, chance.of(f"process {number}"), self.faults, replicas > 1, self.cluster.agents.serving)
            for number in range(replicas)
        ]

    async def run(self):
        asyncio.get_running_loop().set_exception_handler(lambda _, fault: self.complaints.append(repr(fault)))
        async with asyncio.TaskGroup() as group:
            running = [group.create_task(process.run()) for process in self.processes]
            await self._storm()
            await self._calm()
            for task in running:
                task.cancel()

    async def _storm(self):
        rng, kubelets = self.chance["storm"], self.cluster.kubelets
        kubelets.exit_codes = rng.choice(((0,), (0, 0, 0, 1), (0, 0, 1, 143, 200, 201, 210)))
        kubelets.exit_codes += (1, 1, 200) * self.is_about_recovery
        kubelets.init_exit_codes = rng.choice(((0,), (0, 0, 1, 200)))
        if self.lineup == "elastic":  # long enough to grow
            kubelets.run_seconds = (20, 150, 150, 150)
        pace = {"elastic": 8, "stages": 3}.get(self.lineup, 1)
        reasons = (
            ("UnexpectedAdmissionError",),
            (None, None, "OutOfnvidia.com/gpu", "Forbidden"),
            (None, "NodeAffinity"),
        )
        kubelets.rejections = {"node0": rng.choice(reasons)} if rng.random() < 0.2 else {}
        agents, pick = self.cluster.agents, self.chance["agents' faults"].choice
        agents.lateness, agents.breakage, agents.hang_share = pick((0, 0.2)), pick((0, 0, 0.1)), pick((0, 0.3, 1))
        for number in range(self.job_count):
            self.users.submit(f"job{number}", large=self.has_large_job and number == 0)
        obstruction = rng.choice((0, 0, 0.3))
        disruption = self.chance["disruptions"].choice((0, 0, 0.4))
        for _ in range(rng.randint(0, 10)):
            if self.chance["disruptions"].random() < disruption:
                self.cluster.nodes.disrupt()
            if self.lineup == "elastic" and (draw := self.chance["maintenance"].random()) < 0.6:
                (self.cluster.nodes.take_away if draw < 0.3 else self.users.submit_rival)()
            if self.lineup == "stages" and self.chance["pauses"].random() < 0.3:
                self.users.pause()
            if rng.random() < obstruction:
                self.users.obstruct()
            await asyncio.sleep(rng.choice((0.02, 0.3, 2, 8)) * rng.random() * pace)
            process = rng.choice(self.processes)
            if rng.random() < (0.4 if self.is_about_recovery or self.lineup else 0.8):
                self.users.meddle()
            else:
                rng.choice((process.kill, process.terminate, lambda cut=process.cut: cut(True)))()
        await asyncio.sleep(rng.uniform(0, 90 if self.is_about_recovery else 20))

    async def _calm(self):
        self.faults.__init__()
        kubelets = self.cluster.kubelets
        kubelets.exit_codes, kubelets.init_exit_codes, kubelets.rejections = (0,), (0,), {}
        agents = self.cluster.agents
        agents.lateness = agents.breakage = agents.hang_share = 0  # the hangs that have begun must be caught
        self.cluster.resize([6, 6, 6])  # room for the largest Framework, however its pods are spread
        for process in self.processes:
            process.cut(False)
        frameworks = self.server.objects["frameworks"]
        for _ in range(CALM_SEC // 5):
            self.users.let_all_end()
            await asyncio.sleep(5)
            states = {name: each.get("status", {}).get("state") for name, each in frameworks.items()}
            if self.complaints or set(states.values()) <= {"Completed"}:
                break
        else:
            self.complaints.append(f"not all complete: {states}")
        if self.complaints:
            return
        await asyncio.sleep(60)  # for late writes, a failover, and the collector
        writes = self._write_count()
        await asyncio.sleep(QUIET_SEC)
        if self._write_count() != writes:
            self.complaints.append("it keeps writing")
        self.complaints += self._leaks()

    def _write_count(self):
        return sum(link.write_count for process in self.processes for link in process.links)

    def _leaks(self):
        objects = self.server.objects
        keepers = {each["metadata"]["uid"] for each in objects["frameworks"].values() if "keepPods" in each["spec"]}
        logs = {f"{name}-logs-{each['metadata']['uid']}" for name, each in objects["frameworks"].items()}
        left = [
            name for name, pod in objects["pods"].items() if pod["metadata"]["ownerReferences"][0]["uid"] not in keepers
        ]
        left += [
            *(objects["configmaps"].keys() - logs),
            *objects["podgroups"],
            *(objects["services"].keys() - objects["frameworks"].keys()),
        ]
        leaks = [f"{name} is left on the server" for name in left]
        leader = objects["leases"].get("lease", {}).get("spec", {}).get("holderIdentity") or ""
        for process in self.processes:
            if leader and not leader.startswith(f"{id(process)}-"):
                continue
            for key, entry in process.controller.cache.entries.items():
                known = [each.name for children in entry.children for each in children]
                if key.name not in objects["frameworks"] or set(known) - {*objects["pods"], *objects["services"]}:
                    leaks.append(f"{key} is left in the cache, with {known}")
        return leaks
