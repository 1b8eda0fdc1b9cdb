"""Make new parts of a status, and changed copies of old ones. Nothing here changes a state."""

import uuid
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any, TypeVar

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from framework_controller.api import codes, names, stages
from framework_controller.api.spec import RoleState, TaskRole
from framework_controller.api.status import (
    FrameworkAttempt,
    FrameworkStatus,
    Outcome,
    RolePhase,
    RoleStatus,
    TaskAttempt,
    TaskStatus,
)
from framework_controller.reconcile.model.inputs import Inputs

# A Framework and a task both hold a current attempt, and go through the same states.
FrameworkOrTask = TypeVar("FrameworkOrTask", FrameworkStatus, TaskStatus)


def with_attempt(owner: FrameworkOrTask, **changes: Any) -> FrameworkOrTask:
    return replace(owner, attempt_status=replace(owner.attempt_status, **changes))


def with_outcome(owner: FrameworkOrTask, outcome: Outcome, finished_at: datetime) -> FrameworkOrTask:
    """An outcome that is there already stays."""
    if owner.attempt_status.completion_status is not None:
        return owner
    return with_attempt(owner, completion_status=outcome, finish_time=finished_at)


def with_run_time(owner: FrameworkOrTask, moment: datetime) -> FrameworkOrTask:
    return with_attempt(replace(owner, run_time=owner.run_time or moment), run_time=moment)


def with_each_task(status: FrameworkStatus, step: Callable[[RoleStatus, TaskStatus], TaskStatus]) -> FrameworkStatus:
    roles = tuple(
        replace(role, task_statuses=tuple([step(role, task) for task in role.task_statuses]))
        for role in status.attempt_status.roles
    )
    return with_attempt(status, task_role_statuses=roles)


def with_each_unsteady_task(
    inputs: Inputs, status: FrameworkStatus, step: Callable[[RoleStatus, TaskStatus], TaskStatus]
) -> FrameworkStatus:
    def stepped(role: RoleStatus) -> RoleStatus:
        old, new = role.task_statuses, None
        for position in inputs.steady.unsteady_positions(role):
            if (task := step(role, old[position])) is not old[position]:
                new = new or list(old)
                new[position] = task
        return replace(role, task_statuses=tuple(new)) if new else role

    return with_each_role(status, stepped)


def with_each_present_task(
    status: FrameworkStatus, step: Callable[[RoleStatus, TaskStatus], TaskStatus]
) -> FrameworkStatus:
    return with_each_task(status, lambda role, task: step(role, task) if role.is_present else task)


def with_each_role(status: FrameworkStatus, step: Callable[[RoleStatus], RoleStatus]) -> FrameworkStatus:
    return with_attempt(status, task_role_statuses=tuple(map(step, status.attempt_status.roles)))


def first_phase(role: TaskRole) -> RolePhase | UnsetType:
    """As its stage begins."""
    return RolePhase.AWAITS_READY if stages.awaited(role, RoleState.READY) else UNSET


def first_status(inputs: Inputs) -> FrameworkStatus:
    now, claim = inputs.stamp, inputs.framework.spec.log_claim or UNSET
    return FrameworkStatus(start_time=now, transition_time=now, attempt_status=new_attempt(inputs, 0), log_claim=claim)


def new_attempt(inputs: Inputs, number: int, last: FrameworkAttempt | None = None) -> FrameworkAttempt:
    """After a pause it goes on at the stage where the last one was. Any other retry runs all stages again."""
    resumed = last if last and last.completion_status and last.completion_status.code in codes.PAUSES else None
    over = {role.name: role for role in resumed.roles if role.phase is RolePhase.OVER} if resumed else {}
    specs, uids = inputs.framework.whole_spec.task_roles, fresh_uids(inputs, f"attempt {number}")
    numbers, stage = stages.numbers(specs), resumed.stage if resumed else UNSET
    roles = tuple(
        over.get(role.name)
        or RoleStatus(
            name=role.name,
            instance_uid=next(uids),
            pod_graceful_deletion_timeout_sec=role.task.pod_graceful_deletion_timeout_sec,
            task_statuses=tuple(new_task(inputs, role.name, index, next(uids)) for index in range(role.task_number)),
            phase=RolePhase.LATER if numbers[role.name] > (stage or 0) else first_phase(role),
        )
        for role in specs
    )
    name = names.config_map_name(inputs.framework.metadata.name)
    return FrameworkAttempt(
        id=number, start_time=inputs.stamp, config_map_name=name, task_role_statuses=roles, stage=stage
    )


def new_task(inputs: Inputs, role: str, index: int, uid: str) -> TaskStatus:
    stamp = inputs.stamp
    attempt = TaskAttempt(id=0, start_time=stamp, pod_name=names.pod_name(inputs.framework.metadata.name, role, index))
    return TaskStatus(index=index, instance_uid=uid, start_time=stamp, transition_time=stamp, attempt_status=attempt)


def fresh_uids(inputs: Inputs, purpose: str) -> Iterator[str]:
    """Consecutive UUIDs from a random start: as unique as random ones, and a large status compresses far better."""
    number = inputs.random(f"UIDs of {purpose}").getrandbits(127)
    while True:
        number += 1
        yield str(uuid.UUID(int=number, version=4))
