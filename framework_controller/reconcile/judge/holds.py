"""The rule that ends a hold. The job has failed already, so whatever ends the hold, that failure is its outcome."""

from framework_controller.api.status import FrameworkStatus
from framework_controller.reconcile.admission import rules as gang
from framework_controller.reconcile.judge import limits
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.timing import Recheck
from framework_controller.reconcile.model.verdict import Answer, EndAttempt
from framework_controller.reconcile.restart import updates


def hold_ends(inputs: Inputs, status: FrameworkStatus) -> Answer:
    attempt = status.attempt_status
    if not (attempt.held_until and attempt.run_outcome):
        return None
    others = (rule(inputs, status) for rule in (limits.stop, limits.deadline, limits.suspension, gang.preempted))
    is_over = inputs.stamp >= attempt.held_until and not updates.is_asked(inputs, status)
    if is_over or any(isinstance(each, EndAttempt) for each in others):
        return EndAttempt(attempt.run_outcome)
    return Recheck(attempt.held_until.timestamp())
