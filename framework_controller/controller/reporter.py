"""Tell the world what a stored status says has happened: in the log, as Events and in the metrics."""

import time
from datetime import datetime

import structlog

from framework_controller.api import codes, goodput, names
from framework_controller.api.framework import Framework
from framework_controller.api.names import some
from framework_controller.api.status import Activity, FrameworkOutcome, FrameworkStatus, RolePhase, State
from framework_controller.controller.metrics import Metrics
from framework_controller.controller.snapshots import Snapshots
from framework_controller.kube.events import Event, EventSender
from framework_controller.reconcile.model.blocker import Blocker
from framework_controller.reconcile.model.plan import FrameworkRetried, Notice, TaskRetried

log = structlog.get_logger()


class Reporter:
    def __init__(self, snapshots: Snapshots, events: EventSender, metrics: Metrics) -> None:
        self._snapshots = snapshots
        self._events = events
        self._metrics = metrics

    def stored(self, framework: Framework, status: FrameworkStatus, notices: tuple[Notice, ...]) -> None:
        """`framework` is as it was before the write, which may have passed through several attempts."""
        for notice in notices:
            self._snapshots.notice(framework, notice)
        self._report_task_retries(framework, [each for each in notices if isinstance(each, TaskRetried)])
        self._report_recovery(framework, status)
        self._report_lineup(framework, status)
        self._report_node_faults(framework, status)
        before = framework.status
        for after in (*(each.before for each in notices if isinstance(each, FrameworkRetried)), status):
            if before and before.attempt_status.id != after.attempt_status.id:
                outcome = before.attempt_status.completion_status
                if outcome and outcome.code not in codes.PAUSES:
                    self._metrics.retries.labels("framework").inc()
                    self._tell(framework, "Retrying", f"Attempt {before.attempt_status.id} is followed by another")
                before = None
            self._report_attempt(framework, before, after)
            before = after

    def gone(self, key: tuple[str, str]) -> None:
        self._metrics.gpu_time.forget(key)

    def explain(self, framework: Framework, new_blockers: list[Blocker]) -> None:
        for each in new_blockers:
            self._tell(framework, each.reason, each.text, warning=each.stalls or each.warns)

    def _report_attempt(self, framework: Framework, before: FrameworkStatus | None, after: FrameworkStatus) -> None:
        was, attempt = before.attempt_status if before else None, after.attempt_status
        outcome = attempt.completion_status
        changed_state = before is None or before.state is not after.state
        if changed_state:
            _log(framework, after.state.value, attempt.id, outcome)
        if attempt.config_map_uid and not (was and was.config_map_uid):
            self._tell(framework, "AttemptStarted", f"Attempt {attempt.id} has started")
        if framework.spec.gang and attempt.admit_time and not (was and was.admit_time):
            waited = (attempt.admit_time - _queued_at(after)).total_seconds()
            team = self._metrics.team_of(framework.metadata.namespace)
            self._metrics.gang_wait.labels(framework.queue, team).observe(waited)
            self._tell(framework, "Admitted", f"Every pod has a node, after {waited:.0f} s in queue {framework.queue}")
        if attempt.run_time and not (was and was.run_time):
            self._metrics.time_to_start.observe((attempt.run_time - attempt.start_time).total_seconds())
        if outcome and not (was and was.completion_status):
            self._metrics.outcomes.labels(outcome.code, outcome.phrase).inc()
            if outcome.code in codes.PAUSES:
                self._tell(framework, outcome.phrase, outcome.diagnostics, warning=bool(outcome.trigger))
            elif not outcome.succeeded:
                self._tell(framework, "AttemptFailed", f"Attempt {attempt.id}: {_describe(outcome)}", warning=True)
        if outcome and changed_state and after.state is State.COMPLETED:
            self._tell(framework, outcome.type.name, _describe(outcome), warning=not outcome.succeeded)

    def _report_recovery(self, framework: Framework, after: FrameworkStatus) -> None:
        metrics, before, attempt = self._metrics, framework.status, after.attempt_status
        metrics.gpu_time.stored(framework, after, time.time())
        if before is None:
            return
        was = before.attempt_status
        if attempt.hang and not was.hang:
            metrics.hangs.inc()
        outcome = attempt.run_outcome
        if outcome and attempt.is_stopping and not was.is_stopping and outcome.code not in codes.PAUSES:
            _log(framework, "RunFailed", attempt.id, outcome)
            self._tell(framework, "RunFailed", f"Attempt {attempt.id}: {_describe(outcome)}", warning=True)
        if attempt.id == was.id and attempt.restart_count > was.restart_count and not attempt.completion_status:
            metrics.restarts.inc()
            _log(framework, "RestartedInPlace", attempt.id, restart=attempt.restart_count)
            self._tell(framework, "RestartedInPlace", f"Attempt {attempt.id} has had restart {attempt.restart_count}")
        if after.activity is Activity.RUNNING and before.activity is not Activity.RUNNING:
            # Failures that follow each other with no work between are one outage.
            told = {(each.id, each.restart_count) for each in before.previous_attempts if each.recovery_time}
            ended = [
                each
                for each in after.previous_attempts
                if each.recovery_time and (each.id, each.restart_count) not in told
            ]
            if ended and (began := ended[0].finish_time) and (resumed := ended[0].recovery_time):
                means = "restart_in_place" if ended[-1].in_place else "retry"
                if not goodput.stretches_of(after, Activity.SUSPENDED, began, resumed):
                    metrics.recovery.labels(means).observe((resumed - began).total_seconds())

    def _report_lineup(self, framework: Framework, after: FrameworkStatus) -> None:
        before, attempt = framework.status, after.attempt_status
        if not before or before.attempt_status.id != attempt.id:
            return
        if attempt.stage != before.attempt_status.stage:
            roles = some((role.name for role in attempt.roles if role.is_member), 5)
            self._tell(framework, "StageBegan", f"Stage {attempt.stage} has begun, with {roles}")
        if after.resizing != before.resizing:
            sizes = (f"{role.name} has {role.task_number} tasks" for role in attempt.present_roles if role.task_number)
            self._tell(framework, "Resized", some(sizes, 5))

    def _report_node_faults(self, framework: Framework, after: FrameworkStatus) -> None:
        before = framework.status and framework.status.node_faults
        if not after.node_faults or after.node_faults == before:
            return
        known = {(each.node_name, each.time): each for each in before.latest} if before else {}
        for fault in after.node_faults.latest:
            if not (was := known.get((fault.node_name, fault.time))):
                self._metrics.node_faults.labels(fault.code).inc()
                self._tell(
                    framework,
                    "NodeFault",
                    f"{fault.task} leaves {fault.node_name}, which {fault.evidence}",
                    warning=True,
                )
            if fault.moved_to and not (was and was.moved_to):
                self._tell(framework, "TaskMoved", f"{fault.task} has moved from {fault.node_name} to {fault.moved_to}")

    def _report_task_retries(self, framework: Framework, retries: list[TaskRetried]) -> None:
        if not retries:
            return
        self._metrics.retries.labels("task").inc(len(retries))
        first = retries[0]
        outcome = first.before.attempt_status.completion_status
        others = f", and so are {len(retries) - 1} more" if len(retries) > 1 else ""
        cause = f" after {outcome.phrase} ({outcome.code})" if outcome else ""
        self._tell(framework, "TaskRetrying", f"{first.role.name}-{first.before.index} is retried{cause}{others}")

    def _tell(self, framework: Framework, reason: str, message: str, warning: bool = False) -> None:
        metadata = framework.metadata
        subject = {"namespace": metadata.namespace, "name": metadata.name, "uid": metadata.uid}
        self._events.send(
            Event(subject | {"apiVersion": names.API_VERSION, "kind": names.KIND}, reason, message, warning)
        )


def _log(framework: Framework, event: str, attempt: int, outcome: FrameworkOutcome | None = None, **more: int) -> None:
    key = f"{framework.metadata.namespace}/{framework.metadata.name}"
    fields = {"code": outcome.code, "phrase": outcome.phrase} if outcome else {}
    log.info(event, framework=key, attempt=attempt, **fields, **more)


def _queued_at(status: FrameworkStatus) -> datetime:
    """Yields begin new attempts, but not a new wait. A later stage waits from the end of the last."""
    failed = [each for each in status.previous_attempts if each.completion_status.code not in codes.PAUSES]
    over = [role for role in status.attempt_status.roles if role.phase is RolePhase.OVER]
    ends = [
        *(each.completion_time for each in failed),
        *(t.completion_time for role in over for t in role.task_statuses),
    ]
    return max(filter(None, ends), default=status.start_time)


def _describe(outcome: FrameworkOutcome) -> str:
    return f"{outcome.summary}: {outcome.diagnostics}"
