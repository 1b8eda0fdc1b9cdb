"""Waits that grow, and when a wait is too long for GPUs to be kept idle. The scheduler and reconcile both ask."""

from framework_controller.api.status import Lifecycle

LONGEST_RESERVED_DELAY_SEC = 30


def doubled(first_sec: int, times: int, longest_sec: int = 1 << 31) -> int:
    return min(first_sec << min(times, 16), longest_sec)


def is_long(waiting: Lifecycle) -> bool:
    """Whether a Framework or a task waits so long for its retry that nothing is reserved for it meanwhile."""
    return (waiting.retry_policy_status.retry_delay_sec or 0) > LONGEST_RESERVED_DELAY_SEC
