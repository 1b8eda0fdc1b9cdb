"""Keep count of a connection's writes, so that a leader can stop them, and knows when all are over."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from framework_controller import times
from framework_controller.kube.errors import ApiError


class Writes:
    def __init__(self) -> None:
        self.fence: Callable[[], None] = lambda: None  # raises to refuse a write
        self._in_flight = 0
        self._in_doubt_until = float("-inf")

    def are_allowed(self) -> bool:
        try:
            self.fence()
        except ApiError:
            return False
        return True

    @contextmanager
    def one(self) -> Iterator[None]:
        self.fence()
        self._in_flight += 1
        try:
            yield
        except BaseException as error:
            if not isinstance(error, ApiError) or error.may_have_happened:
                self._in_doubt_until = asyncio.get_running_loop().time() + times.REQUEST_TIMEOUT_SEC
            raise
        finally:
            self._in_flight -= 1

    async def drain(self, seconds: float) -> bool:
        """Wait for the answers to writes that were sent. Returns whether none can take effect later."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + seconds
        while self._in_flight and loop.time() < deadline:  # noqa: ASYNC110 (once, at exit)
            await asyncio.sleep(0.02)
        return not self._in_flight and loop.time() >= self._in_doubt_until
