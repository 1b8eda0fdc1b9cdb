"""Which of a job's failures are its nodes', and when a task leaves a node that is sick.

It gives such a task an outcome from -104 to -107. The usual retry or restart in place then does the move.

signals.py  what the cluster says of a node, and when that moves a task
claims.py   what the job says: a hardware error, or a check that has failed
faults.py   `status.nodeFaults`, and the nodes that it bars
waiting.py  what it says meanwhile

The lease by which a lost node is left is in `agents/leases.py`, since the agents' other reports wait for it.
"""

from framework_controller.api.status import CHILDLESS_STATES, FrameworkStatus
from framework_controller.reconcile.agents import leases
from framework_controller.reconcile.bad_nodes import claims, faults, signals
from framework_controller.reconcile.model.inputs import Inputs


def observe(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    """After the tasks have got their own outcomes, and before those are stored."""
    if not _is_concerned(inputs, status):
        return status
    status = faults.with_lost_nodes(inputs, faults.brought_up_to_date(inputs, status))
    if status.attempt_status.completion_status:
        return claims.with_late_error(inputs, status)
    status = signals.observe(inputs, faults.with_rebooted_nodes(inputs, status))
    return faults.with_outdated_pods_ended(inputs, claims.observe(inputs, status))


def _is_concerned(inputs: Inputs, status: FrameworkStatus) -> bool:
    """One quick look at the tasks, since thousands are unsteady while a large job is launched."""
    if status.node_faults or (status.gang and inputs.nodes):
        return True
    return any(task.attempt_status.pod_node_name for task in inputs.steady.all_unsteady(status.attempt_status))


def next_moment(inputs: Inputs, status: FrameworkStatus) -> float | None:
    if status.state in CHILDLESS_STATES:
        return None
    moments = *leases.moments(inputs, status), *signals.moments(inputs, status), *faults.moments(status)
    return min((each for each in moments if each > inputs.now), default=None)
