"""Whether and when an attempt is followed by another. One rule serves tasks and Frameworks."""

from dataclasses import dataclass

from msgspec import UNSET

from framework_controller import times
from framework_controller.api import backoff, codes
from framework_controller.api.runs import RunId
from framework_controller.api.spec import RETRY_ALWAYS, RETRY_EVERY_FAILURE, RetryPolicy, TaskSpec
from framework_controller.api.status import (
    FrameworkAttempt,
    FrameworkOutcome,
    FrameworkStatus,
    Outcome,
    RetryStatus,
    State,
    TaskStatus,
)
from framework_controller.reconcile.model.statuses import FrameworkOrTask

FREE_QUICK_RETRIES = 2

_REMEMBERED = {
    each.number for each in (codes.PREEMPTED, codes.RESIZED, codes.RESTART_INTERRUPTED, codes.RESTART_REQUESTED)
}


@dataclass(frozen=True)
class Retry:
    counted: bool
    conflict: bool = False
    is_pause: bool = False


def decide(policy: RetryPolicy, owner: FrameworkOrTask) -> Retry | None:
    outcome = owner.attempt_status.completion_status
    if outcome is None or outcome.code in codes.NEVER_RETRIED:
        return None
    if outcome.code in codes.PAUSES:
        return Retry(counted=False, is_pause=is_faultless(outcome) or outcome.code == codes.RESTART_REQUESTED.number)
    if outcome.code in codes.NODE_FAULTS and policy.leaves_bad_nodes:
        return Retry(counted=False)
    attributes = outcome.type.attributes or ()
    if policy.fancy_retry_policy and codes.TRANSIENT in attributes:
        return Retry(counted=False, conflict=codes.CONFLICT in attributes)
    if policy.retry_disruptions and codes.is_disruption(outcome):
        return Retry(counted=False)
    if policy.fancy_retry_policy and codes.PERMANENT in attributes:
        return None
    limit = policy.max_retry_count
    has_retries_left = limit == RETRY_EVERY_FAILURE or limit > owner.retry_policy_status.accountable_retried_count
    if limit == RETRY_ALWAYS or (has_retries_left and not outcome.succeeded):
        return Retry(counted=not _has_late_claim(owner))
    return None


def decide_for_task(spec: TaskSpec | None, task: TaskStatus) -> Retry | None:
    """`spec` is None if the role has left the spec, or the Framework's attempt has ended."""
    if spec is None or task.deletion_pending or task.state is State.COMPLETED:
        return None
    return decide(spec.retry_policy, task)


def is_faultless(outcome: Outcome) -> bool:
    """A suspension, or a yield for lack of nodes. A preemption, a resize or a lost pod backs off, and is remembered."""
    has_trigger = isinstance(outcome, FrameworkOutcome) and outcome.trigger
    return outcome.code in codes.PAUSES - _REMEMBERED and not has_trigger


def backoff_sec(owner: FrameworkOrTask, retry: Retry) -> int:
    return 0 if retry.is_pause else _backoff_after(_quick_streak(owner))


def follows_long_backoff(task: TaskStatus) -> bool:
    """Whether its current attempt began with nothing reserved for it."""
    return _backoff_after(task.retry_policy_status.quick_attempt_count) > times.LONGEST_RESERVED_DELAY_SEC


def due_at(owner: FrameworkOrTask) -> float:
    completed = owner.attempt_status.completion_time or owner.transition_time
    return completed.timestamp() + (owner.retry_policy_status.retry_delay_sec or 0)


def counts_after(owner: FrameworkOrTask, retry: Retry) -> RetryStatus:
    counts = owner.retry_policy_status
    return RetryStatus(
        total_retried_count=counts.total_retried_count + 1,
        accountable_retried_count=counts.accountable_retried_count + retry.counted,
        quick_attempt_count=counts.quick_attempt_count if retry.is_pause else _quick_streak(owner),
    )


def _has_late_claim(owner: FrameworkOrTask) -> bool:
    """The culprit's log has shown a hardware error, after its exit code had been stored as the outcome."""
    if not (isinstance(owner, FrameworkStatus) and owner.node_faults and owner.node_faults.latest):
        return False
    fault, attempt = owner.node_faults.latest[-1], owner.attempt_status
    is_late = attempt.finish_time and fault.time >= attempt.finish_time and fault.moved_to is UNSET
    return bool(is_late) and (fault.code, fault.run) == (codes.HARDWARE_ERROR.number, str(RunId.of(attempt)))


def _backoff_after(quick_attempts: int) -> int:
    excess = quick_attempts - FREE_QUICK_RETRIES
    return backoff.doubled(1, excess - 1, times.LONGEST_RETRY_BACKOFF_SEC) if excess > 0 else 0


def _quick_streak(owner: FrameworkOrTask) -> int:
    """How many attempts in a row, up to and including this one, ended within seconds."""
    attempt = owner.attempt_status
    finished = attempt.finish_time or owner.transition_time
    began = attempt.start_time
    if isinstance(attempt, FrameworkAttempt):
        # Time in a queue is no work. An attempt that another controller stored may have run with no admitTime.
        began = attempt.restart_time or attempt.admit_time or attempt.run_time or finished
    quick = (finished - began).total_seconds() < times.QUICK_ATTEMPT_SEC
    return owner.retry_policy_status.quick_attempt_count + 1 if quick else 0
