"""Read a manifest file: one Framework, and any objects that it needs."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from framework_controller import yaml_reader
from framework_controller.api import names
from framework_controller.errors import UserError

Json = dict[str, Any]


def read(path: Path) -> tuple[Json, list[Json]]:
    """The Framework, and the other objects in their order. `-` is standard input."""
    if str(path) == "-":
        source = "standard input"
        documents = yaml_reader.read(sys.stdin.buffer.read(yaml_reader.MAX_BYTES + 1), source)
    else:
        source, documents = str(path), yaml_reader.read_file(path)
    objects = [
        each
        for number, document in enumerate(documents, 1)
        for each in _objects(document, f"{source}, document {number}")
    ]
    frameworks = [each for each in objects if each["kind"] == names.KIND]
    if len(frameworks) != 1:
        kinds = ", ".join(each["kind"] for each in objects) or "nothing"
        raise UserError(f"{source} must hold exactly one Framework, and holds {kinds}")
    if frameworks[0]["apiVersion"] != names.API_VERSION:
        raise UserError(f"{source}: a Framework's apiVersion is {names.API_VERSION}, not {frameworks[0]['apiVersion']}")
    return frameworks[0], [each for each in objects if each is not frameworks[0]]


def _objects(document: Any, where: str) -> Iterator[Json]:
    if not isinstance(document, dict):
        raise UserError(f"{where}: expected a Kubernetes object, not {str(document)[:40]!r}")
    for key in ("apiVersion", "kind"):
        _require_text(document.get(key), key, where)
    if document["kind"].endswith("List") and isinstance(document.get("items"), list):
        for position, item in enumerate(document["items"]):
            yield from _objects(item, f"{where}, items[{position}]")
        return
    metadata = document.get("metadata")
    if not isinstance(metadata, dict):
        raise UserError(f"{where}: metadata.name is missing")
    _require_text(metadata.get("name", metadata.get("generateName")), "metadata.name", where)
    _require_text(metadata.get("namespace") or "default", "metadata.namespace", where)
    yield document


def _require_text(value: object, field: str, where: str) -> None:
    if value is None or value == "":
        raise UserError(f"{where}: {field} is missing")
    if not isinstance(value, str):
        raise UserError(f"{where}: {field} must be text; put it in quotes")
