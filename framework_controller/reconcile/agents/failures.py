"""A command that fails leaves its pod running, so the task's outcome comes from its agent's report."""

from datetime import UTC, datetime

from framework_controller import times
from framework_controller.agent.protocol import Phase
from framework_controller.api import names
from framework_controller.api.core import Terminated
from framework_controller.api.status import FailedTask, FrameworkOutcome, FrameworkStatus, TaskStatus
from framework_controller.reconcile.agents import blame, checks, leases, watched
from framework_controller.reconcile.agents.watched import Watched
from framework_controller.reconcile.model import evidence
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.statuses import with_each_task, with_outcome


def observe(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    held, due = _held(inputs, status)
    if not held or inputs.now < due or leases.is_in_doubt(inputs, status):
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
    troubled = watched.with_failure_reported(inputs, status)
    held = [each for each in troubled if each.is_open and each.current]
    if held and (due := _end_of_checks(inputs, status)) > inputs.now:
        return held, due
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
    first_at = min(each.current.began_or_failed_at for each in held if each.current)
    return held, max(first_at + times.CULPRIT_WAIT_SEC, watched.awaited_until(inputs, status))


def _end_of_checks(inputs: Inputs, status: FrameworkStatus) -> float:
    """Whether a check has failed for its node or for itself depends on the others, so those are waited for."""
    if not (check := checks.in_force(inputs, status)):
        return 0
    heard = [each.current for each in watched.everyone(inputs, status) if each.current and each.is_open]
    return max(
        (each.at + check.timeout_sec for each in heard if each.report.is_checking and not each.lost_at), default=0
    )
