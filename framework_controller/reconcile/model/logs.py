"""Whose log is read before its pod goes: for the error in it, and to keep its end. A kubelet reports only 2 KB."""

from collections.abc import Iterator
from typing import NamedTuple

from framework_controller import times
from framework_controller.agent.protocol import Phase
from framework_controller.api import codes, names
from framework_controller.api.core import ContainerStatus, Pod
from framework_controller.api.culprit import culprit, was_stopped
from framework_controller.api.runs import LogId, RunId, earlier_runs
from framework_controller.api.status import FailedTask, FrameworkAttempt, FrameworkStatus, RolePhase, TaskStatus
from framework_controller.reconcile.model.actions import KeepLog, ReadLog, Remainder
from framework_controller.reconcile.model.children import Cached
from framework_controller.reconcile.model.inputs import Inputs

_MOST_BYSTANDERS = 32


class _Source(NamedTuple):
    id: LogId
    task: TaskStatus
    cached: Cached[Pod]
    container: ContainerStatus


def requests(inputs: Inputs, status: FrameworkStatus) -> list[ReadLog | KeepLog]:
    """Each is tried once, so that a log never holds a job up for long."""
    if not inputs.settings.keeps_logs or inputs.framework.metadata.deleting:
        return []
    attempt = status.attempt_status
    to_keep = [each for each in _worth_keeping(inputs, attempt) if each.cached.kept_run != attempt.restart_count]
    to_read = [*(each for each in to_keep if _goes(each)), *_suspects(inputs, attempt)]
    if reads := {e.cached.uid: _reading(inputs, e) for e in to_read if not e.cached.log_of(attempt.restart_count)}:
        return list(reads.values())
    return [_keeping(inputs, status, each) for each in to_keep if _goes(each) or _has_stopped(each, attempt)]


def blamed(attempt: FrameworkAttempt) -> FailedTask | None:
    outcome = attempt.run_outcome
    return culprit(outcome, attempt.failed_tasks) if outcome and outcome.code not in codes.PAUSES else None


def awaited_until(inputs: Inputs, attempt: FrameworkAttempt) -> float:
    """Once all pods have gone, the last lines of one may still be on their way into the ConfigMap."""
    ends = (task.transition_time.timestamp() for task in attempt.tasks) if inputs.expectations.followed else ()
    return max((each + 1 + times.LOG_READING_SEC for each in ends), default=0)


def _worth_keeping(inputs: Inputs, attempt: FrameworkAttempt) -> Iterator[_Source]:
    """While the run goes on, also those of the tasks that have failed in it."""
    failed = () if attempt.run_outcome else ((each.task_role_name, each.task_index) for each in attempt.failed_tasks)
    for role, index in dict.fromkeys((*_foremost(inputs, attempt), *failed)):
        task = attempt.task(role, index)
        if task and (attempt.run_outcome or task.attempt_status.completion_status):
            yield from _source(inputs, attempt, role, task)


def _foremost(inputs: Inputs, attempt: FrameworkAttempt) -> Iterator[tuple[str, int]]:
    """The chief, the culprit, and the first task of each role whose stage is over."""
    if chief := inputs.framework.spec.chief:
        yield chief
    if at_fault := blamed(attempt):
        yield at_fault.task_role_name, at_fault.task_index
    yield from ((role.name, 0) for role in attempt.roles if role.phase is RolePhase.OVER)


def _suspects(inputs: Inputs, attempt: FrameworkAttempt) -> Iterator[_Source]:
    """An agent that reports a failure has searched the output itself, so a restart need not wait for its kubelet."""
    if not (first := blamed(attempt)):
        return
    others = [(each.task_role_name, each.task_index) for each in attempt.failed_tasks if not was_stopped(each)]
    # The task at fault has written its error already, even if its kubelet has yet to report it.
    everyone = ((role.name, task.index) for role in attempt.roles for task in role.task_statuses[:_MOST_BYSTANDERS])
    others += list(everyone)[:_MOST_BYSTANDERS] if first.lost_peer else ()
    for role, index in dict.fromkeys(((first.task_role_name, first.task_index), *others)):
        for each in _source(inputs, attempt, role, task) if (task := attempt.task(role, index)) else ():
            if not (each.cached.agent and each.cached.agent.report.failure):
                yield each


def _source(inputs: Inputs, attempt: FrameworkAttempt, role: str, task: TaskStatus) -> Iterator[_Source]:
    own = task.attempt_status
    cached = None if own.node_lost or own.lease else inputs.children.pods.find(own.pod_name, own.pod_uid)
    if not (cached and cached.latest and cached.latest.spec.node_name):
        return
    container = _container(cached.latest, has_heard_agent=cached.agent is not None)
    if container and (cached.log_of(attempt.restart_count) or (cached.present and not cached.deletion_asked)):
        yield _Source(LogId(RunId.of(attempt), role, task.index, own.id), task, cached, container)


def _container(pod: Pod, has_heard_agent: bool) -> ContainerStatus | None:
    """The one that failed, or else the main one. An agent may report its end before the kubelet reports its start."""
    started = [each for each in pod.own_containers if not each.state.waiting or each.last_state.terminated]
    failed = [each for each in started if (end := each.state.terminated) and end.exit_code]
    first = next((each.name for each in pod.spec.containers), "")
    name = pod.metadata.annotations.get(names.MAIN_CONTAINER_ANNOTATION, first)
    main = [each for each in started if each.name == name] or [ContainerStatus(name=name)] * has_heard_agent
    return next(iter(failed or main or started[::-1]), None)


def _goes(source: _Source) -> bool:
    return source.task.attempt_status.completion_status is not None


def _has_stopped(source: _Source, attempt: FrameworkAttempt) -> bool:
    report = source.cached.agent and source.cached.agent.report
    return bool(report and (report.restart_count, report.phase) == (attempt.restart_count, Phase.STOPPED))


def _reading(inputs: Inputs, source: _Source) -> ReadLog:
    spec, is_whole = inputs.framework.spec, bool(source.container.state.terminated)
    is_chief = spec.chief == (source.id.role, source.id.task_index)
    metrics = tuple(spec.metrics.items()) if spec.metrics and is_chief and is_whole else ()
    return ReadLog(source.cached.name, source.cached.uid, source.container.name, source.id.run, is_whole, metrics)


def _keeping(inputs: Inputs, status: FrameworkStatus, source: _Source) -> KeepLog:
    """A pod that stays has its log for a while yet, so a restart in place does not wait for any of this."""
    log = source.cached.log_of(source.id.run.restart_count) if _goes(source) else None
    remainder = Remainder.READ if log is None else Remainder.NONE if log.is_whole else Remainder.FOLLOW
    runs = frozenset((*earlier_runs(status), source.id.run))
    foremost = frozenset(_foremost(inputs, status.attempt_status))
    pod, text = source.cached, log.text if log else b""
    return KeepLog(pod.name, pod.uid, source.container.name, source.id, text, remainder, runs, foremost)
