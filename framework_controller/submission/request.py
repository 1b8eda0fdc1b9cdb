"""What is to be submitted. Flags, the project file and the SDK's arguments are all read by the same rules."""

import re
import typing
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from framework_controller.checks.problem import suggestion
from framework_controller.errors import UserError
from framework_controller.jobs import durations

OWN_OPTIONS = {
    "tfjob": ("ps", "ps_gpus", "chief", "evaluator"),
    "pytorchjob": ("nproc_per_node",),
    "mpijob": ("slots", "launcher_is_worker", "launcher_cpu", "launcher_memory", "ssh_directory"),
    "job": (),
}

_INT32_MAX = 2**31 - 1
_Count = Annotated[int, msgspec.Meta(ge=0, le=10_000)]


class Request(msgspec.Struct, frozen=True, kw_only=True):
    kind: str = "job"
    command: tuple[str, ...] = ()
    name: str = ""
    image: str = ""
    workers: _Count = 1
    ps: _Count = 0
    ps_gpus: _Count = 0
    chief: bool = False
    evaluator: bool = False
    nproc_per_node: str | None = None
    slots: Annotated[int, msgspec.Meta(ge=1, le=4096)] | None = None
    launcher_is_worker: bool = False
    launcher_cpu: str | None = None
    launcher_memory: str | None = None
    ssh_directory: str = "/root/.ssh"
    gpus: _Count = 0
    cpu: str | None = None
    memory: str | None = None
    shm: str = "2Gi"
    code: str | None = None
    code_claim: str | None = None
    code_image: str = "busybox:stable-musl"
    pip: str | None = None
    image_pull_secret: tuple[str, ...] = ()
    env: dict[str, str] = {}
    env_from_secret: tuple[str, ...] = ()
    label: dict[str, str] = {}
    annotation: dict[str, str] = {}
    resource: dict[str, str] = {}
    service_account: str | None = None
    user: str | None = None
    keep_entrypoint: bool = False
    pod_template: str | None = None
    selector: dict[str, str] = {}
    toleration: tuple[str, ...] = ()
    data: tuple[str, ...] = ()
    working_dir: str | None = None
    sync_mode: Literal["git"] | None = None
    sync_source: str | None = None
    sync_branch: str | None = None
    sync_image: str = "alpine/git"
    tensorboard: bool = False
    tensorboard_image: str | None = None
    tensorboard_cpu: str | None = None
    tensorboard_memory: str | None = None
    logdir: str = "/training_logs"
    logs: str | None = None
    metric: tuple[str, ...] = ()
    best: str | None = None
    notify: str | None = None
    after: tuple[str, ...] = ()
    after_any: tuple[str, ...] = ()
    max_parallel: Annotated[int, msgspec.Meta(ge=1, le=_INT32_MAX)] | None = None
    gang: bool | None = None
    queue: str | None = None
    priority: Annotated[int, msgspec.Meta(ge=-_INT32_MAX, le=_INT32_MAX)] | None = None
    priority_class: str | None = None
    preemptible: bool = False
    spare_nodes: Annotated[int, msgspec.Meta(ge=0, le=10_000)] | None = None
    time: float | None = None  # every float is a duration
    retry: Annotated[int, msgspec.Meta(ge=-1, le=_INT32_MAX)] | None = None
    restart_in_place: bool = False
    hang_timeout: float | str | None = None  # auto, or auto:DURATION
    save_signal: str | None = None
    checkpoint_pattern: str | None = None
    save_timeout: float | None = None
    requeue: float | None = None
    within: str | None = None
    hold_on_failure: float | None = None
    fail_on: tuple[str, ...] = ()
    progress_pattern: str | None = None
    node_check: str | None = None
    grace: float | None = None


_TYPES = {field.name: field.type for field in msgspec.structs.fields(Request) if field.name not in ("kind", "command")}
_PLAIN_TYPES = typing.get_type_hints(Request)


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def suits(option: str, kind: str) -> bool:
    return option in OWN_OPTIONS[kind] or not any(option in own for own in OWN_OPTIONS.values())


def read(option: str, value: object, label: str) -> Any:
    """In the form that a Request holds. `label` is what the user knows it by."""
    if option not in _TYPES:
        hint = suggestion(option, _TYPES)
        raise UserError(f"{label} is no option of submit{hint if '_' in label else hint.replace('_', '-')}")
    shape = _PLAIN_TYPES[option]
    if shape == dict[str, str]:
        return pairs(value, label)
    if option == "metric" and isinstance(value, Mapping):
        value = [f"{name}={text(pattern or '', label)}" for name, pattern in value.items()]
    if shape == tuple[str, ...]:
        items = value if isinstance(value, Sequence) and not isinstance(value, str) else [value]
        return tuple(text(each, label) for each in items)
    if option == "hang_timeout" and (word := str(value).strip().lower()).partition(":")[0] == "auto":
        return word
    if float in typing.get_args(shape):
        return durations.parse(f"{value:f}" if isinstance(value, float) else text(value, label), f"{label} ")
    if shape in (str, str | None):
        return text(value, label)
    try:
        return msgspec.convert(value, _TYPES[option], strict=False)
    except msgspec.ValidationError as error:
        bound = re.search("([<>])= (.*)", str(error))
        wanted = "a whole number" if shape in (int, int | None) else "git" if option == "sync_mode" else "true or false"
        wanted = f"at {'most' if bound[1] == '<' else 'least'} {bound[2]}" if bound else wanted
        raise UserError(f"{label} is {str(value)[:40]!r}, and must be {wanted}") from error


def pairs(value: object, label: str) -> dict[str, str]:
    if isinstance(value, Mapping):
        return {text(key, label): text(each, f"{label} {key}") for key, each in value.items()}
    found: dict[str, str] = {}
    for item in value if isinstance(value, Sequence) and not isinstance(value, str) else [value]:
        key, equals, each = text(item, label).partition("=")
        if not (key and equals):
            raise UserError(f"{label} {item!r} must be KEY=VALUE")
        if found.setdefault(key, each) != each:
            raise UserError(f"{label} gives {key} two values")
    return found


def text(value: object, label: str) -> str:
    if not isinstance(value, str | int | float | Path):
        raise UserError(f"{label} must be text or a number, and not {'empty' if value is None else str(value)[:40]}")
    return str(value)


def is_switch(option: str) -> bool:
    return _PLAIN_TYPES.get(option) in (bool, bool | None)
