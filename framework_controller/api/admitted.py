"""What the built-in queue has let in. An edit that asks for more waits for room that no other gang has a claim to."""

from msgspec.structs import replace

from framework_controller.api.spec import TaskRole
from framework_controller.api.status import FrameworkStatus, GangPhase, GangStatus, RoleStatus, State


def size(gang: GangStatus, role: TaskRole) -> int:
    """How many of the role's tasks the queue has given room to, at the GPUs that they ask for now."""
    if not isinstance(gang.admitted_tasks, dict):
        return role.task_number
    tasks, gpus = gang.admitted_tasks.get(role.name, 0), role.gpus
    return min(tasks, _gpus(gang, role) // gpus if gpus else tasks, role.task_number)


def waiting_indexes(status: FrameworkStatus | None, role: TaskRole) -> list[int]:
    """Of the tasks beyond that which have no pod. The status may not list them all yet."""
    if not (status and status.gang) or (first := size(status.gang, role)) == role.task_number:
        return []
    stored = next((each for each in status.attempt_status.roles if each.name == role.name), None)
    if not _is_settled(status.gang, stored):
        return []
    tasks = stored.task_statuses if stored else ()
    return [
        index
        for index in range(first, role.task_number)
        if index >= len(tasks) or tasks[index].state is State.CREATION_PENDING or tasks[index].deletion_pending
    ]


def recorded(
    gang: GangStatus, status: FrameworkStatus, roles: tuple[TaskRole, ...], granted: dict[str, int]
) -> GangStatus:
    """`granted` is the sizes that the queue allows now."""
    stored, tasks, gpus = {each.name: each for each in status.attempt_status.roles}, {}, {}
    for role in roles:
        name, asked = role.name, role.gpus
        is_bound = isinstance(gang.admitted_tasks, dict) and _is_settled(gang, stored.get(name))
        allowed = granted.get(name, 0) if is_bound else role.task_number
        tasks[name] = min(max((gang.admitted_tasks or {}).get(name, 0), allowed), role.task_number)
        gpus[name] = min(max(_gpus(gang, role), allowed * asked), tasks[name] * asked)
    return replace(gang, admitted_tasks=tasks, admitted_gpus=gpus)


def _gpus(gang: GangStatus, role: TaskRole) -> int:
    """Where they were not counted, its admitted tasks have what they ask for."""
    return (gang.admitted_gpus or {}).get(role.name, (gang.admitted_tasks or {}).get(role.name, 0) * role.gpus)


def _is_settled(gang: GangStatus, role: RoleStatus | None) -> bool:
    """Until its admission a gang is placed whole, as its spec then is."""
    return gang.phase is GangPhase.ADMITTED or bool(role and not role.is_member)
