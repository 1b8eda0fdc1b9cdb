"""What Kueue has answered, and what its admission adds to each pod."""

from framework_controller import times
from framework_controller.api import codes, kueue
from framework_controller.api.kueue import PodSetAssignment, Workload
from framework_controller.api.status import FrameworkStatus
from framework_controller.pods.template import Json, objects, part
from framework_controller.reconcile.admission.kueue import idleness, pod_webhook
from framework_controller.reconcile.admission.kueue import workload as workloads
from framework_controller.reconcile.model.blocker import Blocker, one_line
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.verdict import Answer, ends_with


def allows_pods(inputs: Inputs) -> bool:
    workload = workloads.own(inputs)
    if workload is None or _withdrawal(workload) or not workloads.covers(workload, inputs.framework.spec):
        return False
    return not _unknown_flavor(inputs, workload)


def evicted(inputs: Inputs, status: FrameworkStatus) -> Answer:
    """A Workload that is missing is made again, and is then not admitted."""
    if inputs.framework.metadata.deleting:
        return None
    if (workload := workloads.own(inputs)) is None or idleness.is_idle(status):
        return None
    if cause := _withdrawal(workload):
        return ends_with(codes.PREEMPTED, cause)
    if not workloads.covers(workload, inputs.framework.spec):
        return ends_with(codes.YIELDED, "The Framework now asks for other resources than Kueue has admitted")
    return None


def change_pod(inputs: Inputs, role: str, pod: Json) -> None:
    workload = workloads.own(inputs)
    assert workload, "no pod is made until it is admitted"
    metadata, spec = pod["metadata"], pod["spec"]
    metadata["labels"][f"{kueue.GROUP}/podset"] = role
    metadata["annotations"][f"{kueue.GROUP}/workload"] = workload.metadata.name
    metadata["annotations"] |= pod_webhook.PARENT
    for assignment in (each for each in _assignments(workload) if each.name == role):
        for name in sorted(set(assignment.flavors.values())):
            flavor = inputs.classes.flavors[name].spec
            _restrict(spec, flavor.node_labels, flavor.tolerations)
        if assignment.topology_assignment:  # Kueue gives each pod its node, and then lifts the gate
            objects(spec, "schedulingGates", "spec.").append({"name": pod_webhook.TOPOLOGY_GATE})
            levels = [f"{kueue.GROUP}/podset-{level}-topology" for level in ("required", "preferred", "unconstrained")]
            if metadata["annotations"].keys().isdisjoint(levels):
                metadata["annotations"][levels[-1]] = "true"
    for update in (each for check in workload.status.admission_checks for each in check.pod_set_updates):
        if update.name == role:
            metadata["labels"] |= update.labels
            metadata["annotations"] |= update.annotations
            _restrict(spec, update.node_selector, update.tolerations)


def blocker(inputs: Inputs, queue: str) -> Blocker:
    """For a gang that waits."""
    workload, waiting = workloads.own(inputs), f"waiting for Kueue in queue {queue}"
    if workload is None:
        return Blocker("Queued", waiting, stalls=False)
    if name := _unknown_flavor(inputs, workload):
        return workloads.missing("ResourceFlavor", name)
    quota = workload.condition("QuotaReserved")
    if workload.has("QuotaReserved"):
        open_checks = (each for each in workload.status.admission_checks if each.state != "Ready")
        why = "; ".join(f"the check {each.name} is {each.state}: {each.message}" for each in open_checks)
    else:
        why = quota.get("message", "")
    overdue = (workload.metadata.creation_timestamp or inputs.stamp).timestamp() + times.KUEUE_SILENT_SEC
    if not quota and inputs.now < overdue:
        return Blocker("Queued", waiting, stalls=False, shown_until=overdue)
    why = why if quota else "it has not looked at the Workload yet"
    stalls = quota.get("reason") in ("Inadmissible", "Misconfigured", "ExceedsMaxQuota")
    return Blocker("Queued", one_line(f"{waiting}: {why}").removesuffix(":"), stalls=stalls)


def _withdrawal(workload: Workload) -> str:
    if workload.has("Evicted"):
        eviction = workload.condition("Evicted")
        return one_line(f"Kueue evicted it ({eviction.get('reason')}): {eviction.get('message', '')}").removesuffix(":")
    if workload.metadata.deleting or workload.has("Finished") or not workload.has("Admitted"):
        return f"Its Workload {workload.metadata.name} was deleted, or is no longer admitted"
    return ""


def _assignments(workload: Workload) -> tuple[PodSetAssignment, ...]:
    return workload.status.admission.pod_set_assignments if workload.status.admission else ()


def _unknown_flavor(inputs: Inputs, workload: Workload) -> str:
    names = (name for each in _assignments(workload) for name in each.flavors.values())
    return next((name for name in names if name not in inputs.classes.flavors), "")


def _restrict(spec: Json, labels: dict[str, str], tolerations: tuple[Json, ...]) -> None:
    part(spec, "nodeSelector", dict, "spec.").update(labels)
    own = objects(spec, "tolerations", "spec.")
    own += [each for each in tolerations if each not in own]
