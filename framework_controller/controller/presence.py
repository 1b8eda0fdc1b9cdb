"""Show that this controller is at work, and refuse to work beside another that serves the same namespaces."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from typing import NoReturn

import msgspec
import structlog

from framework_controller import times
from framework_controller.api import presence
from framework_controller.api.presence import Presence
from framework_controller.api.record import Record
from framework_controller.controller.metrics import VERSION
from framework_controller.errors import UserError
from framework_controller.kube.connection import Api
from framework_controller.kube.errors import ApiError

_APPLY = {"Content-Type": "application/apply-patch+yaml"}

log = structlog.get_logger()


class _Leases(Record, frozen=True, kw_only=True):
    items: tuple[Presence, ...] = ()


class Announcer:
    def __init__(self, api: Api, holder: str, namespaces: Sequence[str], is_installed: bool) -> None:
        self._api = api
        self._holder = holder
        self._namespaces = sorted(set(namespaces))
        self._is_installed = is_installed
        self._others: dict[str, Presence] = {}  # by namespace, as last read

    async def refuse_rivals(self) -> None:
        """An author can forge the Lease of her own namespace. That must not keep an installed controller away."""
        await self._look(trusts_authors=not self._is_installed)
        if any(each.renewed_at > time.time() - times.RIVAL_RECENT_SEC for each in self._others.values()):
            for _ in range(times.PRESENCE_RENEW_SEC + 2):
                await asyncio.sleep(1)
                await self._look(trusts_authors=not self._is_installed)

    async def run(self, is_at_work: Callable[[], bool]) -> NoReturn:
        """Raises UserError if another controller turns up."""
        last_trouble = None
        while True:
            while not is_at_work():  # noqa: ASYNC110 (it is the state of a Lease that another thread keeps)
                await asyncio.sleep(0.25)
            try:
                await self._look(trusts_authors=False)
                for namespace in self._namespaces or [presence.OF_THE_CLUSTER]:
                    await self._renew(namespace)
                last_trouble = None
            except ApiError as error:
                if error.status != last_trouble:
                    log.warning("cannot show that this controller is at work", cause=error.message)
                last_trouble = error.status
            await asyncio.sleep(times.PRESENCE_RENEW_SEC)

    async def _look(self, trusts_authors: bool) -> None:
        leases = await self._read(presence.OF_THE_CLUSTER)
        if trusts_authors:
            for namespace in self._namespaces or [""]:
                leases += await self._read(namespace)
        for lease in (each for each in leases if each.spec.holder_identity != self._holder):
            where = lease.metadata.namespace
            if self._others.setdefault(where, lease).spec != lease.spec:
                scope = "this cluster" if where == presence.OF_THE_CLUSTER else f"the namespace {where}"
                raise UserError(
                    f"another controller is at work in {scope}: {lease.spec.holder_identity!r:.200}, which renews the "
                    f"Lease {where}/{presence.NAME}. Stop it, or stand by for it with its --lease-namespace and "
                    "--lease-name"
                )

    async def _read(self, namespace: str) -> list[Presence]:
        """Without a namespace, those of all."""
        with _unless_unseen():
            if namespace:
                return [msgspec.json.decode(await self._api.request("GET", presence.path(namespace)), type=Presence)]
            query = {"fieldSelector": f"metadata.name={presence.NAME}"}
            listed = await self._api.request("GET", "/apis/coordination.k8s.io/v1/leases", query=query)
            return list(msgspec.json.decode(listed, type=_Leases).items)
        return []

    async def _renew(self, namespace: str) -> None:
        now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
        spec = {"holderIdentity": self._holder, "renewTime": now, "leaseDurationSeconds": times.PRESENCE_DURATION_SEC}
        metadata = {"name": presence.NAME, "annotations": {presence.VERSION_ANNOTATION: VERSION}}
        lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata}
        options = {"fieldManager": "frameworkcontroller", "force": "true"}
        body = msgspec.json.encode(lease | {"spec": spec})
        await self._api.request("PATCH", presence.path(namespace), body, options, _APPLY)


@contextlib.contextmanager
def _unless_unseen() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.status not in (403, 404):
            raise
