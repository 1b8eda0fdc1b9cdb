"""Make the snapshot of a pod or a task fit a limit. Each repeats its template, and there may be thousands."""

from collections.abc import Iterator
from typing import Any

import msgspec

from framework_controller.api import names
from framework_controller.kube.wire import decode_any_depth

_LONGEST_TEXT = 1000
_IDENTITY = ("name", "namespace", "uid", "creationTimestamp", "deletionTimestamp")


def abridged(document: bytes, most_bytes: int) -> bytes:
    if len(document) <= most_bytes:
        return document
    for shorter in _ever_shorter(decode_any_depth(lambda text: _cut(msgspec.json.decode(text)), document)):
        if len(document := msgspec.json.encode(shorter)) <= most_bytes:
            break
    return document


def _ever_shorter(whole: dict[str, Any]) -> Iterator[dict[str, Any]]:
    metadata = whole["metadata"]
    metadata.pop("managedFields", None)
    metadata["annotations"] = metadata.get("annotations", {}) | {names.ABRIDGED_ANNOTATION: "true"}
    yield whole
    ours = {*names.POD_ANNOTATIONS, names.ABRIDGED_ANNOTATION}
    whole.pop("spec", None)
    whole["metadata"] = {key: metadata[key] for key in _IDENTITY if key in metadata} | {
        part: {key: value for key, value in metadata.get(part, {}).items() if key in ours}
        for part in ("labels", "annotations")
    }
    yield whole
    whole.pop("status", None)
    yield whole


def _cut(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _cut(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_cut(item) for item in value]
    return f"{value[:_LONGEST_TEXT]}..." if isinstance(value, str) and len(value) > _LONGEST_TEXT else value
