"""Keep Kueue's pod webhook from queueing the pods of a Workload that it has admitted.

It spares a pod only if it knows the pod's owners, and ours is a ConfigMap. But it makes no Workload for a pod that
names a parent which suspends it. It only adds scheduling gates, and leaves it to that parent to lift them.
"""

from collections.abc import Iterator

from framework_controller.api import kueue, names
from framework_controller.api.status import FrameworkStatus
from framework_controller.reconcile.admission.kueue import workload as workloads
from framework_controller.reconcile.model import facts
from framework_controller.reconcile.model.actions import Patch
from framework_controller.reconcile.model.children import Kind
from framework_controller.reconcile.model.inputs import Inputs

PARENT = {f"{kueue.GROUP}/pod-suspending-parent": f"{names.GROUP}/framework"}
TOPOLOGY_GATE = f"{kueue.GROUP}/topology"
_ADMISSION_GATE = f"{kueue.GROUP}/admission"


def ungating(inputs: Inputs, status: FrameworkStatus) -> Iterator[Patch]:
    workload = workloads.own(inputs)
    if not (workload and workload.status.admission) or status.attempt_status.completion_status:
        return
    placed_by_kueue = {each.name for each in workload.status.admission.pod_set_assignments if each.topology_assignment}
    for role in status.attempt_status.roles:
        ours = (_ADMISSION_GATE,) if role.name in placed_by_kueue else (_ADMISSION_GATE, TOPOLOGY_GATE)
        for pod in filter(None, inputs.of_each(role, facts.gated_pod)):
            if gates := [
                {"name": each.name, "$patch": "delete"} for each in pod.spec.scheduling_gates if each.name in ours
            ]:
                yield Patch(
                    Kind.POD, pod.metadata.name, pod.metadata.uid, "ungate", {"spec": {"schedulingGates": gates}}
                )
