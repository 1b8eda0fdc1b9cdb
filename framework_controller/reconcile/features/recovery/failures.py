"""A command that fails leaves its pod running, so the task's outcome comes from its agent's report."""

from datetime import UTC, datetime

from msgspec.structs import replace

from framework_controller.agent.protocol import Phase
from framework_controller.api import codes, names
from framework_controller.api.core import Terminated
from framework_controller.api.status import FailedTask, FrameworkOutcome, FrameworkStatus, TaskOutcome, TaskStatus
from framework_controller.reconcile.features.recovery import blame, watched, wrapping
from framework_controller.reconcile.features.recovery.watched import Watched
from framework_controller.reconcile.model import evidence
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.statuses import with_attempt, with_each_task, with_outcome

CULPRIT_WAIT_SEC = 5  # a victim may end sooner than the task that brought it down


def observe(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    status = _with_missing_shells(inputs, status)
    held, due = _held(inputs, status)
    if not held or inputs.now < due:
        return status
    failed = {each.task.instance_uid: with_reported_outcome(inputs, each) for each in held}
    status = with_each_task(status, lambda _, task: failed.get(task.instance_uid, task))
    return evidence.with_failures(status, [entry(inputs, each, failed[each.task.instance_uid]) for each in held])


def next_moment(inputs: Inputs, status: FrameworkStatus) -> float:
    return _held(inputs, status)[1]


def with_reported_outcome(inputs: Inputs, each: Watched) -> TaskStatus:
    """The outcome that its pod would have had without an agent."""
    if not (each.pod and each.current and (failure := each.current.report.failure)):
        return each.task
    end = Terminated(exit_code=failure.exit_code, reason=failure.reason, message=failure.message)
    container = each.pod.metadata.annotations.get(names.AGENT_ANNOTATION, "")
    ended_at = datetime.fromtimestamp(int(each.current.began_or_failed_at), UTC)
    return with_outcome(each.task, inputs.settings.classifier.of_container(each.pod, container, end), ended_at)


def entry(inputs: Inputs, each: Watched, failed: TaskStatus) -> FailedTask:
    outcome = failed.attempt_status.completion_status
    assert outcome
    return evidence.of_failure(
        each.role, failed, outcome, inputs.stamp, each.current.report.error if each.current else ""
    )


def with_trigger(inputs: Inputs, status: FrameworkStatus, outcome: FrameworkOutcome) -> FrameworkStatus:
    """Among many that fail at once, the culprit may have found no room in the evidence."""
    if outcome.succeeded or not (trigger := outcome.trigger):
        return status
    named = trigger.task_role_name, trigger.task_index
    failed = (each for each in watched.everyone(inputs, status) if not each.is_open)
    blamed = next((each for each in failed if (each.role, each.task.index) == named), None)
    return evidence.with_culprit(status, entry(inputs, blamed, blamed.task)) if blamed else status


def _held(inputs: Inputs, status: FrameworkStatus) -> tuple[list[Watched], float]:
    """The tasks whose agents have reported a failure, and when those count."""
    attempt = status.attempt_status
    if attempt.is_stopping or attempt.hang:
        return [], 0
    troubled = watched.with_failure_reported(inputs, status)
    held = [each for each in troubled if each.is_open and each.current]
    if not (held and all(map(blame.lost_peer, held))):
        return held, 0
    tasks = list(watched.everyone(inputs, status))
    has_cause = any(
        (outcome := each.task.attempt_status.completion_status)
        and not outcome.succeeded
        and watched.is_news(inputs, each.role, each.task)
        for each in tasks
    )
    if has_cause or not any(each.is_open and each.phase is not Phase.FAILED for each in tasks):
        return held, 0
    return held, min(each.current.began_or_failed_at for each in held if each.current) + CULPRIT_WAIT_SEC


def _with_missing_shells(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    """A shell finds the image's Python. Where there is none, nothing has run, and a pod without an agent follows."""
    lacking = [each for each in watched.unsteady(inputs, status) if _lacks_shell(inputs, each)]
    if not lacking:
        return status
    outcome = codes.AGENT_CANNOT_START.outcome(TaskOutcome, f"The image has no {wrapping.SHELL} to start the agent")
    uids, task_names = {each.task.instance_uid for each in lacking}, {each.name for each in lacking}
    status = with_each_task(
        status, lambda _, task: with_attempt(task, completion_status=outcome) if task.instance_uid in uids else task
    )
    innocent = tuple(each for each in status.attempt_status.failed_tasks if each.name not in task_names)
    roles = sorted({*(status.roles_without_agent or ()), *(each.role for each in lacking)})
    return replace(with_attempt(status, failed_tasks=innocent), roles_without_agent=tuple(roles))


def _lacks_shell(inputs: Inputs, each: Watched) -> bool:
    outcome = each.task.attempt_status.completion_status
    if not (outcome and outcome.pod and each.has_agent and watched.is_news(inputs, each.role, each.task)):
        return False
    ends = [end for end in outcome.pod.containers if end.reason in ("StartError", "ContainerCannotRun")]
    return not each.heard and any(wrapping.SHELL in end.message for end in ends)
