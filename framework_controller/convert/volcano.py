"""Volcano's Job."""

import re
from collections.abc import Iterator

from framework_controller.convert import topology, volcano_placement, volcano_policies, volcano_ssh
from framework_controller.convert.draft import Draft, given
from framework_controller.convert.fields import Fields
from framework_controller.convert.role import Role
from framework_controller.convert.templates import append

VERSIONS = ("v1alpha1",)

_POD_LABELS = {
    volcano_placement.JOB_LABEL: "{{FC_FRAMEWORK_NAME}}",
    "volcano.sh/job-namespace": "{{FC_FRAMEWORK_NAMESPACE}}",
    volcano_placement.TASK_LABEL: "{{FC_TASKROLE_NAME}}",
    "volcano.sh/task-index": "{{FC_TASK_INDEX}}",
}
_VARIABLES = {
    "env": ("VC_TASK_INDEX", "VK_TASK_INDEX"),
    "tensorflow": ("TF_CONFIG",),
    "pytorch": ("MASTER_ADDR", "MASTER_PORT", "WORLD_SIZE", "RANK"),
}
_MOST_MOUNTS = 10_000
_LONGEST_PATH = 4096
_PRESETS = {
    "env": ("volcano",),
    "svc": ("volcano",),
    "tensorflow": ("tensorflow", "volcano"),
    "pytorch": ("pytorch", "volcano"),
    "ssh": (),
    "mpi": ("volcano",),
}
# The mpi plugin's port is only declared on the containers.
_SSH_ARGUMENTS = {"ssh": ("ssh-key-file-path", "ssh-port"), "mpi": ("master", "worker", "port")}


def read(draft: Draft, spec: Fields, version: str) -> None:
    for position, task in enumerate(spec.items("tasks")):
        role = draft.add_replicas(task.take("name", str) or f"default{position}", task, default_size=0)
        role.add_labels(_POD_LABELS | {"volcano.sh/queue-name": (spec.take("queue", str) or "default")[:63]})
        if "replicas" not in task:
            task.warn(None, "has no replicas, so it gets no pod, as in Volcano")
    if not draft.size:
        spec.fail("tasks", "has no replicas")
    for role in draft.roles:
        _read_dependencies(draft, role, role.source.section("dependsOn"))
    draft.refuse_cycles(spec, "tasks")
    plugins = spec.section("plugins")
    ssh_arguments = _read_plugins(draft, plugins)
    _read_gang(draft, spec)
    topology.of_volcano(draft, spec.section("networkTopology"))
    volcano_placement.keep(draft, spec)
    _read_volumes(draft, spec)
    draft.spec |= {"keepPods": "All"} | given(completedRetainSec=spec.number("ttlSecondsAfterFinished", 0))
    volcano_policies.read(draft, spec)
    if not _SSH_ARGUMENTS.keys().isdisjoint(plugins.content):
        volcano_ssh.read(draft, plugins, ssh_arguments)


def _read_dependencies(draft: Draft, role: Role, wanted: Fields) -> None:
    names = dict.fromkeys(wanted.texts("name"))
    others = [each for each in draft.roles if each.name in names]
    if unknown := names.keys() - {each.name for each in others}:
        wanted.fail("name", f"names {min(unknown)[:70]!r}, which is no task")
    draft.add_dependencies(role, others, "Ready", wanted)
    if wanted.choice("iteration", ("any", "all")) == "any" and len(others) > 1:
        wanted.warn("iteration", "cannot be kept: the task now waits for all of them")
    for other in others:
        if other.source.number("minAvailable", 0, other.size) not in (None, other.size):
            wanted.warn("name", f"now waits for all {other.size} pods of {other.name}, not only for its minAvailable")


def _read_plugins(draft: Draft, plugins: Fields) -> dict[str, str]:
    """Returns the arguments of `ssh` and `mpi`."""
    presets, port, guarded, ssh_arguments = set(), None, False, {}
    for name in plugins.content:
        if name not in _PRESETS:
            plugins.fail(name, f"cannot work: of Volcano's plugins, only {', '.join(_PRESETS)} have an equivalent")
        presets |= set(_PRESETS[name])
        guarded |= name not in ("env", "ssh")
        for key, value in _arguments(plugins.texts(name)):
            if key in _SSH_ARGUMENTS.get(name, ()):
                ssh_arguments[key] = value
            elif name in _SSH_ARGUMENTS:
                plugins.warn(name, f"has the argument --{key[:40]}, which is left out")  # its value may be a secret
            elif key == "port" and re.fullmatch("[1-9][0-9]{0,4}", value) and int(value) < 65536:
                port = int(value)
            elif key in ("ps", "worker", "chief", "evaluator", "master") and value != key:
                text = f"cannot work with --{key}={value[:70]}: presets know roles by name, so name that task {key}"
                plugins.fail(name, text)
            elif key not in (value, "publish-not-ready-addresses", "disable-network-policy"):
                plugins.warn(name, f"has the argument --{key[:40]}, which is left out")
    if guarded and "disable-network-policy" not in str(plugins.content):
        plugins.warn(None, "no longer add a NetworkPolicy; write one if other pods must be kept out")
    taken = {variable for name in plugins.content for variable in _VARIABLES.get(name, ())}
    if "svc" in plugins.content:
        stems = [role.name.upper().replace("-", "_") for role in draft.roles]
        taken |= {f"VC_{stem}_{suffix}" for stem in stems for suffix in ("HOSTS", "NUM")}
    for role in draft.roles:
        role.drop_variables(taken)
        if "pytorch" in plugins.content:
            role.keep_to_one_process()
    if presets:
        draft.spec["discovery"] = {"presets": sorted(presets)} | given(port=port)
    return ssh_arguments


def _arguments(words: list[str]) -> Iterator[tuple[str, str]]:
    """A value follows its flag after `=` or a space, or as the next word."""
    pending = words[::-1]
    while pending:
        key, *value = re.split("[= ]", word := pending.pop().lstrip("-"), maxsplit=1)
        if key == word and pending and not pending[-1].startswith("-"):
            value = [pending.pop()]
        yield key, "".join(value)


def _read_gang(draft: Draft, spec: Fields) -> None:
    scheduler = spec.take("schedulerName", str) or None
    if scheduler == "volcano" and draft.provider != "volcano":
        spec.warn(
            "schedulerName",
            f"is left out, as the {draft.provider} gang places the pods; --gang-provider volcano keeps it",
        )
    draft.set_gang(
        queue=spec.take("queue", str) or None,
        schedulerName=None if scheduler == "volcano" else scheduler,
        priorityClassName=spec.take("priorityClassName", str) or None,
    )


def _read_volumes(draft: Draft, spec: Fields) -> None:
    containers = sum(len(role.containers) for role in draft.roles)
    for position, volume in enumerate(spec.items("volumes")):
        if (position + 1) * containers > _MOST_MOUNTS:
            spec.fail("volumes", f"would need more than {_MOST_MOUNTS:,} mounts")
        path, claim, wanted = (
            volume.take("mountPath", str),
            volume.take("volumeClaimName", str),
            volume.take("volumeClaim", dict),
        )
        if not path or not (claim or wanted):
            volume.fail(None, "needs a mountPath, and a volumeClaimName or a volumeClaim")
        if len(path) + len(claim or "") > _LONGEST_PATH:
            volume.fail(None, f"has a mountPath and a name of over {_LONGEST_PATH:,} characters")
        if not claim:
            claim = f"{draft.metadata.get('name') or draft.metadata['generateName'].rstrip('-')}-pvc-{position}"
            draft.add_extra("PersistentVolumeClaim", claim, wanted or {})
            volume.warn("volumeClaim", f"becomes the claim {claim}, which is not deleted with the Framework")
        name = f"job-volume-{position}"
        for role in draft.roles:
            pod = role.template["spec"]
            append(pod, "volumes", {"name": name, "persistentVolumeClaim": {"claimName": claim}})
            for container in role.containers:
                append(container, "volumeMounts", {"name": name, "mountPath": path})
