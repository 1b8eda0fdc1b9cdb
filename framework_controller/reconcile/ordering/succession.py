"""From one stage to the next: roles are retired, their pods go, and then the next stage begins.

A job's stages run within one attempt. Its status then shows every role with its outcome, and the attempt's id still
counts retries.
"""

from msgspec.structs import replace

from framework_controller.api import codes, stages
from framework_controller.api.spec import RoleState
from framework_controller.api.status import (
    CHILDLESS_STATES,
    FrameworkStatus,
    GangPhase,
    RolePhase,
    RoleStatus,
    TaskOutcome,
    TaskStatus,
)
from framework_controller.reconcile.model import retry
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.ownership import leftover
from framework_controller.reconcile.model.statuses import first_phase, with_attempt, with_each_role, with_outcome
from framework_controller.reconcile.model.verdict import BeginStage
from framework_controller.reconcile.ordering.dependencies import Fate, awaited_by, fates, later

_STAGE_ENDED = codes.ATTEMPT_ENDED.outcome(TaskOutcome, "Stopped because its stage has succeeded")


def stage_is_due(inputs: Inputs, status: FrameworkStatus) -> BeginStage | None:
    if not any(role.phase is RolePhase.LATER for role in status.attempt_status.roles):
        return None
    roles = fates(inputs, status)
    if (retired := _with_retired(inputs, status, roles)) is not status:  # as `advance` will, before the stage begins
        roles = fates(inputs, retired)
    number, beginning = next_stage(roles)
    if not beginning or missing_successes(roles) or in_the_way(inputs, roles):
        return None
    if not _is_admitted(status) and any(each.tasks for each in roles.values() if each.role.is_member):
        return None
    if status.gang and status.gang.phase is GangPhase.PLACING:
        return None
    # The number rises even if the roles have been edited, since the gang knows a new stage by it.
    return BeginStage(max(number, (status.attempt_status.stage or 0) + 1), frozenset(e.spec.name for e in beginning))


def retire_roles(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    """A role that is Over takes no more part, and neither a pause nor a restart in place runs it again."""
    roles = fates(inputs, status)
    return _with_retired(inputs, status, roles) if roles else status


def _with_retired(inputs: Inputs, status: FrameworkStatus, roles: dict[str, Fate]) -> FrameworkStatus:
    present, waiters = [each for each in roles.values() if each.role.is_present], later(roles)
    may_end = waiters and _is_admitted(status)
    retired = [e for e in present if not e.role.is_member and (e.is_finished or e.has_met_its_policy)]
    # A policy that would have ended a job of one stage ends the stage.
    if may_end and any(each.has_met_its_policy for each in present if each.role.is_member):
        needed = awaited_by(waiters, RoleState.SUCCEEDED) | awaited_by(waiters, RoleState.READY)
        retired = [each for each in present if each.has_succeeded or each.spec.name not in needed]
    elif may_end and not missing_successes(roles):
        retired += [each for each in present if each.is_finished]
    names = {each.spec.name for each in retired if each.tasks}

    def over(role: RoleStatus) -> RoleStatus:
        tasks = tuple(with_outcome(task, _STAGE_ENDED, inputs.stamp) for task in role.task_statuses)
        return replace(role, phase=RolePhase.OVER, task_statuses=tasks)

    return with_each_role(status, lambda role: over(role) if role.name in names else role) if names else status


def begin_stage(inputs: Inputs, status: FrameworkStatus, verdict: BeginStage) -> FrameworkStatus:
    specs = {each.name: each for each in inputs.framework.whole_spec.task_roles if each.name in verdict.roles}

    def moved_on(role: RoleStatus) -> RoleStatus:
        if role.name not in specs:
            return replace(role, phase=RolePhase.RUNS_ON) if role.is_present and role.task_statuses else role
        tasks = (with_attempt(replace(t, start_time=inputs.stamp), start_time=inputs.stamp) for t in role.task_statuses)
        return replace(role, phase=first_phase(specs[role.name]), task_statuses=tuple(tasks))

    return with_attempt(with_each_role(status, moved_on), stage=verdict.number, admit_time=None)


def next_stage(roles: dict[str, Fate]) -> tuple[int, list[Fate]]:
    """The first later one that has tasks, together with any before it that have none."""
    if not (waiters := later(roles)):
        return 0, []
    numbers = stages.numbers([each.spec for each in roles.values()])
    number = min(numbers[each.spec.name] for each in waiters if each.tasks)
    return number, [each for each in waiters if numbers[each.spec.name] <= number]


def missing_successes(roles: dict[str, Fate]) -> list[str]:
    """The roles for which the next stage waits."""
    awaited = awaited_by(next_stage(roles)[1], RoleState.SUCCEEDED)
    return sorted(name for name in awaited if not (name in roles and roles[name].has_succeeded))


def in_the_way(inputs: Inputs, roles: dict[str, Fate]) -> list[str]:
    """Roles that are still going or have yet to start. A gang also waits for its own GPUs before it asks for more."""
    services, has_gang = awaited_by(later(roles), RoleState.READY), inputs.framework.spec.gang is not None

    def blocks(each: Fate) -> bool:
        if each.role.phase is RolePhase.LATER or all(_is_gone(inputs, each, t) for t in each.role.task_statuses):
            return False
        holds_gpus = has_gang and each.spec.name not in services and each.spec.gpus
        return bool(holds_gpus) or each.role.phase in (RolePhase.OVER, RolePhase.AWAITS_READY)

    return [name for name, each in roles.items() if blocks(each)]


def _is_gone(inputs: Inputs, role: Fate, task: TaskStatus) -> bool:
    """It is completed, or will be as soon as the tasks are moved."""
    own = task.attempt_status
    if not own.completion_status or retry.decide_for_task(role.spec.task if role.role.is_present else None, task):
        return False
    return task.state in CHILDLESS_STATES or not leftover(inputs, inputs.children.pods, own.pod_name, own.pod_uid)


def _is_admitted(status: FrameworkStatus) -> bool:
    return not status.gang or status.gang.phase is GangPhase.ADMITTED
