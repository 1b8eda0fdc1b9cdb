"""Move each task of an attempt as far as it can go now."""

from dataclasses import dataclass

from msgspec.structs import replace

from framework_controller.api import codes
from framework_controller.api.spec import TaskSpec
from framework_controller.api.status import (
    FailedTask,
    FrameworkStatus,
    RoleStatus,
    State,
    TaskAttempt,
    TaskOutcome,
    TaskStatus,
)
from framework_controller.reconcile.advance import steps
from framework_controller.reconcile.advance.transitions import move
from framework_controller.reconcile.model import evidence, rescale, retry
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.ownership import awaits_watch
from framework_controller.reconcile.model.plan import Notice, TaskRemoved, TaskRetried
from framework_controller.reconcile.model.statuses import (
    fresh_uids,
    new_task,
    with_attempt,
    with_each_task,
    with_each_unsteady_task,
    with_outcome,
)
from framework_controller.reconcile.model.timing import earliest

_ATTEMPT_ENDED = codes.ATTEMPT_ENDED.outcome(TaskOutcome, "Stopped because the Framework's attempt ended")


@dataclass(frozen=True)
class Advanced:
    status: FrameworkStatus
    notices: tuple[Notice, ...] = ()
    wake_at: float | None = None


def advance_tasks(inputs: Inputs, status: FrameworkStatus) -> Advanced:
    is_ending = status.attempt_status.completion_status is not None
    retries_are_over = bool(status.attempt_status.run_outcome or status.attempt_status.save)
    specs = {} if retries_are_over else {role.name: role.task for role in inputs.framework.spec.task_roles}
    retried: list[TaskRetried] = []
    stopped: list[FailedTask] = []
    retry_times: list[float] = []

    def advance(role: RoleStatus, task: TaskStatus) -> TaskStatus:
        if task.state is State.COMPLETED:
            return task
        if task.attempt_status.completion_status is None and not is_ending:
            return _follow_pod(inputs, task)
        task = steps.note_outcome(inputs, with_outcome(task, _ATTEMPT_ENDED, inputs.stamp))
        if task.state is not State.ATTEMPT_COMPLETED:
            pods, name, uid = inputs.children.pods, task.attempt_status.pod_name, task.attempt_status.pod_uid
            task = steps.follow_removal(inputs, task, pods, name, uid)
            if task.state is not State.ATTEMPT_COMPLETED:
                return task
            cached = pods.find(name, uid)
            if cached and (last_words := evidence.of_stopped(role.name, task, cached.latest, inputs.stamp)):
                stopped.append(last_words)
        decision = retry.decide_for_task(specs.get(role.name), task)
        if decision is None:
            return move(task, State.COMPLETED, inputs.stamp)
        task = steps.with_delay(task, retry.backoff_sec(task, decision))
        if inputs.framework.metadata.deleting:
            return task
        if inputs.now < (due := retry.due_at(task)):
            retry_times.append(due)
            return task
        retried.append(TaskRetried(role, task))
        return _next_attempt(inputs, task, specs[role.name], decision)

    roles = status.attempt_status.roles
    shrinking = {role.name for role in roles if any(task.deletion_pending for task in inputs.steady.unsteady(role))}
    status = with_each_task(status, advance) if is_ending else with_each_unsteady_task(inputs, status, advance)
    status = evidence.with_failures(status, stopped)
    status, removed = _without_scaled_away(inputs, status, shrinking)
    return Advanced(status, (*retried, *removed), earliest(retry_times))


def _follow_pod(inputs: Inputs, task: TaskStatus) -> TaskStatus:
    cached = inputs.children.pods.find(task.attempt_status.pod_name, task.attempt_status.pod_uid)
    if cached is None or cached.latest is None or task.state not in steps.BEFORE_OUTCOME:
        return task
    if awaits_watch(task.state, cached):
        return move(task, State.CREATION_REQUESTED, inputs.stamp)
    phase = cached.latest.status.phase
    return steps.follow_child(inputs, task, phase == "Running" or (phase == "Unknown" and task.state is State.RUNNING))


def _next_attempt(inputs: Inputs, task: TaskStatus, spec: TaskSpec, decision: retry.Retry) -> TaskStatus:
    attempt, counts = task.attempt_status, retry.counts_after(task, decision)
    if spec.retry_policy.avoid_failed_nodes:
        task = evidence.with_failed_node(task)
    if task.run_time is None and (outcome := attempt.completion_status) and outcome.pod and outcome.pod.containers:
        task = replace(task, has_run=True)
    following = TaskAttempt(id=counts.total_retried_count, start_time=inputs.stamp, pod_name=attempt.pod_name)
    task = replace(task, retry_policy_status=counts, attempt_status=following)
    return move(task, State.CREATION_PENDING, inputs.stamp)


def _without_scaled_away(
    inputs: Inputs, status: FrameworkStatus, shrinking: set[str]
) -> tuple[FrameworkStatus, list[TaskRemoved]]:
    """Such a task leaves once its pod has gone. If the role has grown again since, a new task takes its index."""
    specs = rescale.wanted_roles(inputs)
    is_ending, uids = status.attempt_status.completion_status is not None, fresh_uids(inputs, "successors")
    roles, removed = [], []
    for role in status.attempt_status.roles:
        if role.name not in shrinking and role.name in specs:
            roles.append(role)
            continue
        tasks, wanted = list(role.task_statuses), rescale.wanted_size(inputs, role)
        for task in reversed(
            [each for each in inputs.steady.unsteady(role) if each.deletion_pending and each.state is State.COMPLETED]
        ):
            if task.index >= wanted and task is tasks[-1]:
                removed.append(TaskRemoved(role, tasks.pop()))
            elif task.index < wanted and not is_ending:
                removed.append(TaskRemoved(role, task))
                tasks[task.index] = new_task(inputs, role.name, task.index, next(uids))
        if tasks or role.name in specs:
            roles.append(replace(role, task_statuses=tuple(tasks)))
    return with_attempt(status, task_role_statuses=tuple(roles)), removed
