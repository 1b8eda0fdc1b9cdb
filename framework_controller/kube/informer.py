"""The watch loop on asyncio, for a program that keeps a cache and outlasts any trouble."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Generic, TypeVar

import msgspec
import structlog

from framework_controller import times
from framework_controller.kube.connection import Api, Query
from framework_controller.kube.errors import ApiError
from framework_controller.kube.watch_loop import POSITION_LOST, OnError, Sink, WatchLoop

T = TypeVar("T")


log = structlog.get_logger()


class Informer(Generic[T]):
    def __init__(
        self,
        api: Api,
        path: str,
        query: Query,
        decode: Callable[[bytes], T],
        sink: Sink[T],
        optional: bool = False,
        on_access: Callable[[], None] = lambda: None,
    ) -> None:
        """`optional` is for a resource that the cluster may lack, or forbid. It is watched from when it can be.

        `on_access` is called when `has_access` changes.
        """
        self.path = path
        self.has_access = False
        self._on_access = on_access
        self._decode = decode
        self._optional = optional
        self._is_forbidden = False
        self._source = _Collection(api, path)
        self._loop = WatchLoop(self._source, query, self._decoded, sink)

    @property
    def silence(self) -> float:
        """Seconds since the server was last heard. A sound watch ends, which counts, within WATCH_SEC."""
        return self._source.now() - self._loop.heard_at

    async def first_list(self) -> None:
        """Waits out trouble that may pass. Raises the rest, such as a missing permission."""
        while True:
            try:
                return await self.list()
            except ApiError as error:
                if not error.may_pass and error.status not in (401, POSITION_LOST):
                    if self._optional:
                        return None  # `run` goes on trying
                    raise
                log.warning("list failed", path=self.path, cause=error.message)
                await asyncio.sleep(error.retry_after or 1)

    async def list(self) -> None:
        await self._loop.list()
        self._set_access(True)

    async def run(self) -> None:
        await self._run(self._outlast)

    async def run_until_refused(self) -> None:
        """For a caller that tells its user of trouble: it raises the first ApiError, where `run` would try again."""

        def give_up(error: ApiError) -> float:
            if error.status != POSITION_LOST:
                raise error
            return 0

        await self._run(give_up)

    async def _run(self, on_error: OnError) -> None:
        async with aclosing(self._loop.steps(on_error)) as steps:
            async for _ in steps:
                self._set_access(True)

    def _outlast(self, error: ApiError) -> float:
        if self._optional and error.status in (403, 404):
            if error.status == 403 and not self._is_forbidden:
                log.warning("no permission to watch this, so going on without it", path=self.path)
            self._is_forbidden = error.status == 403
            self._loop.version, self._loop.heard_at = None, self._source.now()
            self._set_access(False)
            return times.UNAVAILABLE_WATCH_SEC
        if error.status == POSITION_LOST:
            log.info("listing again", path=self.path, cause=error.message)
        else:
            log.warning("watch failed", path=self.path, cause=error.message)
        return 0

    def _set_access(self, has_access: bool) -> None:
        if has_access != self.has_access:
            self.has_access = has_access
            self._on_access()

    def _decoded(self, document: bytes) -> T | None:
        try:
            return self._decode(document)
        except msgspec.DecodeError as error:
            log.error("skipping an object that cannot be read", path=self.path, cause=str(error))
            return None


class _Collection:
    def __init__(self, api: Api, path: str) -> None:
        self._api, self._path = api, path
        self.now = asyncio.get_running_loop().time

    async def page(self, query: Query, most_bytes: int | None) -> bytes:
        return await self._api.request("GET", self._path, query=query, most_bytes=most_bytes)

    def watch(self, query: Query, seconds: int) -> AsyncGenerator[bytes]:
        return self._api.watch(self._path, query, seconds)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)
