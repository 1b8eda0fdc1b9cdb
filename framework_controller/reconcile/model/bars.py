"""The nodes that a job's new pods must keep off."""

from framework_controller.api import names
from framework_controller.api.core import Pod
from framework_controller.api.node_status import NodeFaults
from framework_controller.api.status import FrameworkStatus
from framework_controller.reconcile.model.inputs import Inputs

MOST_NAMED = 100  # each takes a line of every pod


def required(inputs: Inputs, status: FrameworkStatus) -> frozenset[str]:
    """A job that is no gang may go where its author likes, but not back to a sick node that it has left."""
    faults = status.node_faults or NodeFaults()
    left = {each.node_name for each in faults.latest}
    own = faults.barred if inputs.grant.barred is None else inputs.grant.barred
    return own | (inputs.nodes.closed if inputs.framework.spec.gang else inputs.nodes.closed & left)


def of_pod(pod: Pod) -> frozenset[str]:
    return frozenset(filter(None, pod.metadata.annotations.get(names.BARRED_ANNOTATION, "").split(",")))
