"""What FrameworkController or an earlier format stored, read as today's. Nothing else asks who wrote it.

Formats only ever add keys, and most need no migration: the key's default is right, or the next reconcile fills it in.
A migration causes no write. `tests/stored` has a sample of each format.
"""

from typing import Any

import msgspec
from msgspec.inspect import Metadata, NoneType, StructType, Type, UnionType, VarTupleType, type_info
from msgspec.structs import replace

from framework_controller.api.spec import FrameworkSpec
from framework_controller.api.status import FrameworkStatus, Period


def migrated(status: FrameworkStatus) -> FrameworkStatus:
    for migration in (_with_message, _with_timeline, _without_uncounted_gpus):
        status = migration(status)
    return status


def _with_message(status: FrameworkStatus) -> FrameworkStatus:
    """FrameworkController wrote neither a message nor observedGeneration."""
    outcome = status.attempt_status.completion_status
    if not outcome or status.message or status.observed_generation is not None:
        return status
    return replace(status, message="Succeeded" if outcome.succeeded else f"{outcome.summary}: {outcome.diagnostics}")


def _with_timeline(status: FrameworkStatus) -> FrameworkStatus:
    """Formats 4 to 7 have only the present activity."""
    if status.timeline or not status.activity_since:
        return status
    return replace(status, timeline=(Period(activity=status.activity, since=status.activity_since),))


def _without_uncounted_gpus(status: FrameworkStatus) -> FrameworkStatus:
    """Formats up to 13, whose gangs have no team, admitted claims and accelerators such as TPUs as 0 GPUs."""
    if not status.gang or status.gang.team or not status.gang.admitted_gpus or all(status.gang.admitted_gpus.values()):
        return status
    counted = {role: gpus for role, gpus in status.gang.admitted_gpus.items() if gpus}
    return replace(status, gang=replace(status.gang, admitted_gpus=counted))


def decode_spec(document: msgspec.Raw) -> FrameworkSpec:
    """FrameworkController's CRD kept nulls. Ours drops them, but a server may answer by the old one for a moment."""
    try:
        return msgspec.json.decode(document, type=FrameworkSpec)
    except msgspec.ValidationError:
        return msgspec.convert(_without_nulls(msgspec.json.decode(document), type_info(FrameworkSpec)), FrameworkSpec)


def _without_nulls(value: Any, kind: Type) -> Any:
    """Those stay that mean something, as in `hangTimeoutSec: null`."""
    for each in _choices(kind):
        if isinstance(each, StructType) and isinstance(value, dict):
            fields = {field.encode_name: field.type for field in each.fields}
            return {
                key: _without_nulls(item, fields[key])
                for key, item in value.items()
                if key in fields and (item is not None or NoneType() in _choices(fields[key]))
            }
        if isinstance(each, VarTupleType) and isinstance(value, list):
            return [_without_nulls(item, each.item_type) for item in value]
    return value


def _choices(kind: Type) -> list[Type]:
    if isinstance(kind, Metadata):
        return _choices(kind.type)
    return [choice for each in kind.types for choice in _choices(each)] if isinstance(kind, UnionType) else [kind]
