"""The watch loop as plain generators, for the barrier, the CLI and the SDK.

Their client blocks, so no `await` in the loop ever suspends, and each step is run to its end without an event loop.
"""

import json
import math
import time
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from contextlib import closing, suppress
from typing import Any, TypeVar

from framework_controller.kube.blocking import Client, Json, Query
from framework_controller.kube.errors import ApiError
from framework_controller.kube.watch_loop import POSITION_LOST, WatchLoop

T = TypeVar("T")
_Change = tuple[list[Json], bool, bool]  # objects, whether they were deleted, and whether they are all there are

_PATIENCE_SEC = 600
_RELIST_SEC = 120


def follow(client: Client, path: str, query: Query, seconds: float = math.inf) -> Generator[Json | None]:
    """Every state of the selected objects, for that long. None stands for a deletion, or an empty list.

    It waits out an API server that is away for up to ten minutes.
    """
    for items, is_gone, _ in _changes(_Collection(client, path), query, seconds):
        yield from [None] if is_gone or not items else items


def follow_all(
    client: Client, path: str, query: Query, decode: Callable[[Json], T], seconds: float = math.inf
) -> Generator[list[T]]:
    """All the selected objects, now and after each change."""
    known: dict[str, T] = {}
    for items, is_gone, is_whole in _changes(_Collection(client, path), query, seconds):
        fresh = {each["metadata"]["uid"]: decode(each) for each in items}
        others = {} if is_whole else {uid: each for uid, each in known.items() if uid not in fresh}
        known = others if is_gone else others | fresh
        yield list(known.values())


def follow_column(
    client: Client, path: str, name: str, column: str, version: str, seconds: float
) -> Generator[str | None]:
    """One cell of what `kubectl get` shows of an object, after each change since `version`. It raises any ApiError.

    None stands for an empty cell, or a deletion. It ends early if there is no such column.
    """

    def give_up(error: ApiError) -> float:
        raise error

    # Only a watch's first event names the columns, so that must not be a bookmark.
    query = {"fieldSelector": f"metadata.name={name}", "includeObject": "None", "allowWatchBookmarks": "false"}
    tables, columns = _Inbox(), list[str]()
    source = _Collection(client, path, {"Accept": "application/json;as=Table;g=meta.k8s.io;v=v1"})
    loop = WatchLoop(source, query, json.loads, tables)
    loop.version = version
    for (table,), is_gone, _ in tables.filled_by(loop.steps(give_up, source.now() + seconds)):
        columns = columns or [each["name"] for each in table.get("columnDefinitions") or ()]
        if column not in columns:
            return
        yield None if is_gone else table["rows"][0]["cells"][columns.index(column)]


def _changes(source: "_Collection", query: Query, seconds: float) -> Generator[_Change]:
    inbox, deadline = _Inbox(), source.now() + seconds
    loop, failing_since = WatchLoop(source, query, json.loads, inbox), -math.inf

    def on_error(error: ApiError) -> float:
        """Only a list says whether trouble lasts. So a user who may list, but not watch, is served too."""
        nonlocal failing_since
        if loop.version is None:
            if failing_since < loop.heard_at:
                failing_since = source.now()
            may_pass = error.may_pass or error.status == POSITION_LOST
            if not may_pass or source.now() > min(deadline, failing_since + _PATIENCE_SEC):
                raise error
        return 0

    return inbox.filled_by(loop.steps(on_error, deadline, _RELIST_SEC))


class _Collection:
    def __init__(self, client: Client, path: str, headers: Query | None = None) -> None:
        self._client, self._path, self._headers = client, path, headers
        self.now = time.monotonic

    async def page(self, query: Query, most_bytes: int | None) -> bytes:
        return self._client.request("GET", self._path, query=query, headers=self._headers)

    async def watch(self, query: Query, seconds: int) -> AsyncGenerator[bytes]:
        with closing(self._client.watch(self._path, query, seconds, self._headers)) as lines:
            for line in lines:
                yield line

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)  # noqa: ASYNC251


class _Inbox:
    def __init__(self) -> None:
        self._changes: list[_Change] = []

    def changed(self, item: Json) -> None:
        self._changes.append(([item], False, False))

    def deleted(self, item: Json, document: bytes) -> None:
        self._changes.append(([item], True, False))

    def listed(self, items: list[Json], version: int) -> None:
        self._changes.append((items, False, True))

    def filled_by(self, steps: AsyncGenerator[None]) -> Generator[_Change]:
        try:
            while True:
                _complete(steps.asend(None))
                while self._changes:
                    yield self._changes.pop(0)
        except StopAsyncIteration:
            return
        finally:
            _complete(steps.aclose())


def _complete(step: Coroutine[Any, Any, None]) -> None:
    with suppress(StopIteration):
        step.send(None)
        raise RuntimeError("a step of the watch loop has suspended, and there is no event loop to resume it")
