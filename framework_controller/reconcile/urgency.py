"""Whether a new status must be stored before anything is done, or can wait and share a write with later changes."""

from collections.abc import Sequence

from framework_controller.api.addresses import is_full
from framework_controller.api.status import FrameworkStatus, RoleStatus, State
from framework_controller.reconcile.model.actions import Action, Delete
from framework_controller.reconcile.model.plan import Change
from framework_controller.reconcile.restart import phases

# States that follow within moments of a request, and that nobody waits for.
_PASSING_STATES = (State.CREATION_REQUESTED, State.PREPARING, State.DELETION_REQUESTED, State.DELETING)


def of_change(stored: FrameworkStatus | None, status: FrameworkStatus, actions: Sequence[Action]) -> Change:
    # A write succeeds only on the latest version, which proves that no newer status knows the stray child.
    deletes_stray = any(isinstance(action, Delete) and action.is_stray for action in actions)
    if stored is None or deletes_stray or _decisions(stored) != _decisions(status) or _is_awaited(stored, status):
        return Change.URGENT
    pairs = zip(stored.attempt_status.roles, status.attempt_status.roles, strict=True)
    return max((_of_tasks(old, new) for old, new in pairs), default=Change.ROUTINE)


def _decisions(status: FrameworkStatus) -> tuple[object, ...]:
    attempt, gang = status.attempt_status, status.gang
    return (
        status.retry_policy_status,
        status.prerequisites,
        status.notifications,
        status.node_faults,
        (attempt.stage, attempt.restart_count, attempt.checked_run, attempt.restart_request, phases.of(status)),
        gang and (gang.phase, gang.blocked_by, gang.reserved_nodes, gang.nominated_nodes, gang.admitted_tasks),
        (status.team_rule, status.further_gpus, gang and gang.loose_since),
        [
            (
                role.instance_uid,
                len(role.task_statuses),
                role.phase,
                role.task_number,
                role.pod_graceful_deletion_timeout_sec,
            )
            for role in attempt.roles
        ],
    )


def _is_awaited(stored: FrameworkStatus, status: FrameworkStatus) -> bool:
    if status.state is not stored.state and status.state not in _PASSING_STATES:
        return True
    return status.addressed_tasks != stored.addressed_tasks and is_full(status.addressed_tasks)


def _of_tasks(stored: RoleStatus, role: RoleStatus) -> Change:
    change = Change.ROUTINE
    for old, new in zip(stored.task_statuses, role.task_statuses, strict=True):
        if old is new:
            continue
        is_same_task = (old.instance_uid, old.deletion_pending) == (new.instance_uid, new.deletion_pending)
        if not is_same_task or old.retry_policy_status != new.retry_policy_status:
            return Change.URGENT
        was, now = old.attempt_status, new.attempt_status
        if was.lease != now.lease or was.node_signal != now.node_signal:
            return Change.URGENT
        if (outcome := new.attempt_status.completion_status) and not old.attempt_status.completion_status:
            if not outcome.succeeded:
                return Change.URGENT
            change = Change.TASK_SUCCEEDED
    return change
