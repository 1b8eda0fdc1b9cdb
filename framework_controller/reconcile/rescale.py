"""Keep the roles and tasks of the status in step with the spec. A task's position is always its index."""

import uuid
from collections.abc import Iterator

from msgspec.structs import replace

from framework_controller.api import codes
from framework_controller.api.spec import TaskRole
from framework_controller.api.status import RoleStatus, State, TaskOutcome, TaskStatus
from framework_controller.reconcile.lifecycle import end
from framework_controller.reconcile.plan import TaskRemoved
from framework_controller.reconcile.task import new_task
from framework_controller.reconcile.turn import Turn

_SCALED_AWAY = codes.SCALED_AWAY.outcome(TaskOutcome, "The task was scaled away")


def follow_spec(turn: Turn, roles: tuple[RoleStatus, ...]) -> tuple[RoleStatus, ...]:
    specs = {spec.name: spec for spec in turn.framework.spec.task_roles}
    uids = _fresh_uids(turn)
    known = {role.name for role in roles}
    added = (RoleStatus(name=name, instance_uid=next(uids)) for name in specs if name not in known)
    rescaled = tuple(_rescale_role(turn, role, specs.get(role.name), uids) for role in (*roles, *added))
    turn.urgent |= rescaled != roles
    return rescaled


def drop_scaled_away(turn: Turn, roles: tuple[RoleStatus, ...]) -> tuple[RoleStatus, ...]:
    wanted = {spec.name: spec.task_number for spec in turn.framework.spec.task_roles}
    kept = []
    for role in roles:
        tasks = role.task_statuses
        count = len(tasks)
        while count > wanted.get(role.name, 0) and _has_left(tasks[count - 1]):
            count -= 1
            turn.notify(TaskRemoved(role, tasks[count]))
        if count or role.name in wanted:
            kept.append(replace(role, task_statuses=tasks[:count]))
    return tuple(kept)


def _rescale_role(turn: Turn, role: RoleStatus, spec: TaskRole | None, uids: Iterator[str]) -> RoleStatus:
    wanted = spec.task_number if spec else 0
    tasks = list(role.task_statuses)
    for index, task in enumerate(tasks):
        if index >= wanted and not task.deletion_pending:
            tasks[index] = end(turn, replace(task, deletion_pending=True), _SCALED_AWAY)
        elif index < wanted and _has_left(task):
            turn.notify(TaskRemoved(role, task))
            tasks[index] = new_task(turn, role.name, index, next(uids))
    tasks += (new_task(turn, role.name, index, next(uids)) for index in range(len(tasks), wanted))
    timeout = (spec.task if spec else role).pod_graceful_deletion_timeout_sec
    return replace(role, task_statuses=tuple(tasks), pod_graceful_deletion_timeout_sec=timeout)


def _has_left(task: TaskStatus) -> bool:
    return task.deletion_pending and task.state is State.COMPLETED


def _fresh_uids(turn: Turn) -> Iterator[str]:
    """Consecutive UUIDs from a random start: as unique as random ones, and a large status compresses far better."""
    number = turn.rng.getrandbits(127)
    while True:
        number += 1
        yield str(uuid.UUID(int=number, version=4))
