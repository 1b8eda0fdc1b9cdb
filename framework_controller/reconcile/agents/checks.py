"""`recovery.nodeCheck`: which one applies, and when all tasks have passed it, so that their commands may start."""

from framework_controller.api import codes, names
from framework_controller.api.addresses import needs_addresses
from framework_controller.api.spec import FrameworkSpec, NodeCheck
from framework_controller.api.status import FrameworkAttempt, FrameworkStatus, RolePhase, State
from framework_controller.reconcile.agents import watched
from framework_controller.reconcile.agents.watched import Watched
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.statuses import with_attempt


def in_force(inputs: Inputs, status: FrameworkStatus) -> NodeCheck | None:
    """The controller's is only for a job that can move."""
    spec = inputs.framework.spec
    if not is_default(spec):
        check = spec.recovery and spec.recovery.node_check
    else:
        check = inputs.settings.node_check if spec.retry_policy.leaves_bad_nodes and not _is_skipped(status) else None
    return check if check and check.command else None


def is_default(spec: FrameworkSpec) -> bool:
    return not (spec.recovery and spec.recovery.node_check)


def observe(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    attempt = status.attempt_status
    if attempt.checked_run == _run(attempt) or not any(each.current for each in watched.checked(inputs, status)):
        return status
    later = {role.name for role in attempt.roles if role.phase is RolePhase.AWAITS_READY}
    tasks = (each for each in watched.everyone(inputs, status) if each.role not in later)
    if needs_addresses(inputs.framework.spec) and any(_is_awaited(inputs, each) for each in tasks):
        return status
    return with_attempt(status, checked_run=_run(attempt))


def order(spec: FrameworkSpec, status: FrameworkStatus) -> dict[str, bool]:
    """For an agent that has a check. Tasks that do not know of each other need not start together."""
    attempt, runs = status.attempt_status, status.previous_attempts
    is_resized = attempt.restart_count and runs and runs[-1].completion_status.code == codes.RESIZED.number
    return {
        "isCheckDue": not (is_resized or _is_skipped(status)),
        "allAreChecked": attempt.checked_run == _run(attempt) or not needs_addresses(spec),
    }


def _is_awaited(inputs: Inputs, each: Watched) -> bool:
    if each.task.state is State.COMPLETED or each.task.deletion_pending:
        return False
    if not (each.pod and each.is_open):
        return True
    has_passed = each.current and each.current.report.is_checked
    return names.CHECK_ANNOTATION in each.pod.metadata.annotations and not (has_passed or each.is_missing(inputs))


def _is_skipped(status: FrameworkStatus) -> bool:
    return bool(status.node_faults and status.node_faults.skips_check)


def _run(attempt: FrameworkAttempt) -> str:
    return f"{attempt.restart_count}.{attempt.stage or 0}"
