"""The one loop that lists and then watches. Whatever goes wrong, its sink ends up with the server's state.

It needs no event loop. `informer` runs it on asyncio, and `following` over a client that blocks.
"""

import math
import random
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from typing import Generic, Protocol, TypeVar

import msgspec

from framework_controller import times
from framework_controller.kube.errors import ApiError, ReplyTooLong
from framework_controller.kube.wire import decode_any_depth

T = TypeVar("T")
Query = Mapping[str, str]
# It raises to end the loop, or returns the least pause before the next try.
OnError = Callable[[ApiError], float]

PAGE_SIZE, PAGE_BYTES = 500, 24_000_000
POSITION_LOST = 410  # the status of any error after which a watch cannot go on from where it is


class Source(Protocol):
    """One collection on the server, and the time."""

    async def page(self, query: Query, most_bytes: int | None) -> bytes: ...

    def watch(self, query: Query, seconds: int) -> AsyncGenerator[bytes]: ...

    async def sleep(self, seconds: float) -> None: ...

    def now(self) -> float: ...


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


class WatchLoop(Generic[T]):
    def __init__(self, source: Source, query: Query, decode: Callable[[bytes], T | None], sink: Sink[T]) -> None:
        """`decode` returns None for an object that is to be skipped."""
        self.version: str | None = None  # the next watch starts there; without one, a list comes first
        self.heard_at = source.now()  # when a page last came, or a watch ended as it should
        self._source = source
        self._query = query
        self._decode = decode
        self._sink = sink

    async def steps(
        self, on_error: OnError, deadline: float = math.inf, relist_sec: int | None = None
    ) -> AsyncGenerator[None]:
        """Yields after each list and each event. With `relist_sec` a watch lasts that long, and a list follows it."""
        source, pause = self._source, 0.0
        while True:
            began, asked_to_wait = source.now(), 0.0
            try:
                if self.version is None:
                    await self.list()
                    yield
                if (left := deadline - source.now()) <= 0:
                    return
                query = {"allowWatchBookmarks": "true", **self._query, "resourceVersion": self.version or ""}
                seconds = math.ceil(min(relist_sec or random.randint(*times.WATCH_SEC), left))
                async with aclosing(source.watch(query, seconds)) as lines:
                    async for line in lines:
                        self._take(line)
                        yield
                self.heard_at = source.now()
            except ApiError as error:
                asked_to_wait = max(on_error(error), error.retry_after or 0.0)
                if error.status in (POSITION_LOST, 504):  # a version too old for the server, or too new
                    self.version = None
            if relist_sec:
                self.version = None
            lasted = source.now() - began > times.LONGEST_WATCH_BACKOFF_SEC
            pause = 0.0 if lasted else min(2 * pause + times.FIRST_WATCH_BACKOFF_SEC, times.LONGEST_WATCH_BACKOFF_SEC)
            await source.sleep(min(max(pause, asked_to_wait), max(deadline - source.now(), 0)))

    async def list(self) -> None:
        """Hand the sink every object at once. The read is consistent, never from a server's stale cache."""
        items, query, size = [], {**self._query}, PAGE_SIZE
        while True:
            page, size = await self._page(query, size)
            self.heard_at = self._source.now()
            decoded = (decode_any_depth(self._decode, bytes(raw)) for raw in page.items or ())
            items += [item for item in decoded if item is not None]
            if not page.metadata.next_page:
                break
            query["continue"] = page.metadata.next_page
        self.version = page.metadata.version
        self._sink.listed(items, int(self.version))

    async def _page(self, query: Query, size: int) -> tuple[_Page, int]:
        """With the size for the next one. A page is asked for by its count of objects, and one may have megabytes."""
        while True:
            try:
                reply = await self._source.page({**query, "limit": str(size)}, PAGE_BYTES if size > 1 else None)
                page = decode_any_depth(_decode_page, reply)
            except ReplyTooLong:
                size = max(size // 32, 1)
            except msgspec.DecodeError as error:
                raise ApiError(502, f"the API server's list cannot be read: {error}") from error
            else:
                return page, min(max(size * PAGE_BYTES // (2 * len(reply)), 1), PAGE_SIZE)

    def _take(self, line: bytes) -> None:
        try:
            event = decode_any_depth(_decode_event, line)
            document = bytes(event.object)
            if event.type == "ERROR":
                raise ApiError(POSITION_LOST, ApiError.from_response(POSITION_LOST, document).message)
            item = None if event.type == "BOOKMARK" else decode_any_depth(self._decode, document)
            if item is not None:
                if event.type == "DELETED":
                    self._sink.deleted(item, document)
                else:
                    self._sink.changed(item)
            self.version = _version_of(item, document) or self.version
        except msgspec.DecodeError as error:
            raise ApiError(POSITION_LOST, f"an event cannot be read: {error}") from error


def _version_of(item: object, document: bytes) -> str:
    """From the decoded item if it has one, which saves reading the document again."""
    known: str | None = getattr(getattr(item, "metadata", None), "resource_version", None)
    return known or decode_any_depth(_decode_header, document).metadata.version
