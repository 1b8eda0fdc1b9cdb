"""A role awaits those that it depends on until they are Ready, and does so again after a restart in place."""

from msgspec import UNSET
from msgspec.structs import replace

from framework_controller.agent.protocol import Phase
from framework_controller.api import names, stages
from framework_controller.api.spec import RoleState
from framework_controller.api.status import FrameworkAttempt, FrameworkStatus, RolePhase, RoleStatus, State, TaskStatus
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.statuses import first_phase, with_each_role
from framework_controller.reconcile.ordering.dependencies import Fate, fates


def advance(inputs: Inputs, status: FrameworkStatus, is_restarting: bool) -> FrameworkStatus:
    attempt, roles = status.attempt_status, fates(inputs, status)

    def moved(role: RoleStatus) -> RoleStatus:
        if not (role.is_member and (own := roles.get(role.name))):
            return role
        if is_restarting:
            return replace(role, phase=first_phase(own.spec))
        return role if role.phase and unready(inputs, attempt, own, roles) else replace(role, phase=UNSET)

    return with_each_role(status, moved) if roles else status


def unready(inputs: Inputs, attempt: FrameworkAttempt, waiter: Fate, roles: dict[str, Fate]) -> list[str]:
    """The tasks for which that role still waits."""
    awaited = stages.awaited(waiter.spec, RoleState.READY)
    return [name for name in awaited if name not in roles] + [
        f"{name}-{task.index}"
        for name in awaited
        if (other := roles.get(name)) and not other.has_succeeded
        for task in other.tasks
        if other.role.phase is RolePhase.AWAITS_READY or not _is_ready(inputs, attempt, task)
    ]


def _is_ready(inputs: Inputs, attempt: FrameworkAttempt, task: TaskStatus) -> bool:
    own = task.attempt_status
    if own.completion_status:
        return own.completion_status.succeeded and not task.deletion_pending
    cached = inputs.children.pods.find(own.pod_name, own.pod_uid)
    if not (task.state is State.RUNNING and cached and (pod := cached.existing) and pod.has_condition("Ready")):
        return False
    if attempt.restart_count and names.IN_PLACE_ANNOTATION in pod.metadata.annotations and cached.agent:
        # Its pod stays Ready between two runs.
        return (cached.agent.report.restart_count, cached.agent.report.phase) == (attempt.restart_count, Phase.RUNNING)
    return True
