"""Which of a run's failed tasks brought it down. The controller and `frameworkctl` share this one rule."""

from collections.abc import Iterable, Sequence

from framework_controller.api import codes
from framework_controller.api.status import FailedTask, FrameworkAttempt, FrameworkOutcome, FrameworkStatus

_NODES_KEPT = 5


def culprit(outcome: FrameworkOutcome, failed_tasks: Sequence[FailedTask]) -> FailedTask | None:
    """The task that ended the run, unless it had only lost a peer and another has an error of its own."""
    if not (trigger := outcome.trigger) or outcome.succeeded:
        return None
    name = f"{trigger.task_role_name}-{trigger.task_index}"
    first = next((each for each in reversed(failed_tasks) if each.name == name), None)
    if first is None or not first.lost_peer:
        return first
    # One that was stopped with the rest may say anything as it goes, so it needs an error to be blamed.
    others = [each for each in failed_tasks if not each.lost_peer and (each.error or not was_stopped(each))]
    return min(others, key=lambda each: abs(each.finish_time - first.finish_time), default=first)


def was_stopped(task: FailedTask) -> bool:
    return task.code == codes.ATTEMPT_ENDED.number


def failed_for_good(attempt: FrameworkAttempt) -> list[str]:
    """The tasks whose last try failed by itself, such as worker-1."""
    return [
        f"{role.name}-{task.index}"
        for role in attempt.roles
        for task in role.task_statuses
        if (outcome := task.attempt_status.completion_status) and outcome.code not in (0, *codes.STOPS)
    ]


def failed_nodes(status: FrameworkStatus) -> list[str]:
    failed = [attempt for attempt in status.previous_attempts if not attempt.completion_status.succeeded]
    tasks = [task for attempt in failed for task in attempt.failed_tasks if not was_stopped(task)]
    return latest_nodes(each.node_name for each in sorted(tasks, key=lambda task: task.finish_time)) + latest_nodes(
        attempt.node_name for attempt in failed
    )


def latest_nodes(nodes: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(node for node in reversed(list(nodes)) if node))[:_NODES_KEPT][::-1]
