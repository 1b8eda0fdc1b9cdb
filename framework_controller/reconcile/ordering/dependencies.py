"""How each role has fared, for those that wait for it."""

from functools import cached_property

from framework_controller.api import codes, stages
from framework_controller.api.spec import RoleState, TaskRole
from framework_controller.api.status import FrameworkOutcome, FrameworkStatus, RolePhase, RoleStatus
from framework_controller.reconcile.model.finished import Finished, finished_tasks, triggered
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.rescale import counted_tasks
from framework_controller.reconcile.model.verdict import Answer
from framework_controller.reconcile.restart.rules import restart_or_end


class Fate:
    def __init__(self, inputs: Inputs, spec: TaskRole, role: RoleStatus) -> None:
        self.spec, self.role = spec, role
        self.tasks = counted_tasks(inputs, role)

    @cached_property
    def _finished(self) -> list[Finished]:
        return finished_tasks(self.spec, self.role)

    @cached_property
    def first_failure(self) -> Finished | None:
        return next((each for each in self._finished if not each.outcome.succeeded), None)

    @property
    def is_finished(self) -> bool:
        return len(self._finished) == len(self.tasks)

    @cached_property
    def has_met_its_policy(self) -> bool:
        return self._policy_is_met_by({each.task.index for each in self._finished if each.outcome.succeeded})

    @property
    def has_succeeded(self) -> bool:
        return self.has_met_its_policy or (self.is_finished and not self.first_failure)

    @cached_property
    def may_succeed(self) -> bool:
        failed = {each.task.index for each in self._finished if not each.outcome.succeeded}
        return not failed or self._policy_is_met_by({task.index for task in self.tasks} - failed)

    def _policy_is_met_by(self, indexes: set[int]) -> bool:
        policy = self.spec.framework_attempt_completion_policy
        named = policy.succeeded_task_indexes
        return 1 <= policy.min_succeeded_task_count <= len(indexes) or bool(named and indexes.issuperset(named))


def fates(inputs: Inputs, status: FrameworkStatus) -> dict[str, Fate]:
    """Empty for a job in which no role waits for another."""
    specs = inputs.framework.whole_spec.task_roles
    if not any(each.depends_on for each in specs):
        return {}
    roles = {role.name: role for role in status.attempt_status.roles}
    return {each.name: Fate(inputs, each, roles[each.name]) for each in specs}


def later(roles: dict[str, Fate]) -> list[Fate]:
    """Those of later stages. Empty if none of them has a task."""
    found = [each for each in roles.values() if each.role.phase is RolePhase.LATER]
    return found if any(each.tasks for each in found) else []


def unmet_for_good(inputs: Inputs, status: FrameworkStatus) -> Answer:
    """Mostly the failure has ended the attempt already. This is for one that its role's policy tolerates."""
    waits = (RolePhase.LATER, RolePhase.AWAITS_READY)
    if not any(role.phase in waits for role in status.attempt_status.roles):
        return None
    roles = fates(inputs, status)
    for waiter in (each for each in roles.values() if each.role.phase in waits and each.tasks):
        for need in (each for each in waiter.spec.depends_on or () if each.role in roles):
            other = roles[need.role]
            is_possible = other.may_succeed if need.state is RoleState.SUCCEEDED else other.has_succeeded
            if (failure := other.first_failure) and not is_possible:
                cause = (
                    f"{waiter.spec.name} waits for {need.role} to be {need.state}, which it no longer can: "
                    f"{need.role}-{failure.task.index} ended with {failure.outcome.phrase} ({failure.outcome.code})"
                )
                outcome = codes.DEPENDENCY_FAILED.outcome(FrameworkOutcome, cause)
                return restart_or_end(inputs, status, triggered(outcome, failure.role, failure.task, cause))
    return None


def awaited_by(waiters: list[Fate], state: RoleState) -> set[str]:
    return {name for each in waiters for name in stages.awaited(each.spec, state)}
