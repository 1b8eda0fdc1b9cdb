"""Leader election on a Lease.

No machine's clock is compared with another's. A standby times, on its own monotonic clock, how long the Lease has
stayed unchanged. The leader stops writing well before that can have lasted the Lease's duration.
"""

import asyncio
import json
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import structlog

from framework_controller import times
from framework_controller.kube.connection import Api
from framework_controller.kube.errors import ApiError

# On a released Lease: the last leader has writes that may yet take effect.
_UNSETTLED = "unsettled-writes"

log = structlog.get_logger()


class Lease:
    def __init__(
        self, api: Api, namespace: str, name: str, identity: str, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._now = clock  # not the loop's, which may stand still until its next pass
        self._api = api
        self._collection = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"
        self._name = name
        self._identity = identity
        self._stored: dict[str, Any] | None = None
        self._writing_until = float("-inf")
        self.reachable = False

    @property
    def is_held(self) -> bool:
        return self._now() < self._writing_until

    def fence(self) -> None:
        """To be called just before each write: a process that was frozen may not have run its timers yet."""
        if not self.is_held:
            raise ApiError(409, "this controller is no longer the leader")

    async def acquire(self) -> bool:
        """Wait to become the leader. Returns whether all of the last leader's writes are known to be over."""
        seen, free_at, last_said = None, self._now(), None
        while True:
            try:
                await self._read()
                version = self._stored and self._stored["metadata"]["resourceVersion"]
                if version != seen:  # a deletion is a change too: the leader may not have noticed it
                    seen, free_at = (
                        version,
                        self._now() + (self._spec.get("leaseDurationSeconds") or times.LEASE_DURATION_SEC),
                    )
                holder = self._spec.get("holderIdentity")
                if (self._stored and holder in (None, "", self._identity)) or self._now() >= free_at:
                    # With no Lease at all, the last controller may have run without one, or it was deleted.
                    annotations = (self._stored or {}).get("metadata", {}).get("annotations") or {}
                    is_settled = self._stored is not None and not holder and _UNSETTLED not in annotations
                    await self._renew()
                    return is_settled
                if holder != last_said:
                    log.info("standing by", leader=holder)
                    last_said = holder
            except ApiError as error:
                if error.status in (403, 404, 422):
                    raise
                if error.status != 409:  # which only means that another standby was quicker
                    log.warning("cannot reach the Lease", cause=error.message)
            await asyncio.sleep(times.LEASE_POLL_SEC)

    async def keep(self) -> None:
        """Returns when the Lease is lost."""
        pause: float = times.LEASE_RENEW_SEC
        while True:
            try:
                async with asyncio.timeout(self._writing_until - self._now()):
                    await asyncio.sleep(pause)
                    if pause != times.LEASE_RENEW_SEC:  # the last write may have happened, or another's has
                        await self._read()
                        if self._stored and self._spec.get("holderIdentity") != self._identity:
                            break
                    await self._renew()
                pause = times.LEASE_RENEW_SEC
            except TimeoutError:
                break
            except ApiError as error:
                log.warning("cannot renew the Lease", cause=error.message)
                pause = times.LEASE_POLL_SEC / 2
        self.stop_writing()

    def stop_writing(self) -> None:
        self._writing_until = float("-inf")

    async def release(self, settled: bool) -> None:
        """Let a standby take over at once."""
        self.stop_writing()
        try:
            await self._read()
            if self._spec.get("holderIdentity") == self._identity:
                await self._write({"holderIdentity": None}, unsettled=not settled)
        except ApiError as error:
            log.warning("cannot release the Lease, so it will run out", cause=error.message)

    @property
    def _spec(self) -> dict[str, Any]:
        return (self._stored or {}).get("spec") or {}

    async def _renew(self) -> None:
        sent_at, stamp = self._now(), f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
        spec = {"holderIdentity": self._identity, "leaseDurationSeconds": times.LEASE_DURATION_SEC, "renewTime": stamp}
        if self._spec.get("holderIdentity") != self._identity:
            spec |= {"acquireTime": stamp, "leaseTransitions": self._spec.get("leaseTransitions", -1) + 1}
        await self._write(spec, unsettled=False)
        self._writing_until = sent_at + times.LEASE_WRITING_SEC

    async def _read(self) -> None:
        try:
            self._stored = await self._request("GET", f"{self._collection}/{self._name}")
        except ApiError as error:
            if error.status != 404:
                raise
            self._stored = None

    async def _write(self, changes: dict[str, Any], unsettled: bool) -> None:
        metadata: dict[str, Any] = self._stored["metadata"] if self._stored else {"name": self._name}
        annotations = {key: value for key, value in metadata.get("annotations", {}).items() if key != _UNSETTLED}
        metadata = metadata | {"annotations": annotations | ({_UNSETTLED: "true"} if unsettled else {})}
        lease = {"metadata": metadata, "spec": self._spec | changes}
        method, path = ("PUT", f"{self._collection}/{self._name}") if self._stored else ("POST", self._collection)
        self._stored = await self._request(method, path, json.dumps(lease).encode())

    async def _request(self, method: str, path: str, body: bytes | None = None) -> dict[str, Any]:
        try:
            async with asyncio.timeout(times.LEASE_REQUEST_SEC):
                reply: dict[str, Any] = json.loads(await self._api.request(method, path, body))
        except TimeoutError as error:
            self.reachable = False
            raise ApiError(None, f"no answer within {times.LEASE_REQUEST_SEC} s") from error
        except ApiError as error:
            self.reachable = error.status in (404, 409)
            raise
        self.reachable = True
        return reply
