"""With `discovery.dns`, wait until names lead to this attempt's pods: DNS caches hold on to those of the last."""

import socket
import time

import structlog

from barrier.failure import TIMED_OUT, Failure
from barrier.settings import Settings
from framework_controller.api import names

_PAUSE_SEC = 0.25

log = structlog.get_logger()


def wait(addresses: dict[str, list[str]], settings: Settings) -> None:
    for role, ips in addresses.items():
        for index, ip in enumerate(ips):
            name, said = names.dns_name(settings.name, role, index), False
            while ip not in _resolve(name):
                if time.monotonic() >= settings.deadline:
                    cause = f"{name} does not resolve to {ip}; is the cluster's DNS running?"
                    raise Failure(TIMED_OUT, f"timed out after {settings.timeout_sec:g} s: {cause}")
                if not said:
                    log.info(f"waiting: for {name} to resolve to {ip}")
                    said = True
                time.sleep(_PAUSE_SEC)


def _resolve(name: str) -> set[object]:
    try:
        return {answer[4][0] for answer in socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)}
    except OSError:
        return set()
