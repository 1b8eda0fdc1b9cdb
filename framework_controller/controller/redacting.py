"""Take users' values out of a snapshot. They may be secrets, and more people read this log than their namespace."""

from typing import Any

import msgspec

from framework_controller.api import names
from framework_controller.kube.wire import decode_any_depth

REDACTED = "<redacted>"

_NAMED_VALUES, _WORDS = ("env", "httpHeaders"), ("command", "args")
_COPIES = ("kubectl.kubernetes.io/last-applied-configuration", names.VALUES_ANNOTATION, names.COMMAND_ANNOTATION)
_KEYS = frozenset((*_NAMED_VALUES, *_WORDS, *_COPIES))


def redacted(document: bytes) -> bytes:
    """It keeps its form: each list its length, and each variable its name."""
    return decode_any_depth(_redacted, document)


def _redacted(document: bytes) -> bytes:
    whole = msgspec.json.decode(document)
    # The server's record of managed fields has no values, and is half of a pod.
    metadata = whole.get("metadata", {})
    pending = [value for key, value in whole.items() if key not in ("status", "metadata")]
    pending += [value for key, value in metadata.items() if key != "managedFields"]
    while pending:
        part = pending.pop()
        if isinstance(part, list):
            pending += part
        elif isinstance(part, dict):
            if not _KEYS.isdisjoint(part):
                _redact(part)
            pending += [value for key, value in part.items() if key not in _NAMED_VALUES or type(value) is not list]
    return msgspec.json.encode(whole)


def _redact(part: dict[str, Any]) -> None:
    for key in _KEYS.intersection(part):
        value = part[key]
        if key in _NAMED_VALUES and isinstance(value, list):
            part[key] = [_without_value(each) for each in value]
        elif key in _WORDS and isinstance(value, list):
            part[key] = [REDACTED] * len(value)
        elif key in _COPIES or "image" in part:  # the second is a malformed container
            part[key] = REDACTED


def _without_value(variable: Any) -> Any:
    if not isinstance(variable, dict):
        return REDACTED
    kept = (
        ("name", "valueFrom", "value") if variable.get("name") in names.IDENTITY_ANNOTATIONS else ("name", "valueFrom")
    )
    return {key: value if key in kept else REDACTED for key, value in variable.items()}
