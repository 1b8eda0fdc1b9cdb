"""A line of a log in klog's form, which OpenPAI reads its job history from."""

import json
import os
from collections.abc import MutableMapping
from datetime import UTC, datetime
from typing import Any

_SEVERITY = {"warning": "W", "error": "E", "critical": "F"}


def line(program: str, fields: MutableMapping[str, Any]) -> str:
    """It takes `level` and `event` out of the fields."""
    severity = _SEVERITY.get(fields.pop("level"), "I")
    text = str(fields.pop("event")).replace("\n", " ")
    tail = f": {fields.pop('trigger')}: ObjectSnapshot: {fields.pop('snapshot')}" if "snapshot" in fields else ""
    # Values may hold users' text, which must not pass for a snapshot.
    pairs = "".join(f" {key}={json.dumps(value, default=str)}" for key, value in fields.items())
    pairs = pairs.replace(": ObjectSnapshot: ", ": ObjectSnapshot\\u003a ")
    return f"{severity}{datetime.now(UTC):%m%d %H:%M:%S.%f} {os.getpid():7} {program}.py:1] {text}{pairs}{tail}"
