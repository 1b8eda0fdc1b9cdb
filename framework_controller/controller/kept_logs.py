"""Read the end of a pod's log, and keep it in a ConfigMap of the Framework's. A failure here costs only that log.

A log is stored before its pod is deleted, which survives a crash of the controller. It is stored again once the
container has ended, with what a trainer prints as it saves.
"""

import asyncio
import contextlib
import gzip
import weakref
import zlib
from collections.abc import Callable, Mapping

import msgspec
import structlog
import tenacity

from framework_controller import times
from framework_controller.api import log_text, names, quantity
from framework_controller.api.capacity import ResourceQuota
from framework_controller.api.core import Metadata
from framework_controller.api.runs import LogId
from framework_controller.controller.errands import Errands
from framework_controller.kube.connection import METADATA_ONLY, Api
from framework_controller.kube.errors import ApiError
from framework_controller.pods import manifests
from framework_controller.reconcile.model.actions import KeepLog, ReadLog, Remainder
from framework_controller.reconcile.model.children import Kind

PACKED_BYTES = 12_000  # for all of one Framework's logs, so that 10,000 finished jobs are no burden to etcd
MOST_LOGS = 24

_FOREMOST_WEIGHT = 8  # the latest run's chief and culprit get that many times the room of another log
# The server cuts bytes from the end, and only lines from the start. A runtime splits lines at 16 KiB.
_TAIL = {"tailLines": "1000", "limitBytes": str(17 << 20), "timestamps": "true"}
_GONE = (b"unable to retrieve container logs", b"failed to try resolving symlinks")  # a kubelet says so with 200

log = structlog.get_logger()


class _Stored(msgspec.Struct):
    logs: dict[str, bytes] = msgspec.field(name="binaryData", default_factory=dict)


class LogKeeper:
    def __init__(self, api: Api, errands: Errands, quotas: Mapping[str, Mapping[str, ResourceQuota]]) -> None:
        self._api, self._errands, self._quotas = api, errands, quotas
        self._locks = weakref.WeakValueDictionary[str, asyncio.Lock]()  # by Framework UID

    async def read(self, framework: Metadata, wanted: ReadLog | KeepLog) -> bytes:
        retrying = tenacity.AsyncRetrying(retry=tenacity.retry_if_exception(_is_early), wait=tenacity.wait_fixed(0.2))
        try:
            async with asyncio.timeout(times.LOG_READING_SEC):
                text: bytes = await retrying(self._api.request, "GET", _path(framework, wanted), query=_query(wanted))
        except (ApiError, TimeoutError) as error:
            log.info("cannot read a log", pod=f"{framework.namespace}/{wanted.pod}", cause=str(error) or "timed out")
            return b""
        return b"" if text.startswith(_GONE) else text

    async def keep(self, framework: Metadata, wanted: KeepLog, on_end: Callable[[], None]) -> None:
        """It returns once the text so far is stored. What the pod prints as it ends follows, and then `on_end`."""

        async def keep_remainder() -> None:
            try:
                fetch = self._follow if wanted.remainder is Remainder.FOLLOW else self.read
                if (text := log_text.end_of(await fetch(framework, wanted))) != wanted.text:
                    await self._store(framework, wanted, text)
            finally:
                on_end()

        if wanted.remainder is not Remainder.NONE:
            self._errands.start(keep_remainder())
        await self._store(framework, wanted, wanted.text)

    async def _follow(self, framework: Metadata, wanted: KeepLog) -> bytes:
        """Nothing, unless it has seen the end."""
        query, text = _query(wanted) | {"follow": "true"}, bytearray()
        try:
            async with contextlib.aclosing(
                self._api.stream(_path(framework, wanted), query, times.LOG_FOLLOWING_SEC)
            ) as chunks:
                async for chunk in chunks:
                    text += chunk
        except ApiError:
            return b""
        return b"" if text.startswith(_GONE) else bytes(text)

    async def _store(self, framework: Metadata, wanted: KeepLog, text: bytes) -> None:
        if not text:
            return
        try:
            async with self._locks.setdefault(framework.uid, asyncio.Lock()):
                await self._write(framework, wanted, gzip.compress(text, 6, mtime=0))
        except ApiError as error:
            log.warning("cannot keep a log", pod=f"{framework.namespace}/{wanted.pod}", cause=error.message)

    async def _write(self, framework: Metadata, wanted: KeepLog, packed: bytes) -> None:
        """The ConfigMap lacks the label that the watch selects, so the logs stay out of the cache."""
        name, path = names.kept_logs_name(framework.name, framework.uid), Kind.CONFIG_MAP.path(framework.namespace)
        try:
            stored = msgspec.json.decode(await self._api.request("GET", f"{path}/{name}"), type=_Stored).logs
        except ApiError as error:
            if error.status != 404:
                raise
            if not self._has_room(framework.namespace):
                raise ApiError(403, "the other half of the quota on ConfigMaps is left for running jobs") from error
            metadata = {"name": name, "ownerReferences": [manifests.owner_framework(framework)]}
            body = {"metadata": metadata, "binaryData": _fitted({wanted.id: packed}, wanted)}
            await self._api.request("POST", path, msgspec.json.encode(body), headers=METADATA_ONLY)
            return
        known = {each: text for key, text in stored.items() if (each := LogId.parse(key)) and each.run in wanted.runs}
        logs = _fitted(known | {wanted.id: packed}, wanted)
        changes = {key: logs.get(key) for key in stored | logs if logs.get(key) != stored.get(key)}
        headers = METADATA_ONLY | {"Content-Type": "application/merge-patch+json"}
        await self._api.request(
            "PATCH", f"{path}/{name}", msgspec.json.encode({"binaryData": changes}), headers=headers
        )

    def _has_room(self, namespace: str) -> bool:
        """Each attempt needs a ConfigMap too, so the logs of finished jobs must never use up a quota."""
        return all(
            2 * (quantity.parse(quota.status.used.get(key)) or 0) < (quantity.parse(hard) or 0)
            for quota in self._quotas.get(namespace, {}).values()
            for key, hard in quota.status.hard.items()
            if key in ("configmaps", "count/configmaps")
        )


def _is_early(error: BaseException) -> bool:
    """A kubelet notices a container's start about a second late, and refuses its log until then."""
    return isinstance(error, ApiError) and any(each in error.message for each in ("waiting to start", "not available"))


def _fitted(logs: Mapping[LogId, bytes], new: KeepLog) -> dict[str, bytes]:
    """The newest logs by their keys, each cut to its share of the room. What one does not need goes to the others."""
    heavy = {each for each in logs if each.run == new.id.run and (each.role, each.task_index) in new.foremost}
    newest = sorted(logs, key=lambda each: (each.run, each == new.id, each in heavy, each.retry))[-MOST_LOGS:]
    weights = {each: _FOREMOST_WEIGHT if each in heavy or each == new.id else 1 for each in newest}
    room, weight, result = PACKED_BYTES, sum(weights.values()), {}
    for each in sorted(newest, key=lambda each: len(logs[each]) / weights[each]):
        result[each.key] = cut = _cut(logs[each], room * weights[each] // weight)
        room, weight = room - len(cut), weight - weights[each]
    return {key: packed for key, packed in result.items() if packed}


def _cut(packed: bytes, most_bytes: int) -> bytes:
    if len(packed) <= most_bytes:
        return packed
    try:
        text = log_text.unpacked(packed)
    except zlib.error:
        return b""
    while text and len(packed) > most_bytes:
        text = log_text.last_lines(text, int(0.95 * len(text) * most_bytes / len(packed)))
        packed = gzip.compress(text, 6, mtime=0)
    return packed if text else b""


def _path(framework: Metadata, wanted: ReadLog | KeepLog) -> str:
    return f"{Kind.POD.path(framework.namespace)}/{wanted.pod}/log"


def _query(wanted: ReadLog | KeepLog) -> dict[str, str]:
    return _TAIL | {"container": wanted.container}
