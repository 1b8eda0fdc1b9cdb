"""Whether a controller is at work. While none is, a status says only what was so when the last one left."""

import contextlib
import time
from email.utils import parsedate_to_datetime

import msgspec

from framework_controller.api import presence
from framework_controller.api.presence import Presence
from framework_controller.kube.blocking import Client
from framework_controller.kube.errors import ApiError

_REMEMBERED_SEC = 2
_TIMEOUT_SEC = 5


class Attendance:
    def __init__(self) -> None:
        self._read: dict[str, tuple[float, Presence | None, float]] = {}  # when, the Lease, and the server's time

    def absent_since(self, api: Client, namespace: str) -> float | None:
        """By the server's clock, since a laptop's may be wrong."""
        lease, now = self._lease(api, presence.OF_THE_CLUSTER)
        if lease and presence.absent_since([lease], now) is None:
            return None
        own, later = self._lease(api, namespace)
        return presence.absent_since([lease, own], max(now, later))

    def _lease(self, api: Client, namespace: str) -> tuple[Presence | None, float]:
        known = self._read.get(namespace)
        if not known or time.monotonic() > known[0] + _REMEMBERED_SEC:
            known = self._read[namespace] = time.monotonic(), *_fetch(api, namespace)
        return known[1:]


def _fetch(api: Client, namespace: str) -> tuple[Presence | None, float]:
    with contextlib.suppress(ApiError, ValueError):  # that is no sign either way
        body, headers = api.get_with_headers(presence.path(namespace), _TIMEOUT_SEC)
        return msgspec.json.decode(body, type=Presence), parsedate_to_datetime(headers.get("Date", "")).timestamp()
    return None, 0
