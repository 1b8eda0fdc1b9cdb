"""Wait until every task has an address.

N barriers that each fetched an N-task object at every change would cost N squared. So a barrier watches one small
column, and fetches the object when that says all are there. Under a controller that has no such column, it polls.
"""

import math
import time
from contextlib import closing

import tenacity

from barrier import log, peers
from barrier.failure import OTHER, PERMANENT, TIMED_OUT, Failure
from barrier.settings import Settings
from framework_controller.api import barrier, names
from framework_controller.api.addresses import ADDRESSED_COLUMN, is_full
from framework_controller.api.framework import Framework, decode_framework
from framework_controller.kube.blocking import Client
from framework_controller.kube.errors import ApiError
from framework_controller.kube.following import follow_column
from framework_controller.kube.wire import decode_any_depth

_LONGEST_WATCH_SEC = 120


class Waiter:
    def __init__(self, client: Client, settings: Settings) -> None:
        self._client = client
        self._settings = settings
        self._last_said = ""

    def wait(self) -> tuple[Framework, bytes]:
        """The Framework in which every task has an address, and its JSON."""
        while True:
            document = self._fetch()
            framework = decode_any_depth(decode_framework, document)
            if problem := framework.spec_problem or framework.status_problem:
                raise Failure(PERMANENT, f"the Framework is invalid: {problem}")
            reason = peers.reason_to_wait(framework, self._settings.own_pod_uid)
            if reason is None:
                return framework, document
            if self._remaining() == 0:
                raise Failure(TIMED_OUT, f"timed out after {self._settings.timeout_sec:g} s: {reason}")
            self._say(reason)
            self._await_change(framework)

    def _fetch(self) -> bytes:
        """Errors may pass, a missing permission too, so they are tried again until the timeout."""
        settings = self._settings
        backoff = tenacity.wait_exponential(0.25, max=settings.interval_sec)
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda error: isinstance(error, ApiError) and error.status != 404),
            wait=lambda state: min(backoff(state), self._remaining()),
            stop=lambda _: self._remaining() == 0,
            before_sleep=lambda state: self._say(self._explain(state.outcome.exception() if state.outcome else None)),
            reraise=True,
        )
        path = names.framework_path(settings.namespace, settings.name)
        try:
            return retrying(lambda: self._client.request("GET", path, timeout=min(30, self._remaining() + 5)))
        except ApiError as error:
            if error.status == 404:
                raise Failure(PERMANENT, f"there is no Framework {settings.namespace}/{settings.name}") from error
            raise Failure(OTHER, f"gave up after {settings.timeout_sec:g} s: {self._explain(error)}") from error

    def _await_change(self, framework: Framework) -> None:
        began = time.monotonic()
        if framework.status and framework.status.addressed_tasks and self._remaining() >= 1:
            try:
                if self._watch_count(framework):
                    return
            except ApiError as error:
                log.warning("cannot watch, so polling", cause=self._explain(error))
        time.sleep(max(min(began + self._settings.interval_sec - time.monotonic(), self._remaining()), 0))

    def _watch_count(self, framework: Framework) -> bool:
        """Returns True as soon as the Framework is worth fetching again."""
        metadata, seconds = framework.metadata, math.floor(min(self._remaining(), _LONGEST_WATCH_SEC))
        path, ends_at = names.frameworks_path(metadata.namespace), time.monotonic() + seconds
        counts = follow_column(self._client, path, metadata.name, ADDRESSED_COLUMN, metadata.resource_version, seconds)
        with closing(counts):
            return any(count is None or is_full(count) for count in counts) or time.monotonic() >= ends_at

    def _explain(self, error: BaseException | None) -> str:
        if isinstance(error, ApiError) and (refusal := error.missing_permission):
            return barrier.missing_permission(*refusal, self._settings.namespace)
        return str(error)

    def _say(self, reason: str) -> None:
        if reason != self._last_said:
            log.info(f"waiting: {reason}")
        self._last_said = reason

    def _remaining(self) -> float:
        return max(self._settings.deadline - time.monotonic(), 0)
