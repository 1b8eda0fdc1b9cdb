"""Read the end of a pod's log, and keep it in a ConfigMap of the Framework's. A failure here costs only that log."""

import asyncio
import base64
import gzip

import msgspec
import structlog

from framework_controller import times
from framework_controller.api import names
from framework_controller.api.core import Metadata
from framework_controller.kube.connection import METADATA_ONLY, Api
from framework_controller.kube.errors import ApiError
from framework_controller.pods import manifests
from framework_controller.reconcile.model.actions import KeepLog, ReadLog
from framework_controller.reconcile.model.children import Kind

# The server cuts bytes from the end, and only lines from the start. A runtime splits lines at 16 KiB.
_TAIL = {"tailLines": "1000", "limitBytes": str(17 << 20)}

log = structlog.get_logger()


async def read(api: Api, framework: Metadata, wanted: ReadLog) -> bytes:
    path = f"{Kind.POD.path(framework.namespace)}/{wanted.pod}/log"
    try:
        async with asyncio.timeout(times.LOG_READING_SEC):
            text = await api.request("GET", path, query=_TAIL | {"container": wanted.container})
    except (ApiError, TimeoutError) as error:
        log.info("cannot read a log", pod=f"{framework.namespace}/{wanted.pod}", cause=str(error) or "timed out")
        return b""
    # A kubelet says that a log has gone in the body of a success.
    return b"" if text.startswith((b"unable to retrieve container logs", b"failed to try resolving symlinks")) else text


async def keep(api: Api, framework: Metadata, wanted: KeepLog) -> None:
    """The ConfigMap lacks the label that the watch selects, so the logs stay out of the cache."""
    name, collection = names.kept_logs_name(framework.name, framework.uid), Kind.CONFIG_MAP.path(framework.namespace)
    logs: dict[str, str | None] = {wanted.key: base64.b64encode(gzip.compress(wanted.text, 5)).decode()}
    try:
        try:
            stored = msgspec.json.decode(await api.request("GET", f"{collection}/{name}")).get("binaryData", {})
        except ApiError as error:
            if error.status != 404:
                raise
            metadata = {"name": name, "ownerReferences": [manifests.owner_framework(framework)]}
            body = {"metadata": metadata, "binaryData": logs}
            await api.request("POST", collection, msgspec.json.encode(body), headers=METADATA_ONLY)
            return
        if wanted.key not in stored:  # otherwise an earlier leader has kept it, and sooner
            patch = {"binaryData": {key: None for key in stored if not key.startswith(wanted.earlier)} | logs}
            headers = METADATA_ONLY | {"Content-Type": "application/merge-patch+json"}
            await api.request("PATCH", f"{collection}/{name}", msgspec.json.encode(patch), headers=headers)
    except ApiError as error:
        log.warning("cannot keep a log", pod=f"{framework.namespace}/{wanted.pod}", cause=error.message)
