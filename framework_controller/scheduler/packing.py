"""Orders of nodes by what is free on them. The least is used first."""

from framework_controller.api.resources import GPUS, Amounts


def fullest(free: Amounts) -> tuple[int, ...]:
    """So that whole nodes stay free."""
    return free[GPUS], free.get("cpu", 0)


def emptiest(free: Amounts) -> tuple[int, ...]:
    return -free[GPUS], -free.get("cpu", 0)
