"""A crash that comes at the same step with the same error, on more than one node, will come again."""

from msgspec.structs import replace

from framework_controller.api import codes
from framework_controller.api.culprit import culprit
from framework_controller.api.names import some
from framework_controller.api.spec import RETRY_ALWAYS
from framework_controller.api.status import FrameworkOutcome, FrameworkStatus
from framework_controller.reconcile.agents import progress
from framework_controller.reconcile.model import retry
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.statuses import with_outcome
from framework_controller.reconcile.restart import filing, leftovers


def judged(inputs: Inputs, status: FrameworkStatus, outcome: FrameworkOutcome) -> FrameworkOutcome:
    """The outcome of a run that has failed, or one that ends the job if another retry would be in vain."""
    spec = inputs.framework.spec
    most = spec.recovery.same_crashes if spec.recovery else 0
    earlier = status.previous_attempts[1 - most :] if most > 1 else ()
    if not earlier or len(earlier) < most - 1 or outcome.code <= 0 or spec.retry_policy.max_retry_count == RETRY_ALWAYS:
        return outcome
    decision = retry.decide(spec.retry_policy, with_outcome(status, outcome, inputs.stamp))
    if not (decision and decision.counted) or (step := progress.step_of_this_run(inputs, status)) is None:
        return outcome
    failed = filing.with_cause(inputs, status, outcome, ()).attempt_status.failed_tasks
    runs = [*((each.completion_status, each.failed_tasks) for each in earlier), (outcome, failed)]
    culprits = [blamed for run in runs if (blamed := culprit(*run)) and blamed.error and not blamed.lost_peer]
    nodes = dict.fromkeys(each.node_name for each in culprits)
    is_same_step = all(each.progress and each.progress.step == step for each in earlier)
    is_same_error = len(culprits) == most and len({leftovers.likeness(*run) for run in runs}) == 1
    if not (is_same_step and is_same_error and len(nodes) > 1):
        return outcome
    cause = (
        f"It exited {outcome.code} with the same error after step {step}, {most} times in a row, on {some(nodes, 3)}"
    )
    return replace(codes.CRASH_REPEATS.outcome(FrameworkOutcome, cause), trigger=outcome.trigger)
