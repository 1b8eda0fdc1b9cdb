"""The CustomResourceDefinitions, generated from the API types.

`./dev generate` refreshes the committed copies.
"""

import sys
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import inspect

from framework_controller.api import names, usage
from framework_controller.api.addresses import ADDRESSED_COLUMN
from framework_controller.api.spec import MAX_TASKS, FrameworkSpec
from framework_controller.api.status import FrameworkStatus

Schema = dict[str, Any]

# Each rule lets an object that was stored before the rule existed be updated, so it can be stopped and deleted.
_ROLES_REQUIRED = {
    "rule": "has(self.taskRoles) || (oldSelf.hasValue() && !has(oldSelf.value().taskRoles))",
    "optionalOldSelf": True,
    "fieldPath": ".taskRoles",
    "reason": "FieldValueRequired",
    "message": "a Framework needs taskRoles",
}
_TOTAL = ".map(role, role.taskNumber).sum()"
_TOO_MANY = f"a Framework may have at most {MAX_TASKS} tasks in all"
# Two rules, since the server cannot bound the cost of walking an optional oldSelf.
_TOTAL_LIMITED = [
    {"rule": f"oldSelf.hasValue() || self{_TOTAL} <= {MAX_TASKS}", "optionalOldSelf": True, "message": _TOO_MANY},
    {"rule": f"self{_TOTAL} <= {MAX_TASKS} || self{_TOTAL} <= oldSelf{_TOTAL}", "message": _TOO_MANY},
]


def _fixed(field: str) -> Schema:
    return {
        "rule": f"has(self.{field}) == has(oldSelf.{field}) && (!has(self.{field}) || self.{field} == oldSelf.{field})",
        "fieldPath": f".{field}",
        "message": "cannot be edited; make a new Framework",
    }


_RECOVERY_FIXED = {
    "rule": "has(self.recovery) == has(oldSelf.recovery)"
    " && (!has(self.recovery) || self.recovery.inPlace == oldSelf.recovery.inPlace)",
    "fieldPath": ".recovery",
    "message": "cannot be added or removed, nor can inPlace be edited; make a new Framework",
}
_GROUP_FIXED = {
    "rule": "has(self.concurrency) == has(oldSelf.concurrency)"
    " && (!has(self.concurrency) || self.concurrency.group == oldSelf.concurrency.group)",
    "fieldPath": ".concurrency",
    "message": "cannot be added or removed, nor can its group be edited; make a new Framework",
}
_IS_RE2 = {"rule": "''.find(self) == ''", "message": "must be a regular expression"}  # a bad one is an error
_INDEXES = "frameworkAttemptCompletionPolicy.succeededTaskIndexes"
_INDEXES_EXIST = {
    "rule": f"!has(self.{_INDEXES}) || size(self.{_INDEXES}) == 0 || self.{_INDEXES}.max() < self.taskNumber",
    "fieldPath": f".{_INDEXES}",
    "message": "every index must be below taskNumber",
}

_LEAST_IS_BELOW = {
    "rule": "!has(self.minTaskNumber) || self.minTaskNumber <= self.taskNumber",
    "fieldPath": ".minTaskNumber",
    "message": "must be at most taskNumber",
}
_INDEXES_STAY = {
    "rule": f"!has(self.minTaskNumber) || !has(self.{_INDEXES}) || size(self.{_INDEXES}) == 0"
    f" || self.{_INDEXES}.max() < self.minTaskNumber",
    "fieldPath": f".{_INDEXES}",
    "message": "every index must be below minTaskNumber",
}

_COLUMNS = [
    {"name": "State", "type": "string", "jsonPath": ".status.state"},
    {"name": "Ready", "type": "string", "jsonPath": ".status.readyTasks"},
    {"name": "Retries", "type": "integer", "jsonPath": ".status.retryPolicyStatus.totalRetriedCount"},
    {"name": "Result", "type": "string", "jsonPath": ".status.attemptStatus.completionStatus.phrase"},
    {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
    {"name": ADDRESSED_COLUMN, "type": "string", "jsonPath": ".status.addressedTasks", "priority": 1},
    {"name": "Restarts", "type": "integer", "jsonPath": ".status.attemptStatus.restartCount", "priority": 1},
    {"name": "Step", "type": "integer", "jsonPath": ".status.progress.step", "priority": 1},
    {"name": "Message", "type": "string", "jsonPath": ".status.message", "priority": 1},
]


def definition() -> Schema:
    version = {"subresources": {"status": {}}, "additionalPrinterColumns": _COLUMNS}
    return _definition(names.KIND, names.PLURAL, _framework_schema(), version, shortNames=["fw"])


def of_usage() -> Schema:
    totals = _schema(inspect.type_info(usage.Totals), user_input=False)
    schema = {
        "description": "The GPU time of one namespace on one day. `frameworkctl usage` sums these.",
        "type": "object",
        "properties": {"totals": {"description": "Only the controller writes this.", **totals}},
    }
    return _definition(usage.KIND, usage.PLURAL, schema, {})


FILES = {"framework.yaml": definition, "usage.yaml": of_usage}


def _definition(kind: str, plural: str, schema: Schema, version: Schema, **aliases: list[str]) -> Schema:
    version = {"name": names.VERSION, "served": True, "storage": True, **version, "schema": {"openAPIV3Schema": schema}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{names.GROUP}"},
        "spec": {
            "group": names.GROUP,
            "scope": "Namespaced",
            "names": {"kind": kind, "listKind": f"{kind}List", "plural": plural, "singular": kind.lower(), **aliases},
            "versions": [version],
        },
    }


def _framework_schema() -> Schema:
    spec = _schema(inspect.type_info(FrameworkSpec), user_input=True)
    spec["x-kubernetes-validations"] = [
        _ROLES_REQUIRED,
        *map(_fixed, ("gang", "discovery", "after", "afterAny", "logs", "metrics")),
        _RECOVERY_FIXED,
        _GROUP_FIXED,
    ]
    for pattern in ("progressPattern", "checkpointPattern"):
        spec["properties"]["recovery"]["properties"][pattern]["x-kubernetes-validations"] = [_IS_RE2]
    roles = spec["properties"]["taskRoles"]
    del roles["default"]
    roles["x-kubernetes-list-type"] = "map"
    roles["x-kubernetes-list-map-keys"] = ["name"]
    roles["x-kubernetes-validations"] = _TOTAL_LIMITED
    roles["items"]["x-kubernetes-validations"] = [_INDEXES_EXIST, _LEAST_IS_BELOW, _INDEXES_STAY, _fixed("dependsOn")]
    status = _schema(inspect.type_info(FrameworkStatus), user_input=False)
    # Checking these field by field makes each write of a large status five times slower for the API server.
    attempt = status["properties"]["attemptStatus"]["properties"]
    text = "\n".join(_described(attempt["taskRoleStatuses"], ""))
    attempt["taskRoleStatuses"] = {"description": text, "nullable": True, "x-kubernetes-preserve-unknown-fields": True}
    return {
        "description": "A job made of roles of identical tasks, with retry and completion policies.",
        "type": "object",
        "required": ["spec"],
        "properties": {
            "apiVersion": {"type": "string", "description": names.API_VERSION},
            "kind": {"type": "string", "description": names.KIND},
            "metadata": {"type": "object", "properties": {"name": {"type": "string", "pattern": names.NAME_PATTERN}}},
            "spec": {"description": "What to run.", **spec},
            "status": {"description": "How it goes. Only the controller writes this.", "nullable": True, **status},
        },
    }


def _schema(info: inspect.Type, user_input: bool) -> Schema:
    """Only user input gets defaults and required fields: a stored status must read back as it was written."""
    match info:
        case inspect.Metadata():
            return {**(info.extra_json_schema or {}), **_schema(info.type, user_input)}
        case inspect.UnionType(types=(value, inspect.NoneType())):
            return {**_schema(value, user_input), "nullable": True}
        case inspect.StructType():
            return _object_schema(info, user_input)
        case inspect.VarTupleType():
            return _without_nulls(type="array", maxItems=info.max_length, items=_schema(info.item_type, user_input))
        case inspect.DictType(max_length=int()):
            values = _schema(info.value_type, user_input)
            return {"type": "object", "maxProperties": info.max_length, "additionalProperties": values}
        case inspect.DictType():
            return {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        case inspect.NamedTupleType():
            return {"x-kubernetes-preserve-unknown-fields": True}
        case inspect.EnumType():
            return {"type": "string", "enum": [member.value for member in info.cls]}
        case inspect.IntType():
            return _without_nulls(type="integer", minimum=info.ge, maximum=info.le)
        case inspect.StrType():
            return _without_nulls(type="string", pattern=info.pattern, maxLength=info.max_length)
        case inspect.BoolType():
            return {"type": "boolean"}
        case inspect.DateTimeType():
            return {"type": "string", "format": "date-time"}
        case inspect.BytesType():
            return {"type": "string", "format": "byte"}
    raise TypeError(f"no schema for {info}")


def _object_schema(info: inspect.StructType, user_input: bool) -> Schema:
    properties = {field.encode_name: _schema(field.type, user_input) for field in info.fields}
    if not user_input:
        return {"type": "object", "properties": properties}
    for field in info.fields:
        if field.default not in (msgspec.NODEFAULT, None):
            properties[field.encode_name]["default"] = msgspec.json.decode(msgspec.json.encode(field.default))
    required = [field.encode_name for field in info.fields if field.required]
    return _without_nulls(type="object", required=required or None, properties=properties)


def _described(schema: Schema, path: str) -> Iterator[str]:
    """The field's description, and a line for each field inside it."""
    yield f"- {path}: {schema['description']}" if path else schema["description"]
    for key, inner in schema.get("items", schema).get("properties", {}).items():
        yield from _described(inner, f"{path}.{key}".lstrip("."))


def _without_nulls(**fields: Any) -> Schema:
    return {key: value for key, value in fields.items() if value is not None}


def as_yaml(file: str) -> str:
    import yaml

    header = "# Generated by `./dev generate`. Edit the API types, not this file.\n"
    return header + yaml.safe_dump(FILES[file](), sort_keys=False, width=120)


if __name__ == "__main__":
    print(as_yaml(sys.argv[1]), end="")
