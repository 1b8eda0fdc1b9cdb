"""Mistakes around torchrun and mpirun."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from framework_controller.api import mpi, resources, stages, topology, wrappable
from framework_controller.api.spec import Discovery, FrameworkSpec, Preset, TaskRole
from framework_controller.checks.problem import Problem, suggestion
from framework_controller.checks.templates import part, pod_spec
from framework_controller.documents.manifest import Json
from framework_controller.documents.yaml_reader import FieldPath

_DISCOVERY = ("spec", "discovery")
_PYTHON = re.compile(r"""(?:^|[\s/;&|("'])python[\d.]{0,8}\s""")
_LAUNCHER = re.compile(
    r"\b(torchrun|torch\.distributed\.(run|launch)|accelerate(\s+|\.commands\.)launch|mpirun|mpiexec|horovodrun)\b"
    r"|(^|[\s/;&|(])deepspeed(\s|\.launcher)"
)


def check(options: FrameworkSpec, roles: list[tuple[FieldPath, TaskRole]], complete: bool) -> Iterator[Problem]:
    """`roles` are those that are well-formed, and `complete` is whether that is all of them."""
    spec = replace(options, task_roles=tuple(role for _, role in roles))
    discovery, paths = spec.discovery or Discovery(), {role.name: path for path, role in roles}
    if discovery.mpi and not mpi.is_asked_for(spec):
        yield Problem((*_DISCOVERY, "mpi"), "has no effect without the preset; add mpi to discovery.presets")
    if discovery.processes_per_task and {Preset.PYTORCH, Preset.MPI}.isdisjoint(discovery.presets):
        text = "has no effect without the preset pytorch or mpi"
        yield Problem((*_DISCOVERY, "processesPerTask"), text, is_error=False)
    if not complete:
        return
    if mpi.is_asked_for(spec):
        yield from _of_mpi(spec, discovery, paths)
    elif Preset.PYTORCH in discovery.presets:
        training = topology.training_roles(paths, topology.RANKED_ROLES)
        for path, role in roles:
            if role.name in training and role.task_number and (waste := _single_process(discovery, role)):
                yield Problem(path, waste, is_error=False)


def as_run(options: FrameworkSpec, roles: list[tuple[FieldPath, TaskRole]]) -> list[tuple[FieldPath, TaskRole]]:
    spec = replace(options, task_roles=tuple(role for _, role in roles))
    return list(zip((path for path, _ in roles), mpi.roles_as_run(spec), strict=True))


def _single_process(discovery: Discovery, role: TaskRole) -> str | None:
    gpus, asked, line = resources.gpus(role.task.pod), discovery.processes_per_task, _command_line(role)
    if (asked or gpus) <= 1 or not _PYTHON.search(line) or _LAUNCHER.search(line):
        return None
    remedy = "start the script with torchrun in place of python, unless it starts its own processes, as Lightning does"
    if asked:
        return f"runs one process in each task, though processesPerTask is {asked}; {remedy}"
    return (
        f"runs one process in each task, which leaves {gpus - 1} of its {gpus} GPUs unused and gets no LOCAL_RANK, so "
        f"that Trainer would train alone in each; {remedy}, or set discovery.processesPerTask to 1 if this is meant"
    )


def _of_mpi(spec: FrameworkSpec, discovery: Discovery, paths: dict[str, FieldPath]) -> Iterator[Problem]:
    settings = mpi.settings(spec)
    if not (launcher := mpi.launcher(spec)):
        where = (*_DISCOVERY, "mpi", "launcher") if discovery.mpi else (*_DISCOVERY, "presets")
        remedy = suggestion(settings.launcher, paths) or "; discovery.mpi.launcher names the one that runs mpirun"
        yield Problem(where, f"needs a role named {settings.launcher}, and there is none{remedy}")
        return
    if launcher.task_number != 1:
        text = f"is {launcher.task_number}, but an MPI job has one launcher"
        yield Problem((*paths[launcher.name], "taskNumber"), text, is_error=False)
    if discovery.port and not {Preset.PYTORCH, Preset.JAX, Preset.TENSORFLOW}.isdisjoint(discovery.presets):
        yield Problem((*_DISCOVERY, "port"), "is for every preset, and sshd will hold it", is_error=False)
    if stages.cycle(spec.task_roles):
        return
    numbers = stages.numbers(spec.task_roles)
    together = tuple(role for role in spec.task_roles if numbers[role.name] == numbers[launcher.name])
    for role in mpi.workers(replace(spec, task_roles=together)):
        if not (mpi.gets_sshd(role) or settings.ssh_directory or mpi.SSHD in _command_line(role)):
            text = (
                "has a command, so it gets no sshd, and one of its own would not know the job's key; leave the "
                f"command out, end it with `exec {mpi.SSHD}`, or set discovery.mpi.sshDirectory"
            )
            yield Problem(paths[role.name], text, is_error=False)
        if None not in (users := (_user(role), _user(launcher))) and users[0] != users[1]:
            text = f"runs as user {users[0]} and the launcher as {users[1]}, but ssh logs in as the launcher's user"
            yield Problem(paths[role.name], text, is_error=False)


def _main(role: TaskRole) -> Json:
    return wrappable.main_container(role.task, pod_spec(role))


def _command_line(role: TaskRole) -> str:
    parts = (_main(role).get(key) for key in ("command", "args"))
    return " ".join(str(word) for words in parts if isinstance(words, list) for word in words)


def _user(role: TaskRole) -> object:
    return (part(pod_spec(role), "securityContext") | part(_main(role), "securityContext")).get("runAsUser")
