"""Which pods stay through a restart in place. A task that has an outcome loses its pod."""

from msgspec import UNSET
from msgspec.structs import replace

from framework_controller import times
from framework_controller.agent.protocol import Phase
from framework_controller.api import codes, names, wrappable
from framework_controller.api.spec import FrameworkSpec, Recovery
from framework_controller.api.status import (
    FrameworkOutcome,
    FrameworkStatus,
    Restart,
    RoleStatus,
    TaskOutcome,
    TaskStatus,
)
from framework_controller.reconcile.agents import settings, watched
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.statuses import (
    with_attempt,
    with_each_present_task,
    with_outcome,
)

REPLACED = codes.ATTEMPT_ENDED.outcome(TaskOutcome, "Its pod cannot stay through a restart in place")


def begin_restart(inputs: Inputs, status: FrameworkStatus, restart: Restart) -> FrameworkStatus:
    """A task whose agent holds its pod goes on, so the outcome that it was given for the verdict is not stored."""
    status = with_attempt(status, restart=restart)
    moves_culprit = not restart.held_until and _is_same_culprit(status, restart.completion_status)
    repeater = status.attempt_status.triggering_task if moves_culprit else None

    def revived(role: RoleStatus, task: TaskStatus) -> TaskStatus:
        each = watched.watch(inputs, status, role, task)
        if task is repeater:
            nodes = tuple(filter(None, [task.attempt_status.pod_node_name]))
            return with_outcome(replace(task, failed_nodes=nodes or UNSET), REPLACED, inputs.stamp)
        if restart.leftovers_suspected:
            return with_outcome(task, REPLACED, inputs.stamp)
        if (outcome := task.attempt_status.completion_status) and outcome.code in codes.NODE_FAULTS:
            return task
        if each.phase is Phase.FAILED and each.pod and not each.pod.ending and not task.deletion_pending:
            is_news = watched.is_news(inputs, role.name, task)
            return with_attempt(task, completion_status=None, finish_time=None) if is_news else task
        return task

    return with_each_present_task(status, revived)


def give_up_on_pods(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    restart = status.attempt_status.restart
    if not (restart and status.attempt_status.is_stopping):
        return status
    fingerprints = _fingerprints(inputs.framework.spec)
    is_late = inputs.now >= replacement_time(inputs, restart)

    def checked(role: RoleStatus, task: TaskStatus) -> TaskStatus:
        each = watched.watch(inputs, status, role, task)
        if each.pod is None:  # with a UID it is only missing from the cache, and is being looked up
            may_stay = task.attempt_status.pod_uid is not None
        else:
            is_same = not each.pod.metadata.annotations.items().isdisjoint(fingerprints.get(role.name, ()))
            is_on_its_way = each.pod.spec.node_name and not each.is_missing(inputs)
            may_answer = each.phase is not Phase.ENDING if each.heard else is_on_its_way
            may_stay = is_same and (each.phase is Phase.STOPPED or (bool(may_answer) and not is_late))
        return task if may_stay else with_outcome(task, REPLACED, inputs.stamp)

    return with_each_present_task(status, checked)


def replacement_time(inputs: Inputs, restart: Restart) -> float:
    """A process that outlives SIGKILL, or an agent that does not answer, loses its pod then."""
    spec = inputs.framework.spec
    grace = max((wrappable.grace_sec(spec.recovery or Recovery(), role.task) for role in spec.task_roles), default=0)
    return max(restart.since.timestamp(), watched.listening_since(inputs)) + grace + times.AGENT_CALL_SEC


def _is_same_culprit(status: FrameworkStatus, outcome: FrameworkOutcome) -> bool:
    if not (status.previous_attempts and (last := status.previous_attempts[-1]).id == status.attempt_status.id):
        return False
    if codes.is_disruption(outcome) or codes.is_disruption(last.completion_status) or last.was_held:
        return False
    now, before = outcome.trigger, last.completion_status.trigger
    return bool(now and before and (now.task_role_name, now.task_index) == (before.task_role_name, before.task_index))


def _fingerprints(spec: FrameworkSpec) -> dict[str, list[tuple[str, str]]]:
    """By role, the annotations of which a pod must have one."""
    kinds = (names.IN_PLACE_ANNOTATION, True), (names.UPDATABLE_ANNOTATION, False)
    return {
        role.name: [(key, settings.fingerprint(spec, role.task, with_code)) for key, with_code in kinds]
        for role in spec.task_roles
    }
