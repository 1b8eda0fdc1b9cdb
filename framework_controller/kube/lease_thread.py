"""A Lease that is renewed by a thread, so that a leader stays one while it is busy.

If long work in one piece cost the Lease, the next leader would find the same work and lose the Lease over it too.
"""

import asyncio
import contextlib
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any, TypeVar

from framework_controller.kube.connection import Api, connect
from framework_controller.kube.errors import ApiError
from framework_controller.kube.lease import Lease
from framework_controller.kube.location import Location

T = TypeVar("T")
Check = Callable[[], str | None]


@contextlib.asynccontextmanager
async def threaded_lease(
    location: Location, namespace: str, name: str, identity: str, stuck: Check
) -> AsyncIterator[Lease]:
    """It is neither taken nor renewed while `stuck`, which the thread calls, names a problem."""
    loop, stack = asyncio.new_event_loop(), contextlib.AsyncExitStack()

    def serve() -> None:
        with contextlib.closing(loop):
            loop.run_forever()

    threading.Thread(target=serve, daemon=True).start()
    try:
        # A connection of its own, so that a renewal never queues behind pods.
        api = await _run_on(loop, stack.enter_async_context(connect(location)))
        yield _ThreadedLease(api, namespace, name, identity, loop, stuck)
    finally:
        await _run_on(loop, stack.aclose())
        loop.call_soon_threadsafe(loop.stop)


class _ThreadedLease(Lease):
    def __init__(
        self, api: Api, namespace: str, name: str, identity: str, loop: asyncio.AbstractEventLoop, stuck: Check
    ) -> None:
        super().__init__(api, namespace, name, identity)
        self._loop = loop
        self._stuck = stuck
        self._busy = asyncio.Lock()

    async def acquire(self) -> bool:
        return await self._in_thread(super().acquire)

    async def keep(self) -> None:
        await self._in_thread(super().keep)

    async def release(self, settled: bool) -> None:
        await self._in_thread(super().release, settled)

    async def _in_thread(self, step: Callable[..., Coroutine[Any, Any, T]], *arguments: object) -> T:
        async def alone() -> T:
            async with self._busy:  # a cancellation takes a moment to reach the thread
                return await step(*arguments)

        return await _run_on(self._loop, alone())

    async def _renew(self) -> None:
        if problem := self._stuck():
            raise ApiError(None, problem)
        await super()._renew()


async def _run_on(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, T]) -> T:
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))
