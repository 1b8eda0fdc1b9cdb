"""The Workload that stands for a Framework: one for all its attempts, so that a retry keeps its quota."""

import contextlib
import hashlib

import msgspec

from framework_controller.api import kueue, names, network, resources
from framework_controller.api.framework import Framework
from framework_controller.api.kueue import Workload
from framework_controller.api.spec import FrameworkSpec, Gang, TaskRole
from framework_controller.pods import manifests
from framework_controller.pods.template import Json, without_nulls
from framework_controller.reconcile.model.blocker import Blocker
from framework_controller.reconcile.model.children import ChildCache, Kind
from framework_controller.reconcile.model.inputs import Inputs

_CHOICE_OF_FLAVOR = ("nodeSelector", "affinity", "tolerations", "runtimeClassName")
_TOPOLOGY_FIELDS: dict[str, tuple[str, type]] = {  # by the end of a pod's annotation
    "required-topology": ("required", str),
    "preferred-topology": ("preferred", str),
    "unconstrained-topology": ("unconstrained", bool),
    "slice-required-topology": ("podSetSliceRequiredTopology", str),
    "slice-size": ("podSetSliceSize", int),
    "slice-required-topology-constraints": ("podsetSliceRequiredTopologyConstraints", list),
    "group-name": ("podSetGroupName", str),
}

_PodSets = dict[str, tuple[int, str]]  # by role: its tasks, and a digest of what Kueue counts of each


def name_of(framework: Framework) -> str:
    return names.label(f"framework-{framework.metadata.name}", f"-{framework.metadata.uid[:8]}")


def everyone(children: ChildCache) -> list[Workload]:
    """Also those of earlier Frameworks of the same name."""
    return [workload for each in children.seen(Kind.WORKLOAD) if (workload := each.existing)]


def own(inputs: Inputs) -> Workload | None:
    name, uid = name_of(inputs.framework), inputs.framework.metadata.uid
    found = (each for each in everyone(inputs.children) if each.metadata.name == name)
    return next((each for each in found if each.metadata.controlled_by(uid)), None)


def covers(workload: Workload, spec: FrameworkSpec) -> bool:
    """Whether its quota is enough for the spec as it is now."""
    asked = _asked(workload)
    return all(
        role in asked and count <= asked[role][0] and digest == asked[role][1]
        for role, (count, digest) in _pod_sets(spec).items()
    )


def is_exact(workload: Workload, spec: FrameworkSpec) -> bool:
    return _asked(workload) == _pod_sets(spec)


def manifest(inputs: Inputs, gang: Gang) -> Json | Blocker:
    framework = inputs.framework
    if isinstance(priority := _priority(inputs, gang), Blocker):
        return priority
    for_provisioning = {k: v for k, v in framework.metadata.annotations.items() if k.startswith(kueue.PROVISIONING)}
    asked = msgspec.json.encode(_pod_sets(framework.spec)).decode()
    metadata = {
        "name": name_of(framework),
        "labels": {names.FRAMEWORK_NAME: framework.metadata.name, kueue.JOB_UID_LABEL: framework.metadata.uid},
        "annotations": for_provisioning | {names.POD_SETS_ANNOTATION: asked},
        "ownerReferences": [manifests.owner_framework(framework.metadata)],
        "finalizers": [kueue.FINALIZER],
    }
    confined = network.confined_roles(framework.spec, None)
    level = {"required": gang.topology.required} if gang.topology else {}
    pod_sets = [_pod_set(e, level if e.name in confined else {}) for e in framework.spec.task_roles if e.task_number]
    spec = {"queueName": gang.queue, "podSets": pod_sets, **priority}
    return {"apiVersion": kueue.API_VERSION, "kind": Kind.WORKLOAD.title, "metadata": metadata, "spec": spec}


def _pod_set(role: TaskRole, of_gang: Json) -> Json:
    template = without_nulls(msgspec.json.decode(msgspec.json.encode(role.task.pod)))
    topology = _topology(_map(_map(template.get("metadata")).get("annotations")))
    if of_gang:  # Kueue takes only one of the three
        topology = {key: each for key, each in topology.items() if key not in ("preferred", "unconstrained")} | of_gang
    request = {"topologyRequest": topology | {"podIndexLabel": names.TASK_INDEX}} if topology else {}
    return {"name": role.name, "count": role.task_number, "template": {"spec": template.get("spec")}, **request}


def _topology(annotations: Json) -> Json:
    """A value of the wrong kind stays text, so that the API server's refusal names its field."""
    request = {}
    for key, (field, kind) in _TOPOLOGY_FIELDS.items():
        if text := annotations.get(f"{kueue.GROUP}/podset-{key}"):
            request[field] = text
            if kind is not str:
                with contextlib.suppress(msgspec.DecodeError):
                    request[field] = msgspec.json.decode(str(text).lower() if kind is bool else str(text), type=kind)
    return request


def _priority(inputs: Inputs, gang: Gang) -> Json | Blocker:
    """Kueue reads only the number, and leaves it to the owner to look that up."""
    if name := inputs.framework.metadata.labels.get(kueue.PRIORITY_CLASS_LABEL):
        group, kind, found = kueue.GROUP, "WorkloadPriorityClass", inputs.classes.workload_priority.get(name)
    else:
        own = (_map(role.task.pod.get("spec")).get("priorityClassName") for role in inputs.framework.spec.task_roles)
        name = gang.priority_class_name or next((str(each) for each in own if each), "")
        group, kind, found = "scheduling.k8s.io", "PriorityClass", inputs.classes.priority_of(name)
    if found:
        return {
            "priority": found.value,
            "priorityClassRef": {"group": group, "kind": kind, "name": found.metadata.name},
        }
    return missing(kind, name) if name else {"priority": 0}


def missing(kind: str, name: str) -> Blocker:
    text = f"the {kind} {name} does not exist, or the controller may not watch that kind"
    return Blocker("ClassNotFound", text, delays_admission=True)


def _pod_sets(spec: FrameworkSpec) -> _PodSets:
    return {role.name: (role.task_number, _digest(role.task.pod)) for role in spec.task_roles if role.task_number}


def _digest(template: Json) -> str:
    choice = [_map(template.get("spec")).get(key) for key in _CHOICE_OF_FLAVOR]
    counted = msgspec.json.encode([resources.counted(resources.of_pod(template)), choice], order="sorted")
    return hashlib.sha256(counted).hexdigest()[:12]


def _asked(workload: Workload) -> _PodSets:
    try:
        return msgspec.json.decode(workload.metadata.annotations.get(names.POD_SETS_ANNOTATION, ""), type=_PodSets)
    except msgspec.DecodeError:
        return {}


def _map(value: object) -> Json:
    return value if isinstance(value, dict) else {}
