"""A task's pod, with all that its Framework's options add."""

from framework_controller.api import names
from framework_controller.api.spec import TaskSpec
from framework_controller.api.status import FrameworkStatus, RoleStatus, TaskStatus
from framework_controller.reconcile import evidence, manifests
from framework_controller.reconcile.discovery import barrier, dns, presets
from framework_controller.reconcile.gang import providers
from framework_controller.reconcile.template import BadTemplate, Json, objects, part
from framework_controller.reconcile.turn import Turn


def build(turn: Turn, status: FrameworkStatus, role: RoleStatus, task: TaskStatus, task_spec: TaskSpec) -> Json:
    framework, attempt = turn.framework, status.attempt_status
    pod = manifests.draft_pod(framework.metadata, attempt, role, task, task_spec.pod)
    if task_spec.main_container:
        _mark_main_container(pod, task_spec.main_container)
    avoided = evidence.failed_nodes(status) if framework.spec.retry_policy.avoid_failed_nodes else []
    if task_spec.retry_policy.avoid_failed_nodes:
        avoided += task.failed_nodes or ()
    if avoided:
        _avoid(pod["spec"], sorted(set(avoided)))
    if discovery := framework.spec.discovery:
        if discovery.has_names:
            dns.name_pod(turn, pod["spec"], role.name, task.index)
        presets.apply(turn, pod["spec"], attempt, role.name, task.index)
        if discovery.barrier:
            barrier.add(turn, pod["spec"], attempt)
    providers.enlist(framework, attempt, pod, role.name)
    return manifests.finish_pod(pod)


def _mark_main_container(pod: Json, name: str) -> None:
    present = [str(container.get("name")) for container in objects(pod["spec"], "containers", "spec.")]
    if name not in present:
        raise BadTemplate(f"task.mainContainer is {name!r}, but the pod's containers are {', '.join(present)}")
    pod["metadata"]["annotations"][names.MAIN_CONTAINER_ANNOTATION] = name


def _avoid(spec: Json, nodes: list[str]) -> None:
    affinity = part(part(spec, "affinity", dict, "spec."), "nodeAffinity", dict, "spec.affinity.")
    terms = part(affinity, "preferredDuringSchedulingIgnoredDuringExecution", list, "spec.affinity.nodeAffinity.")
    others = [{"key": "metadata.name", "operator": "NotIn", "values": [node]} for node in nodes]  # it takes one value
    terms.append({"weight": 100, "preference": {"matchFields": others}})
