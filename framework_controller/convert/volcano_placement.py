"""Volcano's task topology: which tasks would rather share a node, and which would rather not."""

from framework_controller.convert.draft import Draft
from framework_controller.convert.fields import Fields

JOB_LABEL, TASK_LABEL = "volcano.sh/job-name", "volcano.sh/task-spec"

_KINDS = {
    "volcano.sh/task-topology-affinity": "podAffinity",
    "volcano.sh/task-topology-anti-affinity": "podAntiAffinity",
}
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"  # Volcano, too, only scores nodes by it


def keep(draft: Draft, spec: Fields) -> None:
    roles = {role.name: role for role in draft.roles}
    for annotation, kind in _KINDS.items():
        peers: dict[str, set[str]] = {}
        for group in draft.take_annotation(annotation).split(";"):  # as in "ps,worker;chief"
            members = {each.strip() for each in group.split(",")} - {""}
            if unknown := members - roles.keys():
                spec.warn("tasks", f"has no task {min(unknown)[:70]!r}, which the annotation {annotation} names")
                members -= unknown
            for name in members:  # a name that stands alone is about that task's own pods
                peers.setdefault(name, set()).update(members if len(members | unknown) == 1 else members - {name})
        for name, others in peers.items():
            if others:
                selector = {
                    "matchLabels": {JOB_LABEL: "{{FC_FRAMEWORK_NAME}}"},
                    "matchExpressions": [{"key": TASK_LABEL, "operator": "In", "values": sorted(others)}],
                }
                term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": selector}
                wishes = roles[name].part(list, "spec", "affinity", kind, _PREFERRED)
                wishes.append({"weight": 100, "podAffinityTerm": term})
