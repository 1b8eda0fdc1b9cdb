"""What is kept of a run that has ended."""

import re

from msgspec import UNSET
from msgspec.structs import replace

from framework_controller.api import codes
from framework_controller.api.names import some
from framework_controller.api.status import (
    FrameworkOutcome,
    FrameworkStatus,
    Stack,
)
from framework_controller.reconcile.agents import failures, watched
from framework_controller.reconcile.model import evidence, retry
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.statuses import (
    with_attempt,
    with_outcome,
)
from framework_controller.reconcile.restart import keeping


def with_cause(
    inputs: Inputs, status: FrameworkStatus, outcome: FrameworkOutcome, stacks: tuple[Stack, ...]
) -> FrameworkStatus:
    """With the task at fault among the evidence, and after a hang with where the tasks stood."""
    attempt, trigger = status.attempt_status, outcome.trigger
    if not (attempt.hang and outcome.code == codes.HANG.number):
        return failures.with_trigger(inputs, status, outcome) if inputs.framework.spec.recovery else status
    if trigger and (suspect := attempt.task(trigger.task_role_name, trigger.task_index)):
        entry = evidence.of_task(trigger.task_role_name, suspect, outcome, inputs.stamp, "")
        frames = next((each.frames for each in stacks if entry.name in re.split(", | and ", each.tasks)), "")
        status = evidence.with_culprit(status, replace(entry, error=frames) if frames else entry)
    return with_attempt(status, hang=replace(attempt.hang, stacks=stacks))


def close_run(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    """File the run and count it, as a retry would. totalRetriedCount stays, as clients take it for the id."""
    restart = status.attempt_status.restart
    assert restart
    status = _with_late_evidence(inputs, status)
    ended = with_attempt(with_outcome(status, restart.completion_status, restart.since), completion_time=inputs.stamp)
    decision = retry.decide(inputs.framework.spec.retry_policy, ended)
    was_held = not (decision or restart.leftovers_suspected)
    is_wished = was_held or restart.completion_status.code == codes.RESTART_REQUESTED.number
    counts = retry.counts_after(ended, retry.Retry(restart.counted, is_pause=is_wished))
    *earlier, filed = evidence.archive(ended).previous_attempts
    tasks = list(watched.everyone(inputs, status))
    gone = [each.name for each in tasks if not (each.is_open or each.task.deletion_pending)]
    killed = [f"{each.name} ({name})" for each in tasks if each.current and (name := each.current.report.killed)]
    filed = replace(filed, leftovers_suspected=restart.leftovers_suspected, killed_tasks=some(killed, 3) or UNSET)
    status = replace(
        status,
        previous_attempts=(
            *earlier,
            replace(filed, in_place=True, was_held=was_held or UNSET, replaced_tasks=some(gone, 3)),
        ),
        retry_policy_status=replace(counts, total_retried_count=status.attempt_status.id),
    )
    count = status.attempt_status.restart_count + 1
    status = with_attempt(status, failed_tasks=(), hang=UNSET, degraded=UNSET, absent_rank=UNSET)
    return with_attempt(status, restart_count=count, restart_time=inputs.stamp)


def _with_late_evidence(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    """Of tasks that failed after the verdict, or had written an error by the time they were stopped."""
    known = {each.name for each in status.attempt_status.failed_tasks}
    late = [
        failures.entry(
            inputs, each, with_outcome(failures.with_reported_outcome(inputs, each), keeping.REPLACED, inputs.stamp)
        )
        for each in watched.everyone(inputs, status)
        if each.name not in known and each.current and (each.current.report.failure or each.current.report.error)
    ]
    return evidence.with_failures(status, late)
