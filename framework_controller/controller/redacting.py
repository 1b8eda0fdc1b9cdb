"""Take users' values out of a snapshot. They may be secrets, and more people read this log than their namespace."""

from typing import Any

import msgspec

from framework_controller.api import names
from framework_controller.kube.wire import decode_any_depth

REDACTED = "<redacted>"

_NAMED_VALUES, _WORDS = ("env", "httpHeaders"), ("command", "args")
_COPIES = ("kubectl.kubernetes.io/last-applied-configuration", names.VALUES_ANNOTATION, names.COMMAND_ANNOTATION)


def redacted(document: bytes) -> bytes:
    """It keeps its form: each list its length, and each variable its name."""
    return decode_any_depth(_redacted, document)


def _redacted(document: bytes) -> bytes:
    whole = msgspec.json.decode(document)
    pending = [value for key, value in whole.items() if key != "status"]
    while pending:
        part = pending.pop()
        if isinstance(part, list):
            pending += part
        elif isinstance(part, dict):
            for key, value in part.items():
                if key in _NAMED_VALUES and isinstance(value, list):
                    part[key] = [_without_value(each) for each in value]
                elif key in _WORDS and isinstance(value, list):
                    part[key] = [REDACTED] * len(value)
                elif key in _COPIES or (key in (*_NAMED_VALUES, *_WORDS) and "image" in part):  # a malformed container
                    part[key] = REDACTED
                else:
                    pending.append(value)
    return msgspec.json.encode(whole)


def _without_value(variable: Any) -> Any:
    if not isinstance(variable, dict):
        return REDACTED
    kept = (
        ("name", "valueFrom", "value") if variable.get("name") in names.IDENTITY_ANNOTATIONS else ("name", "valueFrom")
    )
    return {key: value if key in kept else REDACTED for key, value in variable.items()}
