"""List, then watch, for ever. Whatever goes wrong, the sink ends up with the server's state."""

import asyncio
import random
from collections.abc import Callable
from contextlib import aclosing, suppress
from typing import Generic, Protocol, TypeVar

import msgspec
import structlog

from framework_controller.kube.connection import Api, Query
from framework_controller.kube.errors import ApiError, ReplyTooLong
from framework_controller.kube.wire import decode_any_depth

T = TypeVar("T")

PAGE_SIZE, PAGE_BYTES = 500, 24_000_000
WATCH_SEC = (30, 60)  # short, since a silent connection is noticed only when its watch fails to end
_SHORTEST_PAUSE_SEC, _LONGEST_PAUSE_SEC = 0.1, 5.0
_UNAVAILABLE_PAUSE_SEC = 15.0

log = structlog.get_logger()


class Sink(Protocol[T]):
    def changed(self, item: T) -> None: ...

    def deleted(self, item: T, document: bytes) -> None: ...

    def listed(self, items: list[T], version: int) -> None: ...


class _Position(msgspec.Struct):
    version: str = msgspec.field(name="resourceVersion", default="")
    next_page: str = msgspec.field(name="continue", default="")


class _Page(msgspec.Struct):
    metadata: _Position
    items: list[msgspec.Raw] | None = None


class _Event(msgspec.Struct):
    type: str
    object: msgspec.Raw


class _Header(msgspec.Struct):
    metadata: _Position = msgspec.field(default_factory=_Position)


_decode_page = msgspec.json.Decoder(_Page).decode
_decode_event = msgspec.json.Decoder(_Event).decode
_decode_header = msgspec.json.Decoder(_Header).decode


class _LostPosition(Exception):
    """The watch cannot go on from where it is."""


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
        self._api = api
        self._query = query
        self._decode = decode
        self._sink = sink
        self._optional = optional
        self._is_forbidden = False
        self._version: str | None = None
        self._clock = asyncio.get_running_loop().time
        self._heard_at = self._clock()

    @property
    def silence(self) -> float:
        """Seconds since the server was last heard. A sound watch ends, which counts, within WATCH_SEC."""
        return self._clock() - self._heard_at

    async def first_list(self) -> None:
        """Waits out trouble that may pass. Raises the rest, such as a missing permission."""
        while True:
            try:
                return await self.list()
            except ApiError as error:
                if not error.may_pass and error.status not in (401, 410):
                    if self._optional:
                        return None  # `run` goes on trying
                    raise
                log.warning("list failed", path=self.path, cause=error.message)
                await asyncio.sleep(error.retry_after or 1)

    async def list(self) -> None:
        """Hand the sink every object at once. The read is consistent, never from a server's stale cache."""
        items, query, size = [], {**self._query}, PAGE_SIZE
        while True:
            page, size = await self._page(query, size)
            self._heard_at = self._clock()
            items += [item for raw in page.items or () if (item := self._decoded(bytes(raw))) is not None]
            if not page.metadata.next_page:
                break
            query["continue"] = page.metadata.next_page
        self._version = page.metadata.version
        self._sink.listed(items, int(self._version))
        self._set_access(True)

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        pause = 0.0
        while True:
            began, asked_to_wait = loop.time(), 0.0
            try:
                if self._version is None:
                    await self.list()
                await self._watch()
                self._heard_at = self._clock()
            except (_LostPosition, msgspec.DecodeError) as error:
                log.info("listing again", path=self.path, cause=str(error))
                self._version = None
            except ApiError as error:
                if self._optional and error.status in (403, 404):
                    if error.status == 403 and not self._is_forbidden:
                        log.warning("no permission to watch this, so going on without it", path=self.path)
                    self._is_forbidden = error.status == 403
                    self._version, self._heard_at = None, self._clock()
                    self._set_access(False)
                    await asyncio.sleep(_UNAVAILABLE_PAUSE_SEC)
                    continue
                log.warning("watch failed", path=self.path, cause=error.message)
                asked_to_wait = error.retry_after or 0.0
                if error.status in (410, 504):  # a version too old for the server, or too new
                    self._version = None
            lasted = loop.time() - began > _LONGEST_PAUSE_SEC
            pause = 0.0 if lasted else min(2 * pause + _SHORTEST_PAUSE_SEC, _LONGEST_PAUSE_SEC)
            await asyncio.sleep(max(pause, asked_to_wait))

    async def run_until_refused(self) -> None:
        """For a caller that tells its user of trouble: it raises the first ApiError, where `run` would try again."""
        while True:
            await self.list()
            with suppress(_LostPosition, msgspec.DecodeError):
                while True:
                    await self._watch()
                    await asyncio.sleep(_SHORTEST_PAUSE_SEC)
            await asyncio.sleep(_SHORTEST_PAUSE_SEC)

    async def _page(self, query: Query, size: int) -> tuple[_Page, int]:
        """With the size for the next one. A page is asked for by its count of objects, and one may have megabytes."""
        while True:
            try:
                reply = await self._api.request(
                    "GET", self.path, query={**query, "limit": str(size)}, most_bytes=PAGE_BYTES if size > 1 else None
                )
            except ReplyTooLong:
                size = max(size // 32, 1)
            else:
                fitting = size * PAGE_BYTES // (2 * len(reply))
                return decode_any_depth(_decode_page, reply), min(max(fitting, 1), PAGE_SIZE)

    def _set_access(self, has_access: bool) -> None:
        if has_access != self.has_access:
            self.has_access = has_access
            self._on_access()

    async def _watch(self) -> None:
        query = {**self._query, "resourceVersion": self._version or "", "allowWatchBookmarks": "true"}
        async with aclosing(self._api.watch(self.path, query, random.randint(*WATCH_SEC))) as lines:
            async for line in lines:
                event = decode_any_depth(_decode_event, line)
                document = bytes(event.object)
                if event.type == "ERROR":
                    raise _LostPosition(ApiError.from_response(410, document).message)
                item = None if event.type == "BOOKMARK" else self._decoded(document)
                if item is not None:
                    if event.type == "DELETED":
                        self._sink.deleted(item, document)
                    else:
                        self._sink.changed(item)
                self._version = self._version_of(item, document) or self._version

    def _version_of(self, item: T | None, document: bytes) -> str:
        """From the decoded item if it has one, which saves reading the document again."""
        known: str | None = getattr(getattr(item, "metadata", None), "resource_version", None)
        return known or decode_any_depth(_decode_header, document).metadata.version

    def _decoded(self, document: bytes) -> T | None:
        try:
            return decode_any_depth(self._decode, document)
        except msgspec.DecodeError as error:
            log.error("skipping an object that cannot be read", path=self.path, cause=str(error))
            return None
