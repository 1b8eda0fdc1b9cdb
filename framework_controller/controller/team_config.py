"""Check the config's teams and queues. A slip here would hand out GPUs wrongly, so none is passed over."""

import re
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from framework_controller.api.names import NAME_PATTERN
from framework_controller.api.spec import DEFAULT_QUEUE
from framework_controller.api.teams import Team
from framework_controller.documents.yaml_reader import FieldPath

_Problems = Iterator[tuple[FieldPath, str]]

_KEYS = {field.encode_name: field.type for field in msgspec.structs.fields(Team)}
_MAPS = ("teams", "queueWeights", "queueTeams")


def problems(config: dict[str, Any]) -> _Problems:
    """Each with its place in the file. Those after the first may follow from it."""
    for key in _MAPS:
        yield from _wrong_type((key,), config.get(key), dict[str, Any])
        for other in (each for each in config if each != key and each.lower() == key.lower()):
            yield (other,), f"{other} must be written {key}"
    teams, weights, users = (config.get(key) or {} for key in _MAPS)
    members: dict[str, str] = {}
    for name, terms in teams.items():
        yield from _of_team(name, terms, config)
        for position, namespace in enumerate((terms or {}).get("namespaces") or [name]):
            if (other := members.setdefault(namespace, name)) != name:
                yield ("teams", name, "namespaces", position), f"the namespace {namespace} is in {other} already"
    for queue, weight in weights.items():
        yield from _wrong_type(("queueWeights", queue), weight, Annotated[float, Meta(gt=0)])
    for queue, allowed in users.items():
        where = "queueTeams", queue
        if queue == DEFAULT_QUEUE or queue not in weights:
            yield (
                where,
                f"queueTeams names {queue[:70]!r}; it takes the queues of queueWeights, but for {DEFAULT_QUEUE}",
            )
        yield from _wrong_type(where, allowed or ([] if allowed == [] else ""), list[str])
        for position, name in enumerate(allowed):
            if name not in teams and (name in members or not re.fullmatch(NAME_PATTERN, name)):
                hint = f"; that namespace is in {members[name]}" if name in members else ""
                yield (*where, position), f"queueTeams names {name[:70]!r}, which is no team{hint}"


def _of_team(name: str, terms: Any, config: dict[str, Any]) -> _Problems:
    where = "teams", name
    if not re.fullmatch(NAME_PATTERN, name):
        yield where, f"the team {name[:70]!r} needs a name of lower-case letters, digits and inner hyphens"
    yield from _wrong_type(where, terms, dict[str, Any])
    for key, value in (terms or {}).items():
        if key not in _KEYS:
            yield (*where, key), f"the team {name} has the key {key[:70]!r}; it may have {', '.join(_KEYS)}"
        yield from _wrong_type((*where, key), value, _KEYS[key])
    if terms and terms.get("guaranteedGpus") and config.get("queueCountsNodes") is False:
        yield (*where, "guaranteedGpus"), "a guarantee cannot be kept with queueCountsNodes: false"


def _wrong_type(where: FieldPath, value: Any, kind: Any) -> _Problems:
    """A key without a value has its default."""
    try:
        msgspec.convert(value, kind | None)
    except msgspec.ValidationError as error:
        problem, _, inner = str(error).partition(" - at `$[")
        yield (
            (*where, *map(int, re.findall(r"^\d+", inner))),
            f"{'.'.join(map(str, where))}: {problem.replace(' | null', '')}",
        )
