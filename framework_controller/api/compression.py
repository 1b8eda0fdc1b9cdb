"""The compressed form of a large status."""

import gzip
import zlib
from typing import Any

import msgspec
from msgspec.structs import replace

from framework_controller.api.status import FrameworkStatus, RoleStatus

THRESHOLD_BYTES = 700 * 1024

_roles = msgspec.json.Decoder(tuple[RoleStatus, ...] | None)


def compressed(status: FrameworkStatus, packed: bytes) -> FrameworkStatus:
    """`packed` is the JSON of its roles, in gzip's format."""
    attempt = replace(status.attempt_status, task_role_statuses=None, task_role_statuses_compressed=packed)
    return replace(status, attempt_status=attempt)


def unpack(packed: bytes) -> bytes:
    try:
        return gzip.decompress(packed)
    except (OSError, EOFError, zlib.error) as error:
        raise msgspec.DecodeError(f"taskRoleStatusesCompressed is not gzip: {error}") from error


def expand_document(document: dict[str, Any]) -> dict[str, Any]:
    """A Framework's plain JSON, with its tasks decompressed."""
    attempt = dict((document.get("status") or {}).get("attemptStatus") or {})
    if not (packed := attempt.pop("taskRoleStatusesCompressed", None)):
        return document
    attempt["taskRoleStatuses"] = attempt.get("taskRoleStatuses") or msgspec.json.decode(
        unpack(msgspec.convert(packed, bytes))
    )
    return document | {"status": document["status"] | {"attemptStatus": attempt}}


def decompressed(status: FrameworkStatus) -> FrameworkStatus:
    attempt = status.attempt_status
    roles = attempt.task_role_statuses
    if not roles and attempt.task_role_statuses_compressed:
        roles = _roles.decode(unpack(attempt.task_role_statuses_compressed))
    attempt = replace(attempt, task_role_statuses=roles or (), task_role_statuses_compressed=msgspec.UNSET)
    return replace(status, attempt_status=attempt)
