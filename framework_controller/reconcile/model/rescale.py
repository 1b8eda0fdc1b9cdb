"""Add the roles and tasks that the spec has gained, and mark those it has lost. A task's position is its index."""

from collections.abc import Iterator

from msgspec.structs import replace

from framework_controller.api import codes
from framework_controller.api.spec import TaskRole
from framework_controller.api.status import FrameworkStatus, RolePhase, RoleStatus, TaskOutcome, TaskStatus
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.statuses import first_phase, fresh_uids, new_task, with_attempt, with_outcome

_SCALED_AWAY = codes.SCALED_AWAY.outcome(TaskOutcome, "The task was scaled away")


def follow_spec(inputs: Inputs, status: FrameworkStatus, purpose: str = "added tasks") -> FrameworkStatus:
    """`purpose` must differ between the calls of one reconcile, or they would draw the same UIDs."""
    specs, present = wanted_roles(inputs), {role.name for role in inputs.framework.spec.task_roles}
    roles, uids = status.attempt_status.roles, fresh_uids(inputs, purpose)
    known = {role.name for role in roles}
    added = (
        RoleStatus(name=name, instance_uid=next(uids), phase=first_phase(spec) if name in present else RolePhase.LATER)
        for name, spec in specs.items()
        if name not in known
    )
    rescaled = (
        role if role.phase is RolePhase.OVER else _rescaled(inputs, role, specs.get(role.name), uids)
        for role in (*roles, *added)
    )
    return with_attempt(status, task_role_statuses=tuple(rescaled))


def wanted_roles(inputs: Inputs) -> dict[str, TaskRole]:
    """Those of every stage, and the elastic ones at their current sizes."""
    return {role.name: role for role in (*inputs.framework.whole_spec.task_roles, *inputs.framework.spec.task_roles)}


def wanted_size(inputs: Inputs, role: RoleStatus) -> int:
    spec = wanted_roles(inputs).get(role.name)
    return spec.task_number if spec and role.phase is not RolePhase.OVER else 0


def counted_tasks(inputs: Inputs, role: RoleStatus) -> list[TaskStatus]:
    """One that was scaled away counts if the role has grown again, since it stands for the successor that is owed."""
    return [task for task in role.task_statuses if not task.deletion_pending or task.index < wanted_size(inputs, role)]


def _rescaled(inputs: Inputs, role: RoleStatus, spec: TaskRole | None, uids: Iterator[str]) -> RoleStatus:
    wanted, tasks = spec.task_number if spec else 0, role.task_statuses
    surplus = (
        with_outcome(replace(task, deletion_pending=True), _SCALED_AWAY, inputs.stamp) for task in tasks[wanted:]
    )
    added = (new_task(inputs, role.name, index, next(uids)) for index in range(len(tasks), wanted))
    timeout = (spec.task if spec else role).pod_graceful_deletion_timeout_sec
    rescaled = tasks if len(tasks) == wanted else (*tasks[:wanted], *surplus, *added)
    return replace(role, task_statuses=rescaled, pod_graceful_deletion_timeout_sec=timeout)
