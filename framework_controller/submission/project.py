"""The project file, which holds defaults for `submit`."""

import posixpath
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from framework_controller.documents import yaml_reader
from framework_controller.documents.manifest import Origin
from framework_controller.documents.yaml_reader import FieldPath
from framework_controller.errors import UserError
from framework_controller.submission import request
from framework_controller.submission.folder import enclosing

FILE_NAMES = ("frameworkctl.yaml", "frameworkctl.yml")

_OF_A_GANG = ("queue", "priority", "priority_class", "preemptible", "spare_nodes", "requeue", "within")
_OF_A_CLONE = ("sync_mode", "sync_source", "sync_branch")
_PATHS = ("code", "pip", "pod_template")
_NO_DEFAULT = {
    **dict.fromkeys(
        ("name", "after", "after_any", "sweep", "command"), "differs from job to job, so it is given with each"
    ),
    **dict.fromkeys(("namespace", "context", "kubeconfig"), "is the kubeconfig's, so that all commands agree on it"),
}


def find(starts: Iterable[Path]) -> Path | None:
    """In one of these folders, or above it within its git repository."""
    folders = (folder for start in starts for folder in enclosing(start.resolve()))
    return next((path for folder in folders for name in FILE_NAMES if (path := folder / name).is_file()), None)


def read(path: Path) -> dict[str, Any]:
    documents, positions = yaml_reader.read(yaml_reader.load(path), str(path))
    if len(documents) > 1 or not isinstance(content := documents[0] if documents else {}, dict):
        raise UserError(f"{path} must be one map of submit's options, such as `image: python:3.12`")
    origin, defaults = Origin(str(path), positions, (0,)), {}
    for key, value in content.items():
        option, label = key.lower().lstrip("-").replace("-", "_"), f"{origin.where((key,))}: {key[:40]}"
        if option in _NO_DEFAULT:
            raise UserError(f"{label} {_NO_DEFAULT[option]}; remove it")
        if option in defaults:
            raise UserError(f"{label} is given twice")
        if value is not None:
            is_switch = isinstance(value, bool) and request.is_switch(option)
            defaults[option] = request.read(option, value if is_switch else _as_written(value, (key,), origin), label)
    paths = {key: str(path.parent / Path(defaults[key]).expanduser()) for key in _PATHS if key in defaults}
    return defaults | paths


def under(given: Mapping[str, Any], defaults: Mapping[str, Any], kind: str) -> dict[str, Any]:
    """What is given wins. Maps and lists add up, and a default gives way to whatever rules it out."""
    ruled_out = (
        *_OF_A_GANG * (given.get("gang") is False),
        *("gang",) * any(key in given for key in _OF_A_GANG),
        *_OF_A_CLONE * ("code" in given),
        *("code", "code_claim") * ("sync_source" in given),
        *("code_claim",) * ("code" not in given and "code" not in defaults),
    )
    merged = {key: value for key, value in defaults.items() if key not in ruled_out and request.suits(key, kind)}
    taken = {_mount_path(each) for each in given.get("data", ())}
    merged["data"] = tuple(each for each in merged.get("data", ()) if _mount_path(each) not in taken)
    for key, value in given.items():
        usual = merged.get(key)
        if isinstance(usual, tuple):
            merged[key] = tuple(dict.fromkeys((*usual, *value)))
        else:
            merged[key] = usual | value if isinstance(usual, dict) else value
    return merged


def _mount_path(data: str) -> str:
    return posixpath.normpath(data.partition(":")[2])


def _as_written(value: Any, path: FieldPath, origin: Origin) -> Any:
    """A flag's value is text, so 3.10 must not become 3.1, nor `no` False."""
    if isinstance(value, dict) and len(path) == 1:
        return {key: _as_written(each, (*path, key), origin) for key, each in value.items()}
    if isinstance(value, list) and len(path) == 1:
        return [_as_written(each, (*path, position), origin) for position, each in enumerate(value)]
    return (origin.spelling(path) or value) if isinstance(value, int | float) else value
