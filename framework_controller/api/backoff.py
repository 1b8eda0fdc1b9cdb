"""Waits that grow, and when a wait is too long for GPUs to be kept idle. The scheduler and reconcile both ask."""

from framework_controller import times
from framework_controller.api.status import Lifecycle


def doubled(first_sec: int, count: int, longest_sec: int = 1 << 31) -> int:
    return min(first_sec << min(count, 16), longest_sec)


def is_long(waiting: Lifecycle) -> bool:
    """Whether a Framework or a task waits so long for its retry that nothing is reserved for it meanwhile."""
    return (waiting.retry_policy_status.retry_delay_sec or 0) > times.LONGEST_RESERVED_DELAY_SEC
