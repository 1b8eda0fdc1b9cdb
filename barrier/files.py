"""`framework.json`, and how the barrier's files are written."""

import json
import os
import tempfile
from pathlib import Path

import msgspec

from framework_controller.api.compression import expand_document
from framework_controller.kube.wire import decode_any_depth


def framework_json(document: bytes) -> bytes:
    """The object as the server sent it, with its tasks decompressed."""
    return msgspec.json.encode(expand_document(decode_any_depth(json.loads, document)))


def write_atomically(path: Path, content: bytes, mode: int) -> None:
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            os.fchmod(descriptor, mode)
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)
