"""A queue of keys. A key is queued at most once, and is never in two workers' hands."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

import structlog

from framework_controller import times
from framework_controller.kube.errors import ApiError

Key = TypeVar("Key", bound=Hashable)


log = structlog.get_logger()


class WorkQueue(Generic[Key]):
    def __init__(self) -> None:
        self._ready: asyncio.Queue[Key] = asyncio.Queue()
        self._wanted: set[Key] = set()
        self._active: set[Key] = set()
        self._timers: dict[Key, asyncio.TimerHandle] = {}
        self._failures: dict[Key, int] = {}

    def __len__(self) -> int:
        return len(self._wanted)

    def add(self, key: Key) -> None:
        if key not in self._wanted:
            self._wanted.add(key)
            if key not in self._active:
                self._ready.put_nowait(key)

    async def work(self, process: Callable[[Key], Awaitable[float | None]]) -> None:
        """Be one worker. `process` returns the seconds until its key is due again, or None; failing backs off."""
        while True:
            key = await self._ready.get()
            self._wanted.discard(key)
            self._active.add(key)
            if timer := self._timers.pop(key, None):
                timer.cancel()
            delay = await self._attempt(process, key)
            if delay and key in self._failures:  # news of the key does not cut a back-off short
                self._wanted.add(key)
                asyncio.get_running_loop().call_later(delay, self._resume, key)
                continue
            self._active.discard(key)
            if key in self._wanted:
                self._ready.put_nowait(key)
            elif delay is not None:
                self._timers[key] = asyncio.get_running_loop().call_later(delay, self.add, key)
            await asyncio.sleep(0)  # a long run of keys that need no I/O must not starve the watches

    def _resume(self, key: Key) -> None:
        self._active.discard(key)
        self._ready.put_nowait(key)

    async def _attempt(self, process: Callable[[Key], Awaitable[float | None]], key: Key) -> float | None:
        asked_to_wait = 0.0
        try:
            delay = await process(key)
        except ApiError as error:
            asked_to_wait = error.retry_after or 0.0
            # A conflict only means that someone edited the object meanwhile.
            (log.debug if error.status == 409 else log.warning)("will try again", key=str(key), cause=error.message)
        except Exception:
            log.exception("will try again after an internal error", key=str(key))
        else:
            self._failures.pop(key, None)
            return delay
        failures = self._failures[key] = self._failures.get(key, 0) + 1
        return max(
            min(times.FIRST_RECONCILE_BACKOFF_SEC * (1 << min(failures - 1, 16)), times.LONGEST_RECONCILE_BACKOFF_SEC),
            asked_to_wait,
        )
