"""Check a Framework against the CRD's schema, as the API server would, but with every fault at once."""

import functools
import re
from collections.abc import Iterator
from typing import Any

from framework_controller.api import crd
from framework_controller.checks.problem import Problem, suggestion
from framework_controller.documents.manifest import Json
from framework_controller.documents.yaml_reader import FieldPath

_TYPES: dict[str, tuple[Any, str]] = {
    "object": (dict, "a map"),
    "array": (list, "a list"),
    "string": (str, "text"),
    "integer": (int, "a whole number"),
    "boolean": (bool, "true or false"),
}


def check(framework: Json) -> Iterator[Problem]:
    metadata = framework["metadata"]
    name = metadata.get("name") or f"{metadata['generateName'][:58]}x"
    yield from _check(framework | {"metadata": {"name": name}, "status": None}, _schema(), ())


@functools.cache
def _schema() -> Any:
    return crd.definition()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]


def _check(value: Any, schema: Json, path: FieldPath) -> Iterator[Problem]:
    shape, wanted = _TYPES[schema["type"]]
    if type(value) is not shape:
        yield Problem(path, f"must be {wanted}, not {str(value)[:40]!r}")
    elif "enum" in schema and value not in schema["enum"]:
        yield Problem(path, f"must be one of {', '.join(schema['enum'])}{suggestion(value, schema['enum'])}")
    elif "pattern" in schema and not (
        re.fullmatch(schema["pattern"], value) and len(value) <= schema.get("maxLength", 63)
    ):
        yield Problem(
            path, f"must be at most {schema.get('maxLength', 63)} lower-case letters, digits and inner hyphens"
        )
    elif shape is int and not schema.get("minimum", value) <= value <= schema.get("maximum", value):
        yield Problem(path, f"must be from {schema['minimum']} to {schema['maximum']}, not {value}")
    elif shape is list:
        if len(value) > schema.get("maxItems", len(value)):
            yield Problem(path, f"may have at most {schema['maxItems']} items")
        for position, item in enumerate(value):
            yield from _check(item, schema["items"], (*path, position))
    elif "maxProperties" in schema:
        if len(value) > schema["maxProperties"]:
            yield Problem(path, f"may have at most {schema['maxProperties']} entries")
        for key in (key for key in value if value[key] is not None):
            yield from _check(value[key], schema["additionalProperties"], (*path, key))
    elif shape is str and len(value) > schema.get("maxLength", len(value)):
        yield Problem(path, f"may have at most {schema['maxLength']} characters")
    elif "properties" in schema:
        yield from _check_fields(value, schema, path)


def _check_fields(value: Json, schema: Json, path: FieldPath) -> Iterator[Problem]:
    known = schema["properties"]
    for key in schema.get("required", ()):
        if value.get(key) is None:
            yield Problem((*path, key), "is missing")
    for key, item in value.items():
        if key not in known:
            below = [name for name, inner in known.items() if key in inner.get("properties", ())]
            yield Problem(
                (*path, key), "is unknown" + (f"; it belongs under {below[0]}" if below else suggestion(key, known))
            )
        elif item is not None:
            yield from _check(item, known[key], (*path, key))
