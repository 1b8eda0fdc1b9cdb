"""Whether and when an attempt is followed by another. One rule serves tasks and Frameworks."""

from dataclasses import dataclass

from msgspec.structs import replace

from framework_controller.api import codes
from framework_controller.api.spec import RETRY_ALWAYS, RETRY_EVERY_FAILURE, RetryPolicy
from framework_controller.api.status import FrameworkAttempt, FrameworkStatus, RetryStatus
from framework_controller.reconcile.lifecycle import Holder
from framework_controller.reconcile.turn import Turn

QUICK_ATTEMPT_SEC = 10
FREE_QUICK_RETRIES = 2
LONGEST_BACKOFF_SEC = 300


@dataclass(frozen=True)
class Retry:
    counted: bool
    conflict: bool = False
    is_pause: bool = False


def decide(policy: RetryPolicy, holder: Holder) -> Retry | None:
    outcome = holder.attempt_status.completion_status
    if outcome is None or outcome.code in codes.NEVER_RETRIED:
        return None
    if outcome.code in codes.PAUSES:
        return Retry(counted=False, is_pause=True)
    attributes = outcome.type.attributes or ()
    if policy.fancy_retry_policy and codes.TRANSIENT in attributes:
        return Retry(counted=False, conflict=codes.CONFLICT in attributes)
    if policy.fancy_retry_policy and codes.PERMANENT in attributes:
        return None
    limit = policy.max_retry_count
    has_retries_left = limit == RETRY_EVERY_FAILURE or limit > holder.retry_policy_status.accountable_retried_count
    if limit == RETRY_ALWAYS or (has_retries_left and not outcome.succeeded):
        return Retry(counted=True)
    return None


def schedule(turn: Turn, holder: Holder, retry: Retry) -> Holder:
    """Fix the delay, once, in the status: a restart of the controller then neither redraws nor restarts it."""
    if holder.retry_policy_status.retry_delay_sec is not None:
        return holder
    excess = _quick_streak(holder) - FREE_QUICK_RETRIES
    delay = min(1 << min(excess - 1, 16), LONGEST_BACKOFF_SEC) if excess > 0 and not retry.is_pause else 0
    if retry.conflict and isinstance(holder, FrameworkStatus):
        delay = max(delay, turn.rng.randint(*turn.settings.conflict_delay_sec))
    turn.urgent = True
    return replace(holder, retry_policy_status=replace(holder.retry_policy_status, retry_delay_sec=delay))


def due_at(holder: Holder) -> float:
    completed = holder.attempt_status.completion_time or holder.transition_time
    return completed.timestamp() + (holder.retry_policy_status.retry_delay_sec or 0)


def is_due(turn: Turn, holder: Holder) -> bool:
    return turn.reached(due_at(holder))


def counts_after(holder: Holder, retry: Retry) -> RetryStatus:
    counts = holder.retry_policy_status
    return RetryStatus(
        total_retried_count=counts.total_retried_count + 1,
        accountable_retried_count=counts.accountable_retried_count + retry.counted,
        quick_attempt_count=counts.quick_attempt_count if retry.is_pause else _quick_streak(holder),
    )


def _quick_streak(holder: Holder) -> int:
    """How many attempts in a row, up to and including this one, ended within seconds."""
    attempt = holder.attempt_status
    finished = attempt.finish_time or holder.transition_time
    began = (attempt.admit_time if isinstance(attempt, FrameworkAttempt) else None) or attempt.start_time
    quick = (finished - began).total_seconds() < QUICK_ATTEMPT_SEC
    return holder.retry_policy_status.quick_attempt_count + 1 if quick else 0
