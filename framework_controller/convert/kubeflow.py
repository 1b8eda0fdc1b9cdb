"""What TFJob and PyTorchJob share."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from framework_controller.api import names
from framework_controller.convert.draft import Draft, Role, given
from framework_controller.convert.fields import Fields

VERSIONS = ("v1alpha1", "v1alpha2", "v1beta1", "v1beta2", "v1")

_POD_LABELS = {
    "training.kubeflow.org/job-name": "{{FC_FRAMEWORK_NAME}}",
    "training.kubeflow.org/replica-type": "{{FC_TASKROLE_NAME}}",
    "training.kubeflow.org/replica-index": "{{FC_TASK_INDEX}}",
}


@dataclass(frozen=True)
class Dialect:
    replica_map: str
    type_key: str  # in v1alpha1's list
    replica_types: tuple[str, ...]
    container: str
    port_name: str
    restart_policy: str


def read_roles(draft: Draft, spec: Fields, version: str, dialect: Dialect) -> None:
    for kind, replica in _replicas(spec, version, dialect):
        role = draft.add_role(kind.lower(), replica)
        present = [str(container.get("name")) for container in role.containers]
        if dialect.container not in present:
            replica.fail(
                ("template", "spec", "containers"),
                f"has no container named {dialect.container}, only {', '.join(present)}; "
                f"write `name: {dialect.container}` on the one that trains",
            )
        role.add_labels({key: value for key, value in _POD_LABELS.items() if key in draft.neighbours})
    if not draft.size:
        spec.fail("replicaSpecs" if version == "v1alpha1" else dialect.replica_map, "has no replicas")
    _keep_peer_names(draft, spec)


def port(draft: Draft, dialect: Dialect) -> int | None:
    """The one that the manifest names, if it does."""
    chosen = None
    for role in draft.roles:
        ports = [each for container in role.containers for each in container.get("ports") or ()]
        own = next((each.get("containerPort") for each in ports if each.get("name") == dialect.port_name), None)
        if own is not None and (type(own) is not int or not 0 < own < 65536):
            role.source.fail("template", f"has the {dialect.port_name} {own!r}, which is no port number")
        if own and chosen and own != chosen:
            role.source.warn("template", f"has the {dialect.port_name} {own}, but all roles share one port, {chosen}")
        chosen = chosen or own
    return chosen


def read_run_policy(draft: Draft, spec: Fields, dialect: Dialect) -> None:
    section = spec.section("runPolicy")

    def holder(key: str) -> Fields:
        """Older files have these directly under spec."""
        return spec if key in spec and key not in section else section

    cleaning = holder("cleanPodPolicy").choice("cleanPodPolicy", ("None", "Running", "All"))
    if cleaning == "None" and draft.size > 1:
        holder("cleanPodPolicy").warn("cleanPodPolicy", "None keeps finished pods only; running ones are stopped")
    draft.spec |= given(
        suspend=holder("suspend").take("suspend", bool) or None,
        activeDeadlineSec=holder("activeDeadlineSeconds").number("activeDeadlineSeconds", 1),
        completedRetainSec=holder("ttlSecondsAfterFinished").number("ttlSecondsAfterFinished", 0),
        keepPods=None if cleaning == "All" else "All",
    )
    limit = holder("backoffLimit").number("backoffLimit", 0)
    restarting = sum(role.size for role in draft.roles if _set_restarts(role, limit, dialect) != "Never")
    if limit is not None and restarting > 1:
        holder("backoffLimit").warn("backoffLimit", "now bounds each task's restarts, not their sum")
    if "schedulingPolicy" in holder("schedulingPolicy"):
        _read_scheduling(draft, holder("schedulingPolicy").section("schedulingPolicy"))


def _replicas(spec: Fields, version: str, dialect: Dialect) -> Iterator[tuple[str, Fields]]:
    if version == "v1alpha1":
        if dialect.replica_map in spec:
            spec.fail(dialect.replica_map, "is not in v1alpha1; write `apiVersion: kubeflow.org/v1`")
        for replica in spec.items("replicaSpecs"):
            yield replica.choice(dialect.type_key, dialect.replica_types) or "Master", replica
        return
    if "replicaSpecs" in spec or isinstance(spec.content.get(dialect.replica_map), list):
        spec.fail(
            "replicaSpecs" if "replicaSpecs" in spec else dialect.replica_map,
            f"is v1alpha1's list, but the file says {version}; write `apiVersion: kubeflow.org/v1alpha1` with "
            f"replicaSpecs, or a map, as in `{dialect.replica_map}: {{Worker: {{replicas: 2, template: ...}}}}`",
        )
    by_type = spec.section(dialect.replica_map)
    for key in by_type.content:
        if key.lower() not in map(str.lower, dialect.replica_types):
            by_type.fail(key, f"is no replica type; write one of {', '.join(dialect.replica_types)}")
        yield key, by_type.section(key)


def _set_restarts(role: Role, limit: int | None, dialect: Dialect) -> str:
    source, pod = role.source, role.template["spec"]
    own = pod.get("restartPolicy")
    policy = (
        source.choice("restartPolicy", ("Never", "OnFailure", "Always", "ExitCode")) or own or dialect.restart_policy
    )
    if policy not in ("Never", "OnFailure", "Always", "ExitCode"):
        source.fail(("template", "spec", "restartPolicy"), f"is {own!r}; write Never, OnFailure or Always")
    if own and own != policy:
        source.warn(("template", "spec", "restartPolicy"), f"is overridden by the replica's, {policy}")
    pod["restartPolicy"] = "Never" if policy == "ExitCode" else policy
    if len(role.containers) > 1 and policy != "Always":
        role.options["mainContainer"] = dialect.container
    if policy == "ExitCode" and limit is not None:
        role.options["retryPolicy"] = {"maxRetryCount": limit}
        source.warn(
            "restartPolicy", f"ExitCode now retries every exit code, not only those from 128, up to {limit} times"
        )
    elif policy == "ExitCode":
        role.options["retryPolicy"] = {"fancyRetryPolicy": True}
        source.warn(
            "restartPolicy", "ExitCode now retries Transient failures, such as 130, 137 and 143, but not 138 or 139"
        )
    elif policy != "Never":
        # The kubelet restarts containers; this replaces a pod that is evicted or deleted.
        role.options |= {"retryPolicy": {"fancyRetryPolicy": True}} | given(maxContainerRestarts=limit)
    return str(policy)


def _read_scheduling(draft: Draft, policy: Fields) -> None:
    if policy.number("minAvailable", 0) not in (None, draft.size):
        policy.warn("minAvailable", f"cannot be kept: the gang is all {draft.size} pods")
    draft.set_gang(
        queue=policy.take("queue", str) or None,
        priorityClassName=policy.take("priorityClass", str) or None,
        placementTimeoutSec=policy.number("scheduleTimeoutSeconds", 0) or None,
    )


def _keep_peer_names(draft: Draft, spec: Fields) -> None:
    """Kubeflow gave each pod a Service. Within the job a bare pod name resolves anyway; a longer form needs one."""
    name = draft.metadata.get("name")
    if not (name and name[0].isalpha()):
        return
    for role in draft.roles:
        # A number, or anything that a script may turn into one.
        written = re.findall(rf"\b{name}-{role.name}-([0-9]+|[$%{{][^.\s]{{0,40}})\.[a-z$%{{]", draft.neighbours)
        for index in range(role.size):
            pod = names.pod_name(name, role.name, index)
            if len(pod) <= 63 and any(each == str(index) or not each.isdigit() for each in written):
                labels = {names.FRAMEWORK_NAME: name, names.TASKROLE_NAME: role.name, names.TASK_INDEX: str(index)}
                draft.add_extra(
                    "Service", pod, {"clusterIP": "None", "selector": labels, "publishNotReadyAddresses": True}
                )
    if draft.extras:
        spec.warn(None, "names its peers with a domain, so Services were added; delete them with the Framework")
