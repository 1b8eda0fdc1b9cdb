"""Ends of a container that are the agent's doing. They are never the user's failure, and cost no retry."""

from msgspec.structs import replace

from framework_controller.agent import protocol
from framework_controller.api import codes, names
from framework_controller.api.status import FrameworkStatus, TaskOutcome
from framework_controller.reconcile.agents import settings, watched
from framework_controller.reconcile.agents.watched import Watched
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.statuses import with_attempt, with_each_task, with_outcome

_NO_SHELL = codes.AGENT_CANNOT_START.outcome(TaskOutcome, f"The image has no {settings.SHELL} to start the agent")
_NO_RUN = codes.RESTART_INTERRUPTED.outcome(TaskOutcome, "Its agent ended between two runs of the command")


def observe(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    tasks = [each for each in watched.unsteady(inputs, status) if each.has_agent]
    # A shell finds the image's Python. Where there is none, nothing has run, and a pod without an agent follows.
    if lacking := [each for each in tasks if _lacks_shell(inputs, each)]:
        roles = sorted({*(status.roles_without_agent or ()), *(each.role for each in lacking)})
        status = replace(excused(inputs, status, lacking, _NO_SHELL), roles_without_agent=tuple(roles))
    idle = [each for each in tasks if _has_just_given_up(inputs, each)]
    return excused(inputs, status, idle, _NO_RUN) if idle else status


def ended_between_runs(inputs: Inputs, status: FrameworkStatus) -> list[Watched]:
    return [each for each in watched.unsteady(inputs, status) if each.task.attempt_status.completion_status == _NO_RUN]


def excused(inputs: Inputs, status: FrameworkStatus, tasks: list[Watched], outcome: TaskOutcome) -> FrameworkStatus:
    ended = {
        each.task.instance_uid: with_attempt(with_outcome(each.task, outcome, inputs.stamp), completion_status=outcome)
        for each in tasks
    }
    status, theirs = with_each_task(status, lambda _, task: ended.get(task.instance_uid, task)), {e.name for e in tasks}
    stored = inputs.framework.status.attempt_status.failed_tasks if inputs.framework.status else ()
    kept = (each for each in status.attempt_status.failed_tasks if each.name not in theirs or each in stored)
    return with_attempt(status, failed_tasks=tuple(kept))


def _lacks_shell(inputs: Inputs, each: Watched) -> bool:
    outcome = each.task.attempt_status.completion_status
    if not (outcome and outcome.pod and watched.is_news(inputs, each.role, each.task)):
        return False
    ends = [end for end in outcome.pod.containers if end.reason in ("StartError", "ContainerCannotRun")]
    return not each.heard and any(settings.SHELL in end.message for end in ends)


def _has_just_given_up(inputs: Inputs, each: Watched) -> bool:
    """The task has no outcome yet if another container keeps its pod running."""
    outcome = each.task.attempt_status.completion_status
    if not each.pod or (outcome and (outcome.code <= 0 or not watched.is_news(inputs, each.role, each.task))):
        return False
    name = each.pod.metadata.annotations[names.AGENT_ANNOTATION]
    ends = (container.state.terminated for container in each.pod.status.container_statuses if container.name == name)
    return any(end and end.exit_code and end.message.rstrip().endswith(protocol.NO_RESULT) for end in ends)
