"""Deliver notifications with Apprise. Each destination has a thread of its own, so a dead one delays nothing else."""

import asyncio
import re
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, Any

import structlog
import tenacity
from msgspec import Meta

from framework_controller import times
from framework_controller.api.record import Record
from framework_controller.controller.errands import Errands
from framework_controller.errors import UserError
from framework_controller.kube.connection import RateLimit
from framework_controller.reconcile.model.actions import Notify

TRIES = 10

# For one namespace at one destination, however many jobs it submits.
_BURST, _PER_SEC, _MOST_WAITING = 60, 0.2, 500
_CONTROL = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]|[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_MARKUP = re.compile(r"[<@\]`&]|:(?=//)")

log = structlog.get_logger()


class Destination(Record, frozen=True, kw_only=True):
    url: str = ""
    url_file: str = ""  # it is read for each message, so that a Secret can be renewed
    namespaces: Annotated[tuple[str, ...], Meta(min_length=1)]

    def opened(self) -> Any:
        """No error repeats the URL, which holds a token."""
        import apprise  # most controllers never need it

        if bool(self.url) == bool(self.url_file):
            raise UserError("needs either url or urlFile")
        try:
            url = self.url or Path(self.url_file).read_text(encoding="utf-8-sig")
        except (OSError, UnicodeError) as error:
            raise UserError(f"cannot read {self.url_file}: {getattr(error, 'strerror', 'it is not UTF-8')}") from error
        if not (service := apprise.Apprise()).add(url.strip()):
            raise UserError("has a URL that Apprise does not know; a plain webhook is json://HOST/PATH or jsons://")
        return service


class Notifier:
    def __init__(self, destinations: Mapping[str, Destination], errands: Errands) -> None:
        self._destinations, self._errands = destinations, errands
        self._threads = {name: ThreadPoolExecutor(1) for name in destinations}
        self._limits: dict[tuple[str, str], RateLimit] = {}
        self._waiting = Counter[tuple[str, str]]()

    def send(self, namespace: str, message: Notify, on_end: Callable[[str], None]) -> None:
        """It returns at once. `on_end` is given why it has given up, or nothing."""
        lane = message.destination, namespace

        async def deliver() -> None:
            try:
                await self._limits.setdefault(lane, RateLimit(_PER_SEC, _BURST)).wait()
                is_sent = await self._tries(message)
            finally:
                self._waiting[lane] -= 1
            on_end("" if is_sent else f"it was not taken in {TRIES} tries; the controller's log says why")

        if self._waiting[lane] >= _MOST_WAITING:
            return on_end(f"{_MOST_WAITING} messages of this namespace are waiting already")
        self._waiting[lane] += 1
        return self._errands.start(deliver())

    async def _tries(self, message: Notify) -> bool:
        async def once() -> bool:
            thread = self._threads[message.destination]
            return await asyncio.get_running_loop().run_in_executor(thread, self._try, message)

        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_not_result(bool),
            wait=tenacity.wait_exponential(times.FIRST_NOTIFY_BACKOFF_SEC),
            stop=tenacity.stop_after_attempt(TRIES),
            retry_error_callback=lambda _: False,
        )
        return await retrying(once)

    def _try(self, message: Notify) -> bool:
        try:
            service = self._destinations[message.destination].opened()
        except UserError as error:
            log.warning("cannot notify", destination=message.destination, cause=str(error))
            return False
        kind = "failure" if message.is_bad else "success"
        return bool(service.notify(title=message.title, body=inert(message.body), notify_type=kind, body_format="text"))


def inert(text: str) -> str:
    """A job's words must not become a mention, a link or a tag. A space of no width breaks each, and is not seen."""
    return _MARKUP.sub("\\g<0>\u200b", _CONTROL.sub("", text))
