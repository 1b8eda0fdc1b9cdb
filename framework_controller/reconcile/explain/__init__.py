"""Stage 5. Say why the Framework waits or how it ended, in `status.message`, its conditions and its warnings.

No other stage reads what it writes, so a change of words can never change what the controller does.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from framework_controller import times
from framework_controller.api.spec import ExecutionType
from framework_controller.api.status import FrameworkStatus, State
from framework_controller.reconcile import prerequisites, waiting
from framework_controller.reconcile.bad_nodes import waiting as bad_nodes
from framework_controller.reconcile.blockers.endings import ending
from framework_controller.reconcile.blockers.tasks import of_tasks
from framework_controller.reconcile.explain.conditions import conditions
from framework_controller.reconcile.model import retry
from framework_controller.reconcile.model.blocker import Blocker, clock_time, line, next_change, one_line, shown
from framework_controller.reconcile.model.inputs import Inputs

_WARNINGS_KEPT = 10


@dataclass(frozen=True)
class Explanation:
    status: FrameworkStatus
    blockers: tuple[Blocker, ...] = ()
    wake_at: float | None = None


def explain(inputs: Inputs, status: FrameworkStatus, of_requests: Sequence[Blocker]) -> Explanation:
    if (stored := inputs.framework.status) and stored.state is State.COMPLETED:
        return Explanation(status)
    warnings, has_ended = _warnings(inputs, status), status.attempt_status.completion_status is not None
    found = _blockers(inputs, status, of_requests)
    if warnings and not has_ended:
        found.append(Blocker("PodWarning", one_line("; ".join(warnings)), stalls=False, warns=True))
    blockers = shown(found, inputs.now)
    message = line(blockers) or (ending(status.attempt_status) if has_ended else "")
    status = replace(status, warnings=warnings, message=message)
    status = replace(status, conditions=conditions(inputs, status, blockers))
    return Explanation(status, tuple(blockers), next_change(found, inputs.now))


def _blockers(inputs: Inputs, status: FrameworkStatus, of_requests: Sequence[Blocker]) -> list[Blocker]:
    framework, attempt = inputs.framework, status.attempt_status
    spec = framework.spec
    if status.state is State.COMPLETED:
        return []
    if status.state is State.ATTEMPT_COMPLETED and not spec.suspend and not framework.metadata.deleting:
        text = f"retry at {clock_time(retry.due_at(status))} after {ending(attempt)}"
        return [Blocker("RetryDelay", text, stalls=False)]
    if framework.is_suspended(status):
        return [Blocker("Suspended", "suspended; set spec.suspend to false to resume", stalls=False)]
    if status.state is State.CREATION_PENDING and spec.execution_type is ExecutionType.CREATE:
        return _holds(inputs, status)
    if attempt.completion_status:
        return [*of_requests, *of_tasks(inputs, status), *bad_nodes.blockers(inputs, status), *_slow_config_map(status)]
    if spec.task_total == 0 and all(task.state is State.COMPLETED for task in attempt.tasks):
        return [*of_requests, Blocker("NoTasks", "the Framework has no tasks; raise a role's taskNumber")]
    tasks = () if status.state is State.CREATION_PENDING else of_tasks(inputs, status)
    return [*of_requests, *tasks, *waiting.blockers(inputs, status), *bad_nodes.blockers(inputs, status)]


def _holds(inputs: Inputs, status: FrameworkStatus) -> list[Blocker]:
    framework = inputs.framework
    if framework.whole_spec.execution_type is not ExecutionType.CREATE:
        return list(prerequisites.blockers(inputs, status))
    if due := framework.abandoned_at:
        text = f"it is still being submitted, and is deleted unless that is done by {clock_time(due)}"
        return [Blocker("BeingSubmitted", text, stalls=False, delays_admission=True)]
    return [Blocker("Held", "held; set spec.executionType to Start", stalls=False, delays_admission=True)]


def _slow_config_map(status: FrameworkStatus) -> list[Blocker]:
    if status.state is not State.DELETING:
        return []
    text = f"ConfigMap {status.attempt_status.config_map_name} is held by a finalizer or by what it owns"
    overdue = status.transition_time.timestamp() + times.SLOW_DELETION_SEC
    return [Blocker("ConfigMapStuckTerminating", text, shown_from=overdue)]


def _warnings(inputs: Inputs, status: FrameworkStatus) -> tuple[str, ...]:
    """For each role, those of its latest pod. They are stored, since only the reply to a create has them."""
    lines: list[str] = []
    for role in status.attempt_status.roles:
        prefix, fresh = f"role {role.name}: ", inputs.expectations.warnings.get(role.name)
        stored = [each for each in status.warnings if each.startswith(prefix)]
        lines += stored if fresh is None else [prefix + one_line(each) for each in fresh]
    return tuple(lines[:_WARNINGS_KEPT])
