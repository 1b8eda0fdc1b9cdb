"""One process of the controller: it stands by, leads while it holds the Lease, and stands by again."""

import asyncio
from collections.abc import Callable

import structlog

from framework_controller import times
from framework_controller.controller.controller import Controller
from framework_controller.controller.metrics import VERSION, Metrics
from framework_controller.kube.connection import Api
from framework_controller.kube.lease import Lease

log = structlog.get_logger()


class Replica:
    def __init__(self, api: Api, lease: Lease | None, build: Callable[[bool], Controller], metrics: Metrics) -> None:
        """`build` is told whether all writes of earlier leaders are over."""
        self._api = api
        self._lease = lease
        self._build = build
        self._controller: Controller | None = None
        if lease:
            api.writes.fence = lease.fence
        metrics.leader.set_function(lambda: self.is_leading)
        metrics.queue_depth.set_function(lambda: len(leading.queue) if (leading := self._controller) else 0)
        metrics.agents.set_function(lambda: len(leading.agents) if (leading := self._controller) else 0)
        metrics.nodes = lambda: list(leading.cache.nodes.values()) if (leading := self._controller) else ()
        metrics.gpus = lambda: leading.cache.gangs.capacity.gpus() if (leading := self._controller) else {}
        metrics.frameworks = lambda: leading.cache.frameworks() if (leading := self._controller) else ()

    @property
    def is_leading(self) -> bool:
        return self._controller is not None

    def unhealthy(self) -> str | None:
        leading = self._controller
        return leading.stuck_watch() if leading else None

    def unready(self) -> str | None:
        """A standby is ready too, or a rolling update would wait for ever."""
        if leading := self._controller:
            return None if leading.has_listed else "listing Frameworks and their pods"
        return None if self._lease and self._lease.reachable else "no answer from the API server yet"

    async def run(self) -> None:
        if self._lease is None:
            self._controller = self._build(False)  # without a Lease, nothing says how the last controller ended
            await self._controller.run()
            return
        while True:
            await self._lead(self._lease, await self._lease.acquire())
            log.warning("lost the Lease, and stopped writing")

    async def _lead(self, lease: Lease, settled: bool) -> None:
        """Returns when the Lease is lost. Leaving in any other way hands the Lease over."""
        log.info("leading", version=VERSION)
        self._controller = controller = self._build(settled)
        working, keeping = asyncio.create_task(controller.run()), asyncio.create_task(lease.keep())
        try:
            done, _ = await asyncio.wait((working, keeping), return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        except BaseException:
            keeping.cancel()
            lease.stop_writing()
            drained = await self._api.writes.drain(times.HANDOVER_DRAIN_SEC)
            working.cancel()
            await lease.release(settled=drained and not controller.awaits_predecessor)
            raise
        finally:
            self._controller = None
            working.cancel()
            await asyncio.wait((working, keeping))
