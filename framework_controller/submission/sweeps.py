"""`--sweep`: a Framework for each combination of values.

A sweep is a label, and no object of its own. Each trial is an ordinary Framework that fails, retries and queues alone.

Each trial records the size of its sweep. No write can start many Frameworks at once, so a submit that is killed can
leave a part. That must not pass for the whole.
"""

import copy
import itertools
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping

from framework_controller.api import names
from framework_controller.api.spec import MAX_AFTER
from framework_controller.documents.manifest import Json
from framework_controller.errors import UserError
from framework_controller.submission import request
from framework_controller.submission.roles import set_variables

MOST_TRIALS = MAX_AFTER  # so that a job can wait for a whole sweep

_QUOTED = r'"(?:[^"]|"")*"'  # as in CSV
_TOKEN = re.compile(rf"(?<![^,])\s*{_QUOTED}|.", re.DOTALL)

Grid = dict[str, list[str]]


def from_flags(texts: Iterable[str]) -> dict[str, list[str]]:
    grid = {}
    for text in texts:
        key, equals, values = text.partition("=")
        row = [_unquoted(each.strip(), text) for each in _split(values, text)]
        if not (equals and all(row)):
            raise UserError(f"--sweep {text!r} must be KEY=V1,V2, with no empty value")
        if key.strip() in grid:
            raise UserError(f"--sweep names {key} twice; list all its values once")
        grid[key.strip()] = row
    return grid


def _split(values: str, flag: str) -> Iterator[str]:
    """At the commas that are neither in brackets nor in a value in double quotes."""
    value, depth = "", 0
    for token in _TOKEN.findall(values):
        depth = max(depth + (token in ("(", "[", "{")) - (token in (")", "]", "}")), 0)
        if token == "," and not depth:
            yield value
            value = ""
        else:
            value += token
    if depth:
        raise UserError(f"--sweep {flag!r} leaves a bracket open; if that is meant, put the value in double quotes")
    yield value


def _unquoted(value: str, flag: str) -> str:
    if re.fullmatch(_QUOTED, value):
        return value[1:-1].replace('""', '"').strip()
    if value.startswith('"') or (value.startswith("'") and value.count("'") == 1) or "\n" in value:
        raise UserError(f"--sweep {flag!r} has a stray quote or line break; a value with a comma needs double quotes")
    return value


def read(values: Mapping[str, Iterable[object]], variables: Iterable[str]) -> Grid:
    """`variables` are those that the same call sets for all."""
    grid = {}
    for key, each in values.items():
        if not re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", key):
            raise UserError(f"--sweep {key!r} cannot be a variable's name; use letters, digits and _")
        if key in variables:
            raise UserError(f"--sweep and --env both set {key}")
        if isinstance(each, str) or not isinstance(each, Iterable):
            raise UserError(f"the sweep's {key} needs a list of values")
        grid[key] = [request.text(value, f"--sweep {key}") for value in itertools.islice(each, MOST_TRIALS + 1)]
    if not grid or not all(grid.values()):
        raise UserError("a sweep needs at least one variable, and a value for each")
    if math.prod(map(len, grid.values())) > MOST_TRIALS:
        raise UserError(f"the sweep has more than {MOST_TRIALS} combinations, which is the limit; split it")
    return grid


def trials(base: Json, grid: Grid, max_parallel: int | None, goal: str | None) -> list[Json]:
    name, size, made = base["metadata"]["name"], math.prod(map(len, grid.values())), []
    for number, combination in enumerate(itertools.product(*grid.values()), 1):
        trial, values = copy.deepcopy(base), dict(zip(grid, combination, strict=True))
        set_variables(trial, values)
        metadata = trial["metadata"]
        metadata["name"] = names.label(name, f"-{number}")
        metadata.setdefault("labels", {})[names.SWEEP_LABEL] = name
        metadata.setdefault("annotations", {})[names.VALUES_ANNOTATION] = json.dumps(values)
        metadata["annotations"][names.SWEEP_SIZE_ANNOTATION] = str(size)
        if goal:
            metadata["annotations"][names.BEST_ANNOTATION] = goal
        if max_parallel:
            trial["spec"]["concurrency"] = {"group": name, "limit": max_parallel}
        made.append(trial)
    return made
