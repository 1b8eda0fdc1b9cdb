"""The moves that a Framework and a task make alike."""

from msgspec.structs import replace

from framework_controller.api.status import State
from framework_controller.reconcile.advance.transitions import move
from framework_controller.reconcile.model.children import AnyChild, Children
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.ownership import Leftover, leftover
from framework_controller.reconcile.model.statuses import FrameworkOrTask

BEFORE_OUTCOME = frozenset({State.CREATION_PENDING, State.CREATION_REQUESTED, State.PREPARING, State.RUNNING})


def follow_child(inputs: Inputs, owner: FrameworkOrTask, runs: bool) -> FrameworkOrTask:
    """For an attempt without an outcome, whose child has been seen."""
    if not (runs and owner.state is State.RUNNING):
        owner = move(owner, State.PREPARING, inputs.stamp)
    return move(owner, State.RUNNING, inputs.stamp) if runs else owner


def note_outcome(inputs: Inputs, owner: FrameworkOrTask) -> FrameworkOrTask:
    return move(owner, State.DELETION_PENDING, inputs.stamp) if owner.state in BEFORE_OUTCOME else owner


def follow_removal(
    inputs: Inputs, owner: FrameworkOrTask, children: Children[AnyChild], name: str, uid: str | None
) -> FrameworkOrTask:
    """For an attempt with an outcome. It is complete once nothing of it is left, or can still appear."""
    left = leftover(inputs, children, name, uid)
    if left is None:
        return move(owner, State.ATTEMPT_COMPLETED, inputs.stamp)
    if left is Leftover.CHILD and (cached := children.find(name, uid)):
        if cached.latest and cached.latest.metadata.deleting:
            return move(owner, State.DELETING, inputs.stamp)
        if cached.deletion_asked and owner.state is State.DELETION_PENDING:
            return move(owner, State.DELETION_REQUESTED, inputs.stamp)
    return owner


def with_delay(owner: FrameworkOrTask, seconds: int) -> FrameworkOrTask:
    """A retry's delay is set once, in the status, so a restart of the controller neither redraws nor repeats it."""
    if owner.retry_policy_status.retry_delay_sec is not None:
        return owner
    return replace(owner, retry_policy_status=replace(owner.retry_policy_status, retry_delay_sec=seconds))
