"""Who admits a gang. This is the only place that asks."""

from framework_controller.api.spec import GangProvider
from framework_controller.reconcile.admission.interface import Admission
from framework_controller.reconcile.admission.kueue.provider import Kueue
from framework_controller.reconcile.admission.pod_groups import PodGroups
from framework_controller.reconcile.admission.with_nodes import QueueWithNodes
from framework_controller.reconcile.admission.without_nodes import QueueWithoutNodes
from framework_controller.reconcile.model.inputs import Inputs


def of(inputs: Inputs) -> Admission | None:
    """None for a job that is no gang."""
    if (spec := inputs.framework.spec.gang) is None:
        return None
    match spec.provider:
        case GangProvider.BUILTIN:
            allocation = inputs.grant.allocation
            return QueueWithNodes(inputs, spec, allocation) if allocation else QueueWithoutNodes(inputs, spec)
        case GangProvider.KUEUE:
            return Kueue(inputs, spec)
        case GangProvider.VOLCANO | GangProvider.COSCHEDULING:
            return PodGroups(inputs, spec)


def is_builtin(inputs: Inputs) -> bool:
    return inputs.framework.spec.has_builtin_gang
