"""What outlasts an attempt: which tasks failed, where, and their last words."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from msgspec import UNSET
from msgspec.structs import replace

from framework_controller.agent import lastwords
from framework_controller.api import codes
from framework_controller.api.core import Pod
from framework_controller.api.culprit import culprit, latest_nodes, was_stopped
from framework_controller.api.status import (
    FailedTask,
    FrameworkStatus,
    Outcome,
    PausedRun,
    PreviousAttempt,
    TaskOutcome,
    TaskStatus,
)
from framework_controller.pods import stop_mark
from framework_controller.reconcile.model import retry
from framework_controller.reconcile.model.children import Ending, LastWords
from framework_controller.reconcile.model.statuses import with_attempt
from framework_controller.reconcile.model.trimming import tail, trim_diagnostics

ATTEMPTS_KEPT = 10
TAIL_CHARACTERS = 1000
_FIRST_KEPT, _LAST_KEPT = 4, 2
_KEPT = _FIRST_KEPT + _LAST_KEPT


def words_of(outcome: TaskOutcome) -> str:
    return outcome.log_tail if outcome.pod else ""


def read(words: str, error: str = "") -> LastWords:
    """`error` is one that is known already. Of an error that is about a lost peer, one line says enough."""
    error = error or lastwords.find_error(words)
    if lastwords.is_about_peer(error or words):
        return LastWords(lastwords.headline(error)[:TAIL_CHARACTERS], are_about_peer=True)
    return LastWords(error, are_about_peer=False)


def of_failure(
    role: str, task: TaskStatus, outcome: TaskOutcome, now: datetime, error: str = "", known: Ending | None = None
) -> FailedTask:
    words = words_of(outcome)
    last_words = known.last_words if known and known.outcome is outcome else read(words, error)
    return _explained(of_task(role, task, outcome, task.attempt_status.finish_time or now, words), last_words)


def of_stopped(role: str, task: TaskStatus, pod: Pod | None, now: datetime) -> FailedTask | None:
    """For a task whose pod has just gone. If it was stopped with its attempt, it counts only with last words."""
    outcome = task.attempt_status.completion_status
    if not (pod and outcome and outcome.code == codes.ATTEMPT_ENDED.number):
        return None
    ends = [container.state.terminated for container in pod.own_containers]
    words = next((end.message for end in reversed(ends) if end and end.exit_code and end.message), "")
    words = words.replace(f"{stop_mark.MARK}\n", "")
    finished = pod.finished_at or task.attempt_status.finish_time or now
    return _explained(of_task(role, task, outcome, finished, words), read(words)) if words else None


def with_failures(status: FrameworkStatus, new: Sequence[FailedTask]) -> FrameworkStatus:
    """The first to fail has often only lost a peer, and the culprit may be among those that were stopped."""
    if not new:
        return status
    old, outcome = status.attempt_status.failed_tasks, status.attempt_status.run_outcome
    known = {each.name for each in old}
    everyone = _in_order((*old, *(each for each in new if not (was_stopped(each) and each.name in known))))
    own = [each for each in everyone if not was_stopped(each)]
    kept = own[:_FIRST_KEPT] + own[_FIRST_KEPT:][-_LAST_KEPT:]
    if outcome and not outcome.succeeded and outcome.code not in (*codes.PAUSES, codes.STOPPED.number):
        kept += filter(was_stopped, everyone)
    status = with_attempt(status, failed_tasks=_in_order(kept[:_KEPT]))
    blamed = outcome and culprit(outcome, everyone)
    return with_culprit(status, blamed) if blamed else status


def with_culprit(status: FrameworkStatus, blamed: FailedTask) -> FrameworkStatus:
    """It takes the place of the last of the others, if there is no room."""
    kept = status.attempt_status.failed_tasks
    if any((each.name, each.finish_time) == (blamed.name, blamed.finish_time) for each in kept):
        return status
    return with_attempt(status, failed_tasks=_in_order((*kept[: _KEPT - 1], blamed)))


def with_error(status: FrameworkStatus, role: str, task: TaskStatus, error: str, now: datetime) -> FrameworkStatus:
    """For an error that was found in the task's log."""
    kept, outcome = status.attempt_status.failed_tasks, task.attempt_status.completion_status
    if outcome and codes.is_disruption(outcome):  # whatever it said as it went, the cluster was the cause
        return status
    known = next((each for each in reversed(kept) if each.name == f"{role}-{task.index}"), None)
    if known:
        # A kubelet's few lines may hold only what JAX says of its peers, long after the task's own error.
        renewed = known if known.error and not known.lost_peer else _explained(known, read("", error))
        return with_attempt(status, failed_tasks=tuple(renewed if each is known else each for each in kept))
    return with_failures(status, [of_failure(role, task, outcome, now, error)] if outcome and outcome.code else [])


def archive(status: FrameworkStatus) -> FrameworkStatus:
    """Before a retry replaces the attempt, or its run."""
    attempt = status.attempt_status
    outcome = attempt.completion_status
    if outcome is None or (retry.is_faultless(outcome) and not attempt.run_time):
        return status
    if retry.is_faultless(outcome):
        paused = PausedRun(id=attempt.id, restart_count=attempt.restart_count, phrase=outcome.phrase)
        return replace(status, paused_runs=(*(status.paused_runs or ()), paused)[-ATTEMPTS_KEPT:])
    trigger = attempt.triggering_task
    entry = PreviousAttempt(
        id=attempt.id,
        start_time=attempt.run_start,
        run_time=attempt.restart_time or attempt.run_time,
        completion_time=attempt.completion_time,
        completion_status=trim_diagnostics(outcome, TAIL_CHARACTERS),
        node_name=(trigger and trigger.attempt_status.pod_node_name) or "",
        failed_tasks=attempt.failed_tasks,
        restart_count=attempt.restart_count,
        finish_time=attempt.finish_time,
        progress=status.progress if status.progress and status.progress.time >= attempt.run_start else UNSET,
        hang=attempt.hang,
        absent_rank=attempt.absent_rank,
    )
    return replace(status, previous_attempts=(*status.previous_attempts, entry)[-ATTEMPTS_KEPT:])


def with_failed_node(task: TaskStatus) -> TaskStatus:
    attempt = task.attempt_status
    if attempt.completion_status is None or attempt.completion_status.succeeded:
        return task
    return replace(task, failed_nodes=tuple(latest_nodes((*(task.failed_nodes or ()), attempt.pod_node_name))))


def of_task(role: str, task: TaskStatus, outcome: Outcome, finished: datetime, words: str) -> FailedTask:
    return FailedTask(
        task_role_name=role,
        task_index=task.index,
        node_name=task.attempt_status.pod_node_name or "",
        code=outcome.code,
        phrase=outcome.phrase,
        finish_time=finished,
        log_tail=tail(words, TAIL_CHARACTERS),
        task_attempt_id=task.attempt_status.id or UNSET,
    )


def _explained(entry: FailedTask, last_words: LastWords) -> FailedTask:
    return replace(entry, error=last_words.error or UNSET, lost_peer=last_words.are_about_peer or UNSET)


def _in_order(tasks: Iterable[FailedTask]) -> tuple[FailedTask, ...]:
    return tuple(sorted(tasks, key=lambda each: each.finish_time))
