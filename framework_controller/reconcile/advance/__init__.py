"""Stage 3. Carry out the verdict in the status: move the Framework and its tasks, and make retries that are due.

It builds no object and asks for no request.
"""

import dataclasses

from msgspec.structs import replace

from framework_controller.api import codes
from framework_controller.api.grant import Grant
from framework_controller.api.status import FrameworkStatus, State
from framework_controller.reconcile import admission, bad_nodes, elastic, notifications
from framework_controller.reconcile.advance import activity, steps, totals
from framework_controller.reconcile.advance.tasks import Advanced, advance_tasks
from framework_controller.reconcile.advance.transitions import move
from framework_controller.reconcile.agents import progress
from framework_controller.reconcile.model import evidence, retry
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.ownership import ConfigMapIs, config_map_is, stray_pods
from framework_controller.reconcile.model.plan import FrameworkRetried
from framework_controller.reconcile.model.statuses import new_attempt
from framework_controller.reconcile.model.timing import earliest
from framework_controller.reconcile.model.verdict import (
    BeginSave,
    BeginStage,
    EndAttempt,
    Resize,
    RestartInPlace,
    Verdict,
)
from framework_controller.reconcile.ordering import readiness, succession
from framework_controller.reconcile.restart import keeping, phases
from framework_controller.reconcile.restart import steps as restart


def advance(inputs: Inputs, status: FrameworkStatus, verdict: Verdict | None) -> tuple[Advanced, Inputs]:
    """It also returns the inputs as they are under the new status."""
    generation = inputs.framework.metadata.generation
    if status.state is State.COMPLETED:
        # One that another controller completed is left as it is.
        status, is_ours = notifications.advance(inputs, status), status.observed_generation is not None
        return Advanced(replace(status, observed_generation=generation) if is_ours else status), inputs
    advanced = _advance_framework(inputs, status, verdict)
    status = totals.with_active_time(inputs, advanced.status)
    inputs = inputs.at(status).seeing(status)
    status = totals.with_counts(inputs, status)
    status = notifications.advance(inputs, activity.with_time_spent(inputs, status))
    moments = (each.next_moment(inputs, status) for each in (restart, bad_nodes, notifications))
    wake_at = earliest((advanced.wake_at, *moments))
    return Advanced(replace(status, observed_generation=generation), advanced.notices, wake_at), inputs


def _advance_framework(inputs: Inputs, status: FrameworkStatus, verdict: Verdict | None) -> Advanced:
    # A verdict on an attempt that has ended already is for the next one, which is then made without delay.
    current, for_next = (None, verdict) if status.attempt_status.completion_status else (verdict, None)
    advanced = (
        Advanced(status) if status.state is State.ATTEMPT_COMPLETED else _advance_attempt(inputs, status, current)
    )
    status, notices = advanced.status, advanced.notices
    if status.state is not State.ATTEMPT_COMPLETED:
        return advanced
    decision = retry.decide(inputs.framework.spec.retry_policy, status)
    if decision is None:
        return Advanced(move(status, State.COMPLETED, inputs.stamp), notices)
    status = steps.with_delay(status, _delay_sec(inputs, status, decision))
    if for_next is None and inputs.framework.metadata.deleting:
        return Advanced(status, notices)
    if for_next is None and inputs.now < retry.due_at(status):
        return Advanced(status, notices, retry.due_at(status))
    inputs = dataclasses.replace(inputs, grant=Grant())  # it was for the attempt before
    renewed = _next_attempt(inputs, status, decision)
    inputs = inputs.at(renewed)
    # A pause may have come between two stages.
    following = _advance_framework(inputs, renewed, for_next or succession.stage_is_due(inputs, renewed))
    return Advanced(following.status, (*notices, FrameworkRetried(status), *following.notices), following.wake_at)


def _advance_attempt(inputs: Inputs, status: FrameworkStatus, verdict: Verdict | None) -> Advanced:
    """As far as it can go now, which is AttemptCompleted at most."""
    if not status.attempt_status.completion_status:
        status = _carry_out(inputs.at(status), status, verdict)
        inputs = inputs.at(status)
    advanced = advance_tasks(inputs, status)
    status, has_ended = advanced.status, bool(status.attempt_status.completion_status)
    status = _wind_down(inputs, status) if has_ended else _follow_config_map(inputs, status)
    status = restart.advance(inputs, progress.renewed(inputs, status))
    if isinstance(verdict, BeginStage):  # only now, so that the tasks of the last one are completed
        status = succession.begin_stage(inputs, status, verdict)
        inputs = inputs.at(status)
    if not has_ended:
        status = readiness.advance(inputs, status, is_restarting=phases.of(status) in phases.RESTARTING)
    ending = verdict.then if isinstance(verdict, Resize) else verdict
    status = admission.advance(inputs, status, ending if isinstance(ending, EndAttempt) else None)
    return Advanced(totals.with_admission(inputs, status), advanced.notices, advanced.wake_at)


def _carry_out(inputs: Inputs, status: FrameworkStatus, verdict: Verdict | None) -> FrameworkStatus:
    """For an attempt without an outcome. It says which tasks are to go, before any is moved."""
    match verdict:
        case BeginSave():
            return restart.begin_save(status, verdict)
        case Resize():
            status = elastic.carry_out(inputs, status, verdict)
            return _carry_out(inputs.at(status), status, verdict.then)
        case RestartInPlace():
            return keeping.give_up_on_pods(inputs, restart.begin(inputs, status, verdict))
        case EndAttempt():
            status = restart.end_attempt(inputs, status, verdict)
            # After a pause it goes on, and work that is done is not to be done again.
            return succession.retire_roles(inputs, status) if verdict.outcome.code in codes.PAUSES else status
    status = elastic.with_first_sizes(inputs, status)
    if status.attempt_status.save:
        return status
    if phases.of(status) in phases.RESTARTING:
        return keeping.give_up_on_pods(inputs.at(status), status)
    return succession.retire_roles(inputs.at(status), status)


def _follow_config_map(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    config_map = config_map_is(inputs, status)
    if config_map is ConfigMapIs.AWAITED:
        return move(status, State.CREATION_REQUESTED, inputs.stamp)
    if config_map is ConfigMapIs.PRESENT and status.state in steps.BEFORE_OUTCOME:
        has_run = status.state is State.RUNNING or status.attempt_status.run_time is not None
        return steps.follow_child(inputs, status, has_run)
    return status


def _wind_down(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    status, attempt = steps.note_outcome(inputs, status), status.attempt_status
    if any(task.state is not State.COMPLETED for task in attempt.tasks) or stray_pods(inputs, attempt):
        return status
    config_maps = inputs.children.config_maps
    return steps.follow_removal(inputs, status, config_maps, attempt.config_map_name, attempt.config_map_uid)


def _delay_sec(inputs: Inputs, status: FrameworkStatus, decision: retry.Retry) -> int:
    # At random, so that jobs which compete fall out of step.
    for_conflict = inputs.random("conflict").randint(*inputs.settings.conflict_delay_sec) if decision.conflict else 0
    return max(retry.backoff_sec(status, decision), for_conflict)


def _next_attempt(inputs: Inputs, status: FrameworkStatus, decision: retry.Retry) -> FrameworkStatus:
    counts = retry.counts_after(status, decision)
    following = new_attempt(inputs, counts.total_retried_count, status.attempt_status)
    status = replace(evidence.archive(status), retry_policy_status=counts, attempt_status=following, warnings=())
    return admission.begin_attempt(inputs, move(status, State.CREATION_PENDING, inputs.stamp))
