"""The parts of a Framework that every source kind fills in the same way."""

import graphlib
import re
from dataclasses import dataclass, field
from typing import Any

from framework_controller.api import kueue, names, stages
from framework_controller.api.spec import MAX_DEPENDENCIES, MAX_TASKS, Dependency, RoleState, TaskRole, TaskSpec
from framework_controller.convert import templates
from framework_controller.convert.fields import Fields
from framework_controller.convert.neighbours import Neighbours
from framework_controller.convert.role import Role
from framework_controller.convert.runtimes import Runtimes
from framework_controller.documents.manifest import SERVER_OWNED, Json

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_MOST_ROLES = 1000
# The labels and annotations by which a job speaks to its operator or its scheduler.
_OPERATORS_KEYS = re.compile(r"([a-z.-]*\.)?(volcano\.sh|jobset\.sigs\.k8s\.io)/.*|sla-waiting-time")
_UNREAD_KUEUE_LABELS = {
    f"{kueue.GROUP}/max-exec-time-seconds": "set spec.activeDeadlineSec",
    f"{kueue.GROUP}/prebuilt-workload-name": "it makes its own Workload",
}


@dataclass
class Draft:
    metadata: Json
    provider: str
    neighbours: Neighbours
    runtimes: Runtimes
    spec: Json = field(default_factory=dict)
    roles: list[Role] = field(default_factory=list)
    extras: list[Json] = field(default_factory=list)
    sources: list[Fields] = field(default_factory=list)  # other objects that the job draws on
    read_annotations: set[str] = field(default_factory=set)

    @property
    def size(self) -> int:
        return sum(role.size for role in self.roles)

    @property
    def name(self) -> str:
        """For use in a template, where a generated name is filled in later."""
        return str(self.metadata.get("name") or "{{FC_FRAMEWORK_NAME}}")

    def role(self, *candidates: str) -> Role | None:
        """The first of these that has tasks."""
        return next((role for name in candidates for role in self.roles if role.name == name and role.size), None)

    def add_replicas(self, name: str, replica: Fields, default_size: int) -> Role:
        """From a part that has `replicas` and `template`."""
        size = replica.number("replicas", 0, MAX_TASKS)
        role = Role(name, default_size if size is None else size, templates.read(replica), replica)
        self.add_role(role, replica)
        return role

    def add_role(self, role: Role, entry: Fields) -> None:
        if len(self.roles) == _MOST_ROLES:
            entry.fail(None, f"is one too many: at most {_MOST_ROLES} roles are converted")
        if not re.fullmatch(names.NAME_PATTERN, role.name):
            entry.fail("name", f"is {role.name[:70]!r}; a role's name has lower-case letters, digits and inner hyphens")
        if any(each.name == role.name for each in self.roles):
            entry.fail(None, f"is a second role named {role.name}; give each its own name")
        self.roles.append(role)
        self.check_size(entry, "replicas")

    def check_size(self, source: Fields, key: str) -> None:
        if self.size > MAX_TASKS:
            source.fail(key, f"makes {self.size} pods in all, and the limit is {MAX_TASKS}")

    def add_dependencies(self, role: Role, others: list[Role], state: str, source: Fields) -> None:
        """A role without tasks is no obstacle in the other systems."""
        role.waits_for |= {each.name: state for each in others if each.size}
        if len(role.waits_for) > MAX_DEPENDENCIES:
            source.fail(None, f"makes {role.name} wait for over {MAX_DEPENDENCIES} roles, which is the limit")

    def succeeded_before(self, roles: list[Role]) -> set[str]:
        """The roles that must have succeeded for these to start."""
        needs = self.needed_successes()
        return set().union(*(needs[role.name] for role in roles))

    def needed_successes(self) -> dict[str, set[str]]:
        """The same, for each role."""
        waits_for, found = {role.name: role.waits_for for role in self.roles}, dict[str, set[str]]()
        for name in graphlib.TopologicalSorter(waits_for).static_order():
            own = {other for other, state in waits_for[name].items() if state == "Succeeded"}
            found[name] = own.union(*(found[other] for other in waits_for[name]))
        return found

    def refuse_cycles(self, source: Fields, key: str) -> None:
        if problem := stages.cycle(self._order()):
            source.fail(key, f"has a dependsOn that {problem[1]}")

    def stages(self) -> dict[str, int]:
        return stages.numbers(self._order())

    def _order(self) -> list[TaskRole]:
        return [
            TaskRole(
                name=role.name,
                depends_on=tuple(Dependency(role=k, state=RoleState(v)) for k, v in role.waits_for.items()),
                task=TaskSpec(pod={}),
            )
            for role in self.roles
        ]

    def take_annotation(self, key: str) -> str:
        self.read_annotations.add(key)
        return str(self.metadata.get("annotations", {}).get(key, ""))

    def warn_of_unread_metadata(self, job: Fields) -> None:
        for kind in ("labels", "annotations"):
            for key in self.metadata.get(kind, {}):
                if _OPERATORS_KEYS.fullmatch(key) and key not in self.read_annotations:
                    job.warn(("metadata", kind), f"have {key[:100]}, which has no effect on a Framework")

    def set_gang(self, **fields: object) -> None:
        provider = {} if self.provider == "builtin" else {"provider": self.provider}
        self.spec["gang"] = provider | given(**fields, topology=self.spec.get("gang", {}).get("topology"))

    @property
    def kueue_queue(self) -> str:
        return str(self.metadata.get("labels", {}).get(kueue.QUEUE_LABEL, ""))

    def hand_to_kueue(self, job: Fields) -> None:
        """For a job with Kueue's label. It comes last, since that outranks what the job says of its gang."""
        gang = self.spec.get("gang", {})
        if gang.get("queue") not in (None, self.kueue_queue):
            job.warn(("metadata", "labels"), f"name a Kueue queue, which takes the place of the queue {gang['queue']}")
        self.spec["gang"] = gang | {"provider": "kueue", "queue": self.kueue_queue}
        for label, advice in _UNREAD_KUEUE_LABELS.items():
            if label in self.metadata["labels"]:
                job.warn(("metadata", "labels"), f"have {label}, which has no effect on a Framework; {advice}")
        if self.spec.pop("suspend", None):
            job.warn("spec", "is suspended only until Kueue admits it, so the Framework is not")

    def add_extra(self, kind: str, name: str, spec: Json) -> None:
        metadata = given(name=name, namespace=self.metadata.get("namespace"))
        self.extras.append({"apiVersion": "v1", "kind": kind, "metadata": metadata, "spec": spec})

    def framework(self) -> Json:
        roles = [
            {"name": role.name, "taskNumber": role.size}
            | given(
                minTaskNumber=role.least_size,
                dependsOn=[{"role": name, "state": state} for name, state in role.waits_for.items()] or None,
                frameworkAttemptCompletionPolicy=role.completion or None,
            )
            | {"task": role.options | {"pod": role.template}}
            for role in self.roles
        ]
        spec = self.spec | {"taskRoles": roles}
        return {"apiVersion": names.API_VERSION, "kind": names.KIND, "metadata": self.metadata, "spec": spec}


def given(**fields: Any) -> Json:
    return {key: value for key, value in fields.items() if value is not None}


def metadata_of(job: Fields) -> Json:
    source = job.section("metadata")
    name, prefix = source.take("name", str), source.take("generateName", str)
    if not re.fullmatch(names.NAME_PATTERN, name or f"{(prefix or '')[:58]}x"):
        source.fail(
            "name" if name else "generateName", "must be at most 63 lower-case letters, digits and inner hyphens"
        )
    metadata = given(name=name or None, generateName=prefix, namespace=source.take("namespace", str))
    for key in ("labels", "annotations"):
        if pairs := {k: v for k, v in source.take(key, dict, {}).items() if k != _LAST_APPLIED}:
            metadata |= templates.with_text({key: pairs}, source, ())
    for key in SERVER_OWNED:
        source.skip(key)
    return metadata
