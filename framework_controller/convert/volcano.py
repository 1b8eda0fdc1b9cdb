"""Volcano's Job."""

import re

from framework_controller.convert import volcano_policies
from framework_controller.convert.draft import Draft, given
from framework_controller.convert.fields import Fields

VERSIONS = ("v1alpha1",)

_POD_LABELS = {"volcano.sh/job-name": "{{FC_FRAMEWORK_NAME}}", "volcano.sh/task-spec": "{{FC_TASKROLE_NAME}}"}
_PRESETS = {"env": "volcano", "svc": "volcano", "tensorflow": "tensorflow", "pytorch": "pytorch"}
_ARGUMENT = re.compile(r"-{0,2}([a-z-]+)(?:[= ](.*))?")


def read(draft: Draft, spec: Fields, version: str) -> None:
    for position, task in enumerate(spec.items("tasks")):
        role = draft.add_role(task.take("name", str) or f"default{position}", task)
        role.add_labels({key: value for key, value in _POD_LABELS.items() if key in draft.neighbours})
        if task.content.get("dependsOn"):
            task.fail("dependsOn", "cannot work: all roles start together; wait in an init container instead")
    if not draft.size:
        spec.fail("tasks", "has no replicas")
    _read_plugins(draft, spec.section("plugins"))
    _read_gang(draft, spec)
    _read_volumes(draft, spec)
    draft.spec |= {"keepPods": "All"} | given(completedRetainSec=spec.number("ttlSecondsAfterFinished", 0))
    volcano_policies.read(draft, spec)


def _read_plugins(draft: Draft, plugins: Fields) -> None:
    presets, port, guarded = set(), None, False
    for name in plugins.content:
        if name in ("ssh", "mpi"):
            plugins.fail(name, "cannot work: no SSH keys are made; mount a Secret with your own, and drop the plugin")
        if name not in _PRESETS:
            plugins.fail(name, f"cannot work: of Volcano's plugins, only {', '.join(_PRESETS)} have an equivalent")
        presets |= {_PRESETS[name], "volcano"}
        guarded |= name != "env"
        for argument in map(str, plugins.take(name, list, [])):
            key, value = match.groups() if (match := _ARGUMENT.fullmatch(argument)) else ("", None)
            if key == "port" and value and re.fullmatch("[1-9][0-9]{0,4}", value) and int(value) < 65536:
                port = int(value)
            elif key in ("ps", "worker", "chief", "evaluator", "master") and value != key:
                plugins.fail(name, f"cannot work with {argument}: presets know roles by name, so name that task {key}")
            elif key not in (value, "publish-not-ready-addresses", "disable-network-policy"):
                plugins.warn(name, f"has the argument {argument}, which is left out")
    if guarded and "disable-network-policy" not in str(plugins.content):
        plugins.warn(None, "no longer add a NetworkPolicy; write one if other pods must be kept out")
    if presets:
        draft.spec["discovery"] = {"presets": sorted(presets)} | given(port=port)


def _read_gang(draft: Draft, spec: Fields) -> None:
    scheduler = spec.take("schedulerName", str) or None
    if scheduler == "volcano" and draft.provider != "volcano":
        spec.warn(
            "schedulerName",
            f"is left out, as the {draft.provider} gang places the pods; --gang-provider volcano keeps it",
        )
    if (priority := spec.take("priorityClassName", str)) and draft.provider == "builtin":
        spec.warn("priorityClassName", "reaches the pods; for the order in the queue, set spec.gang.priority")
    draft.set_gang(
        queue=spec.take("queue", str) or None,
        schedulerName=None if scheduler == "volcano" else scheduler,
        priorityClassName=priority or None,
    )


def _read_volumes(draft: Draft, spec: Fields) -> None:
    for position, volume in enumerate(spec.items("volumes")):
        path, claim, wanted = (
            volume.take("mountPath", str),
            volume.take("volumeClaimName", str),
            volume.take("volumeClaim", dict),
        )
        if not path or not (claim or wanted):
            volume.fail(None, "needs a mountPath, and a volumeClaimName or a volumeClaim")
        if not claim:
            claim = f"{draft.metadata.get('name') or draft.metadata['generateName'].rstrip('-')}-pvc-{position}"
            draft.add_extra("PersistentVolumeClaim", claim, wanted or {})
            volume.warn("volumeClaim", f"becomes the claim {claim}, which is not deleted with the Framework")
        name = f"job-volume-{position}"
        for role in draft.roles:
            pod = role.template["spec"]
            pod["volumes"] = [
                *(pod.get("volumes") or ()),
                {"name": name, "persistentVolumeClaim": {"claimName": claim}},
            ]
            for container in role.containers:
                container["volumeMounts"] = [*(container.get("volumeMounts") or ()), {"name": name, "mountPath": path}]
