"""The base of every API type: immutable, with Kubernetes' spelling of field names on the wire."""

from typing import Any

import msgspec

_WORDS = {"uid": "UID", "ip": "IP"}


def _wire_name(field: str) -> str:
    first, *rest = field.split("_")
    return first + "".join(_WORDS.get(word, word.title()) for word in rest)


class Record(msgspec.Struct, frozen=True, kw_only=True, gc=False, rename=_wire_name):
    pass


def doc(description: str, **limits: Any) -> msgspec.Meta:
    """Annotate a field with its text for `kubectl explain`, and its limits."""
    return msgspec.Meta(description=description, **limits)
