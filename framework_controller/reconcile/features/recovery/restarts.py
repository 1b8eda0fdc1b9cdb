"""A Framework retry that keeps the pods.

    a verdict -> Stopping -> the restart count rises -> Starting -> the agents run the command again

The count rises only when every task's agent has confirmed that nothing of the run is left, or its pod has gone. Pods
are created only after that, so no two runs overlap. A pod that cannot stay goes to a new task, as in any retry.
"""

from dataclasses import dataclass

from msgspec import UNSET
from msgspec.structs import replace

from framework_controller import times
from framework_controller.agent.protocol import Phase
from framework_controller.api import codes, names
from framework_controller.api.addresses import needs_addresses
from framework_controller.api.backoff import LONGEST_RESERVED_DELAY_SEC
from framework_controller.api.spec import Gang
from framework_controller.api.status import (
    FrameworkOutcome,
    FrameworkStatus,
    Restart,
    RestartPhase,
    RoleStatus,
    State,
    TaskStatus,
)
from framework_controller.reconcile.features.recovery import filing, keeping, leftovers, watched
from framework_controller.reconcile.features.recovery.watched import CALL_SEC, Watched
from framework_controller.reconcile.model import logs, retry
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.ownership import stray_pods
from framework_controller.reconcile.model.statuses import (
    fresh_uids,
    new_task,
    with_attempt,
    with_each_present_task,
    with_outcome,
)
from framework_controller.reconcile.model.timing import Recheck
from framework_controller.reconcile.model.verdict import Answer, Verdict, ends_with

_OWN_STOPS = (codes.RESIZED.number, codes.RESTART_INTERRUPTED.number)


@dataclass(frozen=True)
class _GivenUp(Verdict):
    """The failure ends the attempt after all, and is counted as that."""


def overdue(inputs: Inputs, status: FrameworkStatus) -> Answer:
    """The pods that stay hold their GPUs, so they do not wait for ever for one that cannot end, or finds no node."""
    spec, restart = inputs.framework.spec, status.attempt_status.restart
    if not restart:
        return None
    timeout = (spec.gang or Gang()).placement_timeout_sec
    if restart.phase is RestartPhase.STOPPING:
        due = max(restart.since.timestamp() + timeout, keeping.replacement_time(inputs, restart) + CALL_SEC)
        if spec.is_held:
            return _GivenUp(restart.completion_status)
        if not not_stopped(inputs, status):
            return None
        return Recheck(due) if inputs.now < due else _GivenUp(restart.completion_status)
    attempts = (task.attempt_status for task in status.attempt_status.present_tasks)
    unplaced = [each for each in attempts if not each.pod_node_name]
    if not unplaced:
        return None
    if inputs.now < (due := restart.since.timestamp() + timeout):
        return Recheck(due)
    return ends_with(codes.YIELDED, f"the new pod {unplaced[0].pod_name} found no node in {timeout} s")


def intercept(
    inputs: Inputs, status: FrameworkStatus, verdict: Verdict | None
) -> tuple[FrameworkStatus, Verdict | None]:
    if verdict and status.attempt_status.is_stopping and not isinstance(verdict, _GivenUp):
        return with_attempt(filing.close_run(inputs, status), restart=UNSET), verdict
    if verdict:
        status = with_attempt(status, restart=UNSET)
        restart = None if isinstance(verdict, _GivenUp) else _restart_for(inputs, status, verdict.outcome)
        if restart is None:
            return status, verdict
        status = keeping.begin_restart(inputs, status, restart)
    return keeping.give_up_on_pods(inputs, status) if status.attempt_status.is_stopping else status, None


def advance(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    attempt = status.attempt_status
    if attempt.is_stopping and attempt.restart and _is_over(inputs, status):
        if inputs.now < _earliest_start(inputs, status) or inputs.framework.metadata.deleting:
            return status
        starting = replace(attempt.restart, phase=RestartPhase.STARTING, since=inputs.stamp)
        status = with_attempt(_with_new_tasks(inputs, status), restart=starting)
    attempt = status.attempt_status
    if attempt.restart and not attempt.is_stopping and not not_started(inputs, status):
        return with_attempt(status, restart=UNSET, restart_time=inputs.stamp)
    return status


def next_moment(inputs: Inputs, status: FrameworkStatus) -> float | None:
    restart = status.attempt_status.restart
    if not (restart and status.attempt_status.is_stopping):
        return None
    overdue_at = (each.overdue_at(inputs) or 0 for each in not_stopped(inputs, status))
    moments = _earliest_start(inputs, status), keeping.replacement_time(inputs, restart), *overdue_at
    return min((each for each in moments if each > inputs.now), default=None)


def not_stopped(inputs: Inputs, status: FrameworkStatus) -> list[Watched]:
    return [
        each
        for each in watched.everyone(inputs, status)
        if (each.phase is not Phase.STOPPED if each.is_open else each.task.state is not State.COMPLETED)
    ]


def not_started(inputs: Inputs, status: FrameworkStatus) -> list[Watched]:
    """Those without an address, if tasks know of each other. A new pod's init container may itself wait for a peer."""
    if not needs_addresses(inputs.framework.spec):
        return []
    return [
        each
        for each in watched.everyone(inputs, status)
        if each.task.state is not State.COMPLETED
        and not each.task.deletion_pending
        and not (each.is_open and each.task.attempt_status.pod_ip)
    ]


def _restart_for(inputs: Inputs, status: FrameworkStatus, outcome: FrameworkOutcome) -> Restart | None:
    framework, spec = inputs.framework, inputs.framework.spec
    is_tasks_fault = bool(outcome.trigger and not outcome.succeeded) or outcome.code == codes.HANG.number
    is_curable = outcome.code in _OWN_STOPS or (is_tasks_fault and outcome.code not in codes.PAUSES)
    if not (spec.recovery and spec.recovery.in_place and is_curable):
        return None
    if spec.is_held or framework.metadata.deleting or not status.attempt_status.admit_time:
        return None
    ended = with_outcome(status, outcome, inputs.stamp)
    decision = retry.decide(spec.retry_policy, ended)
    has_cost = decision is None or decision.counted
    if is_in_doubt := has_cost and leftovers.are_suspected(inputs, status, outcome, ends_job=decision is None):
        decision = retry.Retry(counted=False)
    # A conflict asks for the job's resources to be given up for a while.
    if decision is None or decision.conflict or not _has_agents(inputs, status):
        return None
    delay = retry.backoff_sec(ended, decision)
    # The pods would keep their GPUs idle. Only a restart can be had for free, so that one has its delay cut short.
    if delay > LONGEST_RESERVED_DELAY_SEC and not is_in_doubt:
        return None
    return Restart(
        phase=RestartPhase.STOPPING,
        since=inputs.stamp,
        completion_status=outcome,
        counted=decision.counted,
        delay_sec=min(delay, LONGEST_RESERVED_DELAY_SEC),
        leftovers_suspected=is_in_doubt or UNSET,
    )


def _has_agents(inputs: Inputs, status: FrameworkStatus) -> bool:
    is_new_leader = inputs.now < watched.listening_since(inputs) + CALL_SEC
    return any(
        each.heard or (is_new_leader and each.is_open)
        for each in watched.everyone(inputs, status)
        if each.pod and names.IN_PLACE_ANNOTATION in each.pod.metadata.annotations
    )


def _is_over(inputs: Inputs, status: FrameworkStatus) -> bool:
    is_stored = bool(inputs.framework.status and inputs.framework.status.attempt_status.is_stopping)
    if not is_stored or not_stopped(inputs, status):
        return False
    return not (stray_pods(inputs, status.attempt_status) or logs.requests(inputs, status))


def _earliest_start(inputs: Inputs, status: FrameworkStatus) -> float:
    """After the backoff, and once no create from this run can take the name of a pod that is lost in the next."""
    restart, unanswered = status.attempt_status.restart, inputs.expectations.unanswered
    assert restart
    late_creates = [
        min(
            unanswered[own.pod_name], (own.run_time or task.transition_time).timestamp() + 1 + times.REQUEST_TIMEOUT_SEC
        )
        for task in (status.attempt_status.tasks if unanswered else ())
        if (own := task.attempt_status).pod_name in unanswered
    ]
    return max([restart.since.timestamp() + restart.delay_sec, *late_creates])


def _with_new_tasks(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    uids = fresh_uids(inputs, "replacements")

    def renewed(role: RoleStatus, task: TaskStatus) -> TaskStatus:
        if task.deletion_pending:
            return task
        if task.state is State.COMPLETED:
            return replace(new_task(inputs, role.name, task.index, next(uids)), failed_nodes=task.failed_nodes)
        return replace(task, retry_policy_status=replace(task.retry_policy_status, accountable_retried_count=0))

    return with_each_present_task(filing.close_run(inputs, status), renewed)
