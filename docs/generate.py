"""Refresh the parts of the docs that come from the code: the state diagrams, the rules and the fields of the status.

Such a part stands between `<!-- generated: NAME -->` and `<!-- end -->`.
"""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from msgspec import inspect, structs

from framework_controller.api.status import FrameworkStatus
from framework_controller.reconcile.admission.phases import PHASES
from framework_controller.reconcile.advance.transitions import LIFECYCLE
from framework_controller.reconcile.judge import RULES, Rule
from framework_controller.reconcile.model.machine import Machine
from framework_controller.reconcile.restart.phases import RUN_PHASES, RunPhase

DOCS = Path(__file__).parent
_PART = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_TYPE_NAMES = {
    inspect.StrType: "text",
    inspect.IntType: "integer",
    inspect.BoolType: "boolean",
    inspect.DateTimeType: "time",
    inspect.BytesType: "base64",
    inspect.DictType: "map",
    inspect.NamedTupleType: "list",
    inspect.NoneType: "null",
}


def _diagram(machine: Machine[Any]) -> Iterator[str]:
    yield from ("```mermaid", "stateDiagram-v2", f"    [*] --> {next(iter(machine.moves))}")
    for old, row in machine.moves.items():
        yield from (f"    {old} --> {new}: {when}" for new, when in row.items())
    yield "```"


def _rules() -> Iterator[str]:
    for number, rule in enumerate(RULES, 1):
        path = Path(rule.test.__code__.co_filename).relative_to(DOCS.parent).as_posix()
        yield f"{number}. {rule.name}{_when(rule)}: [`{rule.test.__name__}`](../{path})"


def _when(rule: Rule) -> str:
    """Nothing for a rule that is asked until the attempt ends."""
    asked = [each for each in RunPhase if each in rule.asked_in]
    skipped = [each for each in RunPhase if each not in rule.asked_in and each is not RunPhase.ENDED]
    if not skipped:
        return " (also after the attempt has ended)" if RunPhase.ENDED in asked else ""
    return f" (while {' or '.join(asked)})" if len(asked) <= len(skipped) else f" (not while {' or '.join(skipped)})"


def _status_fields() -> Iterator[str]:
    records = [inspect.type_info(FrameworkStatus)]
    first_heirs: dict[type, type] = {}  # inherited fields are described only there
    for record in records:  # it grows as fields name further records
        assert isinstance(record, inspect.StructType)
        yield from (f"### {record.cls.__name__}", "")
        base = record.cls.__bases__[0]
        first = first_heirs.setdefault(base, record.cls)
        shared = () if first is record.cls else structs.fields(base)
        if shared:
            names = ", ".join(f"`{field.encode_name}`" for field in shared)
            yield from (f"It has {names} as in {_link(first)}, and:", "")
        for field in record.fields[len(shared) :]:
            assert isinstance(field.type, inspect.Metadata), f"{field.name} has no description"
            meaning = (field.type.extra_json_schema or {})["description"]
            yield f"- `{field.encode_name}` ({_type_name(field.type.type, records)}): {meaning}"
        yield ""


def _link(record: type) -> str:
    return f"[{record.__name__}](#{record.__name__.lower()})"


def _type_name(kind: inspect.Type, records: list[inspect.Type]) -> str:
    match kind:
        case inspect.UnionType():
            return " or ".join(_type_name(each, records) for each in kind.types)
        case inspect.VarTupleType():
            return f"list of {_type_name(kind.item_type, records)}"
        case inspect.EnumType():
            return "text"
        case inspect.StructType():
            if kind not in records:
                records.append(kind)
            return _link(kind.cls)
    return _TYPE_NAMES[type(kind)]


_WRITERS: dict[str, Callable[[], Iterator[str]]] = {
    "states": lambda: _diagram(LIFECYCLE),
    "phases": lambda: _diagram(PHASES),
    "restart": lambda: _diagram(RUN_PHASES),
    "rules": _rules,
    "status": _status_fields,
}


def refreshed(page: str) -> str:
    return _PART.sub(lambda part: part[1] + "".join(f"{line}\n" for line in _WRITERS[part[2]]()) + part[3], page)


if __name__ == "__main__":
    for each in DOCS.glob("*.md"):
        each.write_text(refreshed(each.read_text(encoding="utf-8")), encoding="utf-8")
