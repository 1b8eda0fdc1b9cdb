"""The states that Frameworks and tasks share, and the only way to change one.

The child is the ConfigMap of a Framework's attempt, or the pod of a task's. An attempt gets its outcome once, on
entering DeletionPending. One reconcile may make several moves, so a watcher may never see some states.
"""

from datetime import datetime

from msgspec.structs import replace

from framework_controller.api.status import State
from framework_controller.reconcile.model.machine import Machine
from framework_controller.reconcile.model.statuses import FrameworkOrTask, with_attempt

LIFECYCLE = Machine(
    {
        State.CREATION_PENDING: {
            State.CREATION_REQUESTED: "child created",
            State.PREPARING: "child seen",
            State.DELETION_PENDING: "outcome",
        },
        State.CREATION_REQUESTED: {State.PREPARING: "child seen", State.DELETION_PENDING: "outcome"},
        State.PREPARING: {State.RUNNING: "a pod runs", State.DELETION_PENDING: "outcome"},
        State.RUNNING: {State.PREPARING: "a task's pod is Pending again", State.DELETION_PENDING: "outcome"},
        State.DELETION_PENDING: {
            State.DELETION_REQUESTED: "delete accepted",
            State.DELETING: "deletion seen",
            State.ATTEMPT_COMPLETED: "nothing left",
        },
        State.DELETION_REQUESTED: {State.DELETING: "deletion seen", State.ATTEMPT_COMPLETED: "nothing left"},
        State.DELETING: {State.ATTEMPT_COMPLETED: "nothing left"},
        State.ATTEMPT_COMPLETED: {State.CREATION_PENDING: "retry is due", State.COMPLETED: "no retry"},
        State.COMPLETED: {},
    }
)


def move(owner: FrameworkOrTask, state: State, now: datetime) -> FrameworkOrTask:
    """Raises IllegalTransition for a move that is not in the table."""
    if owner.state is state:
        return owner
    LIFECYCLE.check(owner.state, state)
    if state is State.COMPLETED:
        retries = replace(owner.retry_policy_status, retry_delay_sec=None)
        return replace(owner, state=state, transition_time=now, completion_time=now, retry_policy_status=retries)
    owner = replace(owner, state=state, transition_time=now)
    return with_attempt(owner, completion_time=now) if state is State.ATTEMPT_COMPLETED else owner
