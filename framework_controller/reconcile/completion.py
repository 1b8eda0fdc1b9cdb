"""When the tasks' outcomes end the Framework's attempt."""

from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from framework_controller.api import codes
from framework_controller.api.spec import FrameworkSpec, TaskRole
from framework_controller.api.status import FrameworkOutcome, RoleStatus, State, TaskOutcome, Trigger
from framework_controller.reconcile import retry


@dataclass(frozen=True, slots=True)
class _Finished:
    at: datetime
    role: str
    index: int
    outcome: TaskOutcome

    @property
    def order(self) -> tuple[datetime, bool]:
        # Times are whole seconds. On a tie failure goes first: a false success is the worse mistake.
        return self.at, self.outcome.succeeded


def judge(spec: FrameworkSpec, roles: tuple[RoleStatus, ...]) -> FrameworkOutcome | None:
    statuses = {role.name: role for role in roles}
    everyone: list[_Finished] = []
    verdicts: list[tuple[_Finished, str]] = []
    for role in spec.task_roles:
        finished = _finished_for_good(role, statuses[role.name])
        everyone += finished
        policy = role.framework_attempt_completion_policy
        for word, needed in (("Failed", policy.min_failed_task_count), ("Succeeded", policy.min_succeeded_task_count)):
            counted = [task for task in finished if task.outcome.type.name == word]
            if 1 <= needed <= len(counted):
                message = f"{word}TaskCount {len(counted)} has reached Min{word}TaskCount {needed} in the TaskRole"
                verdicts.append((counted[needed - 1], message))
        if indexes := set(policy.succeeded_task_indexes or ()):
            named = [task for task in finished if task.index in indexes]
            if loser := next((task for task in named if not task.outcome.succeeded), None):
                verdicts.append((loser, "A task of succeededTaskIndexes has failed"))
            elif len(named) == len(indexes):
                verdicts.append((named[-1], "Every task of succeededTaskIndexes has succeeded"))

    if verdicts:
        task, message = min(verdicts, key=lambda verdict: verdict[0].order)
        cause = task.outcome
        outcome = FrameworkOutcome(code=cause.code, phrase=cause.phrase, type=cause.type, diagnostics=cause.diagnostics)
        return _triggered(outcome, task, message)
    if everyone and len(everyone) == spec.task_total:
        failed = sum(not task.outcome.succeeded for task in everyone)
        message = f"All {len(everyone)} tasks are over, {failed} of them failed, and no completion policy was met"
        last = max(reversed(everyone), key=lambda task: task.order)
        return _triggered(codes.SUCCEEDED.outcome(FrameworkOutcome, message), last, message)
    return None


def _finished_for_good(spec: TaskRole, role: RoleStatus) -> list[_Finished]:
    """In the order they ended. A task counts once no retry will follow, even while its pod is still there."""
    finished = []
    for task in role.task_statuses:
        attempt = task.attempt_status
        if attempt.completion_status is None or task.deletion_pending:
            continue
        if task.state is State.COMPLETED or retry.decide(spec.task.retry_policy, task) is None:
            at = attempt.finish_time or attempt.completion_time or task.transition_time
            finished.append(_Finished(at, role.name, task.index, attempt.completion_status))
    return sorted(finished, key=lambda task: task.order)


def _triggered(outcome: FrameworkOutcome, task: _Finished, message: str) -> FrameworkOutcome:
    return replace(outcome, trigger=Trigger(message=message, task_role_name=task.role, task_index=task.index))
