"""What the job's users could not find out themselves: how many GPUs its claims are for, and how spread out it is."""

from msgspec import UNSET
from msgspec.structs import replace

from framework_controller.api import network
from framework_controller.api.addresses import is_full
from framework_controller.api.status import FrameworkStatus
from framework_controller.devices import demands
from framework_controller.reconcile.model.inputs import Inputs


def with_further_gpus(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    """A claim's template may be deleted while the pods that were made from it run."""
    namespace, known, found = inputs.framework.metadata.namespace, status.further_gpus or {}, {}
    for role in inputs.framework.whole_spec.task_roles:
        gpus = demands.further_gpus(inputs.inventory, namespace, role.task.pod)
        if gpus := known.get(role.name) if gpus is None else gpus:
            found[role.name] = gpus
    return status if found == known else replace(status, further_gpus=found or UNSET)


def with_spread(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    """It takes a look at every task, so it is renewed only while some have no address."""
    if not inputs.nodes.has_places or is_full(status.addressed_tasks):
        return status
    roles, attempt = inputs.framework.spec.task_roles, status.attempt_status
    close = {role.name for role in roles if role.gpus} or {role.name for role in roles}
    nodes = set()
    for task in (task for role in attempt.present_roles if role.name in close for task in role.task_statuses[::-1]):
        if not task.attempt_status.pod_node_name:
            return status
        nodes.add(task.attempt_status.pod_node_name)
    spread = network.spread(inputs.nodes[name].place for name in nodes if name in inputs.nodes)
    return replace(status, spread=spread) if spread else status
