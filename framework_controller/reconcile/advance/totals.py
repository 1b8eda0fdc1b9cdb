"""The clocks and counts that follow from the states."""

from collections.abc import Callable

from msgspec.structs import replace

from framework_controller.api import codes
from framework_controller.api.status import FrameworkStatus, State, TaskStatus
from framework_controller.reconcile import admission
from framework_controller.reconcile.model import facts
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.statuses import with_attempt


def with_admission(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    """An attempt is admitted once it is neither held, suspended nor queued."""
    spec, attempt = inputs.framework.spec, status.attempt_status
    if attempt.completion_status:
        return status
    has_begun = attempt.config_map_uid is not None or not spec.is_held
    admitted = has_begun and admission.is_admitted(inputs, status)
    if admitted == (attempt.admit_time is not None):
        return status
    return with_attempt(status, admit_time=inputs.stamp if admitted else None)


def with_active_time(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    attempt = status.attempt_status
    outcome = attempt.completion_status
    paused = outcome is not None and (outcome.code in codes.PAUSES or bool(inputs.framework.spec.suspend))
    active = attempt.admit_time is not None and not paused and status.state is not State.COMPLETED
    if status.active_sec is None:  # new, or stored by a controller that did not count
        return replace(status, active_sec=0, active_since=status.start_time if active else None)
    if active and status.active_since is None:
        return replace(status, active_since=inputs.stamp)
    if not active and status.active_since is not None:
        spent = max(int((inputs.stamp - status.active_since).total_seconds()), 0)
        return replace(status, active_sec=status.active_sec + spent, active_since=None)
    return status


def with_counts(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    sizes = {role.name: role.task_number for role in inputs.framework.spec.task_roles}

    def count(fact: Callable[[Inputs, str, TaskStatus], bool]) -> str:
        roles = (role for role in status.attempt_status.roles if role.name in sizes)
        found = sum(inputs.of_each(role, fact)[: sizes[role.name]].count(True) for role in roles)
        return f"{found}/{sum(sizes.values())}"

    return replace(status, ready_tasks=count(facts.is_ready), addressed_tasks=count(facts.has_address))
