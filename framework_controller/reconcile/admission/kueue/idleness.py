"""A gang whose tasks all wait out a long backoff gives its quota back, and asks for it again within the same attempt.

Kueue cannot lend a part of a Workload's quota for a while, so the gang keeps all of it as long as one task has a pod.
"""

from collections.abc import Iterator

from framework_controller.api import backoff
from framework_controller.api.status import FrameworkStatus, GangPhase, RolePhase, State, TaskStatus
from framework_controller.reconcile.admission import placement
from framework_controller.reconcile.model import retry


def is_idle(status: FrameworkStatus) -> bool:
    """It is admitted, and a long backoff has left it without any pod."""
    if placement.phase(status) is not GangPhase.ADMITTED or status.attempt_status.run_outcome:
        return False
    return any(_unfinished(status)) and all(backoff.is_long(task) or _is_due(task) for task in _unfinished(status))


def wants_quota_again(status: FrameworkStatus) -> bool:
    return is_idle(status) and any(map(_is_due, _unfinished(status)))


def _unfinished(status: FrameworkStatus) -> Iterator[TaskStatus]:
    roles = (role for role in status.attempt_status.roles if role.phase is not RolePhase.LATER)
    return (task for role in roles for task in role.task_statuses if task.state is not State.COMPLETED)


def _is_due(task: TaskStatus) -> bool:
    has_no_pod = task.state is State.CREATION_PENDING and not task.attempt_status.pod_uid
    return has_no_pod and retry.follows_long_backoff(task)
