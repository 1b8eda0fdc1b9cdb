"""Whether a controller is at work in each namespace, by the Leases that they renew."""

import asyncio
import time
from collections.abc import Iterable

import msgspec

from framework_controller.api import presence
from framework_controller.api.presence import Presence
from framework_controller.kube.connection import Connection
from framework_controller.kube.errors import ApiError

_TIMEOUT_SEC = 8


class Controllers:
    def __init__(self) -> None:
        self._leases: dict[str, Presence] = {}  # by namespace
        self._skew = 0.0  # how far this machine's clock is ahead of the controller's, by a renewal that was seen

    def absent_since(self, namespace: str) -> float | None:
        leases = map(self._leases.get, (presence.OF_THE_CLUSTER, namespace))
        return presence.absent_since(leases, time.time() - self._skew)

    async def look(self, api: Connection, namespaces: Iterable[str]) -> None:
        await self._read(api, presence.OF_THE_CLUSTER)
        if presence.OF_THE_CLUSTER not in self._leases or self.absent_since(presence.OF_THE_CLUSTER):
            for namespace in sorted(namespaces):
                await self._read(api, namespace)

    async def _read(self, api: Connection, namespace: str) -> None:
        try:
            async with asyncio.timeout(_TIMEOUT_SEC):
                reply = await api.request("GET", presence.path(namespace))
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            self._leases.pop(namespace, None)
            return
        lease = msgspec.json.decode(reply, type=Presence)
        if self._leases.get(namespace, lease).spec != lease.spec:
            self._skew = time.time() - lease.renewed_at
        self._leases[namespace] = lease
