"""Each move of a run from one phase to the next."""

from msgspec import UNSET
from msgspec.structs import replace

from framework_controller import times
from framework_controller.agent.protocol import Phase
from framework_controller.api.addresses import needs_addresses
from framework_controller.api.status import (
    FrameworkStatus,
    RestartPhase,
    RoleStatus,
    State,
    TaskStatus,
)
from framework_controller.reconcile.agents import checks, failures, findings, own_exits, progress, watched
from framework_controller.reconcile.agents.watched import Watched
from framework_controller.reconcile.model import logs
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.ownership import stray_pods
from framework_controller.reconcile.model.statuses import (
    fresh_uids,
    new_task,
    with_attempt,
    with_each_present_task,
    with_outcome,
)
from framework_controller.reconcile.model.verdict import BeginSave, EndAttempt, RestartInPlace
from framework_controller.reconcile.restart import filing, hangs, keeping, phases, saves, updates
from framework_controller.reconcile.restart.phases import RunPhase

_AT_WORK = (RunPhase.RUNNING, RunPhase.STARTING)  # in the others a command ends because it is told to


def observe(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    """Take in what the agents report, as far as it counts in this phase."""
    if not inputs.framework.spec.recovery:
        return status
    status, phase = findings.observe(inputs, own_exits.observe(inputs, status)), phases.of(status)
    if phase is RunPhase.SAVING:
        return saves.observe(inputs, status)
    if phase in _AT_WORK:
        status = checks.observe(inputs, failures.observe(inputs, status))
    if phase is RunPhase.RUNNING and (hang := hangs.detected(inputs, status)):
        return phases.move(status, with_attempt(status, hang=hang))
    return status


def begin_save(status: FrameworkStatus, verdict: BeginSave) -> FrameworkStatus:
    return phases.move(status, with_attempt(status, save=verdict.save))


def begin(inputs: Inputs, status: FrameworkStatus, verdict: RestartInPlace) -> FrameworkStatus:
    with_cause = filing.with_cause(inputs, status, verdict.outcome, verdict.stacks)
    return phases.move(status, keeping.begin_restart(inputs, with_cause, verdict.restart))


def end_attempt(inputs: Inputs, status: FrameworkStatus, verdict: EndAttempt) -> FrameworkStatus:
    if phases.of(status) is not RunPhase.STOPPING:
        ended = filing.with_cause(inputs, status, verdict.outcome, verdict.stacks)
    elif verdict.outcome == status.attempt_status.run_outcome:  # the restart is given up, so the retry counts it
        ended = _with_culprits_outcome(inputs, status) if status.attempt_status.held_until else status
    else:
        ended = filing.close_run(inputs, status)
    return phases.move(status, with_outcome(with_attempt(ended, restart=UNSET), verdict.outcome, inputs.stamp))


def advance(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    """After the tasks have moved."""
    status = updates.met(inputs, saves.filed(inputs, status))
    if not (restart := status.attempt_status.restart) or restart.held_until:
        return status
    if phases.of(status) is RunPhase.STOPPING and _is_over(inputs, status):
        if inputs.now < _earliest_start(inputs, status) or inputs.framework.metadata.deleting:
            return status
        starting = replace(restart, phase=RestartPhase.STARTING, since=inputs.stamp)
        status = phases.move(status, with_attempt(_with_new_tasks(inputs, status), restart=starting))
    if phases.of(status) is RunPhase.STARTING and not not_started(inputs, status):
        return phases.move(status, with_attempt(status, restart=UNSET, restart_time=inputs.stamp))
    return status


def next_moment(inputs: Inputs, status: FrameworkStatus) -> float | None:
    """When time alone will bring a report to count, or the run to its next phase."""
    attempt, phase = status.attempt_status, phases.of(status)
    if not (inputs.framework.spec.recovery and attempt.config_map_uid) or phase is RunPhase.ENDED:
        return None
    moments = [progress.next_moment(inputs, status)]
    if phase in _AT_WORK:
        moments.append(failures.next_moment(inputs, status))
    if phase is RunPhase.RUNNING:
        moments.append(hangs.next_moment(inputs, status))
    if phase is RunPhase.SAVING:
        moments += saves.moments(inputs, status)
    if phase is RunPhase.STOPPING and attempt.restart:
        moments += _earliest_start(inputs, status), keeping.replacement_time(inputs, attempt.restart)
        moments += (each.overdue_at(inputs) for each in not_stopped(inputs, status))
    return min((each for each in moments if each and each > inputs.now), default=None)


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


def _with_culprits_outcome(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    """It was not stored while the pod stayed, and its agent still tells it."""
    culprit = status.attempt_status.triggering_task

    def ended(role: RoleStatus, task: TaskStatus) -> TaskStatus:
        if task is not culprit:
            return task
        return failures.with_reported_outcome(inputs, watched.watch(inputs, status, role, task))

    return with_each_present_task(status, ended)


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
