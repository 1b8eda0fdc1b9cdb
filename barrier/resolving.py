"""With `discovery.dns`, wait until names lead to this attempt's pods: DNS caches hold on to those of the last."""

import socket
import time
from collections.abc import Callable

from barrier import log
from barrier.failure import TIMED_OUT, Failure
from barrier.settings import Settings
from framework_controller.api import names
from framework_controller.api.addresses import tasks_in_spec
from framework_controller.api.framework import Framework
from framework_controller.api.status import State

_PAUSE_SEC = 0.25


Source = Callable[[], tuple[Framework, bytes]]


def wait(source: Source, refresh_sec: float, settings: Settings) -> tuple[Framework, bytes]:
    """`source` waits until every task has an address. It is asked again, as a peer may complete or be replaced."""
    confirmed: set[tuple[str, str]] = set()
    last_said = None
    while True:
        framework, document = source()
        discovery, refresh_at = framework.spec.discovery, time.monotonic() + refresh_sec
        if not (settings.own_pod_uid and discovery and discovery.has_names):
            return framework, document
        records = _records(framework)
        while missing := _first_missing(records, confirmed):
            name, ip = missing
            if time.monotonic() + _PAUSE_SEC >= settings.deadline:
                cause = f"{name} does not resolve to {ip}; is the cluster's DNS running?"
                raise Failure(TIMED_OUT, f"timed out after {settings.timeout_sec:g} s: {cause}")
            if missing != last_said:
                log.info(f"waiting: for {name} to resolve to {ip}")
                last_said = missing
            if time.monotonic() >= refresh_at:
                break
            time.sleep(_PAUSE_SEC)
        else:
            return framework, document


def _records(framework: Framework) -> list[tuple[str, str]]:
    """Each name, and its address. DNS drops that of a pod which has finished, so a completed task has none."""
    return [
        (names.dns_name(framework.metadata.name, role, index), task.attempt_status.pod_ip or "")
        for role, index, task in tasks_in_spec(framework.spec, framework.status)
        if task and task.state is not State.COMPLETED
    ]


def _first_missing(records: list[tuple[str, str]], confirmed: set[tuple[str, str]]) -> tuple[str, str] | None:
    for name, ip in records:
        if (name, ip) not in confirmed:
            if ip not in _resolve(name):
                return name, ip
            confirmed.add((name, ip))
    return None


def _resolve(name: str) -> set[object]:
    try:
        return {answer[4][0] for answer in socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)}
    except OSError:
        return set()
