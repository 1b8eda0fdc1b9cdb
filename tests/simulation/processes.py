"""The real controller, as a process that can die at any moment and is then started again."""

import asyncio
import contextlib
import functools

from framework_controller.controller.config import Config
from framework_controller.controller.controller import Controller
from framework_controller.controller.metrics import Metrics
from framework_controller.controller.replica import Replica
from framework_controller.kube.lease import Lease
from tests.simulation.link import Link
from tests.support.virtual_time import now

CONFIG = Config(
    worker_number=3,
    queue_weights={"one": 1, "two": 1, "other": 1},
    barrier_image="barrier",
    framework_min_retry_delay_sec_for_transient_conflict_failed=1,
    framework_max_retry_delay_sec_for_transient_conflict_failed=20,
)
_metrics = functools.cache(Metrics)


class Process:
    def __init__(self, server, chance, faults, elected, serve_agents=contextlib.nullcontext):
        self.controller = None
        self.links = []
        self.starts = 0
        self._server = server
        self._chance = chance
        self.faults = faults
        self._elected = elected
        self._serve_agents = serve_agents
        self._life = None

    async def run(self):
        while True:
            self.starts += 1
            self._life = asyncio.create_task(self._live())
            try:
                await asyncio.wait([self._life])
            finally:
                self.kill()
            if not self._life.cancelled():
                self._life.result()
            self.controller = None
            await asyncio.sleep(self._chance["downtime"].choice((0, 0.5, 5)))

    def kill(self):
        self.cut(True)
        self.terminate()

    def terminate(self):
        self._life.cancel()

    def cut(self, is_cut):
        if not self._life.cancelling():
            for link in self.links:
                link.cut = is_cut

    async def _live(self):
        api, lease_api = self.links = [Link(self._server, self._chance, self.faults, self.kill) for _ in range(2)]

        def build(settled):
            rng = self._chance["own draws"]
            self.controller = Controller(api, CONFIG, _metrics(), (), settled, now, rng, self._serve_agents)
            return self.controller

        lease = Lease(lease_api, "ns", "lease", f"{id(self)}-{self.starts}", now) if self._elected else None
        await Replica(api, lease, build, _metrics()).run()
