"""The entry point: from a Framework and what is known of its children, to a Plan. No I/O and no clock."""

import random

from msgspec.structs import replace

from framework_controller.api.addresses import is_full, tasks_in_spec, usable_address
from framework_controller.api.framework import Framework
from framework_controller.api.spec import ExecutionType
from framework_controller.api.status import CHILDLESS_STATES, FrameworkStatus, State, TaskStatus
from framework_controller.reconcile import attempt, lifecycle, retry
from framework_controller.reconcile.lifecycle import move
from framework_controller.reconcile.observed import Observed
from framework_controller.reconcile.plan import DeleteFramework, FrameworkRetried, Plan
from framework_controller.reconcile.turn import Settings, Turn

# States that follow within moments of a request, and that nobody waits for.
_PASSING_STATES = (State.CREATION_REQUESTED, State.DELETION_REQUESTED, State.DELETING)


def reconcile(framework: Framework, observed: Observed, settings: Settings, now: float, rng: random.Random) -> Plan:
    turn = Turn(framework, observed, settings, now, rng)
    stored = framework.status
    status = stored or FrameworkStatus(
        start_time=turn.stamp, transition_time=turn.stamp, attempt_status=attempt.new_attempt(turn, 0)
    )
    if status.state is not State.COMPLETED:
        status = _with_counts(turn, _run_attempts(turn, status))
    _delete_stray_config_maps(turn, status)
    if status.state is State.COMPLETED and not framework.metadata.deleting:
        completed = status.completion_time or status.transition_time
        if turn.reached(completed.timestamp() + settings.completed_retain_sec):
            turn.act(DeleteFramework())
    urgent = turn.urgent or stored is None or _is_awaited(stored, status)
    return Plan(status, urgent, tuple(turn.actions), tuple(turn.notices), turn.wake_at)


def _run_attempts(turn: Turn, status: FrameworkStatus) -> FrameworkStatus:
    framework = turn.framework
    while True:
        if status.state is not State.ATTEMPT_COMPLETED:
            status = attempt.run(turn, status)
        if status.state is not State.ATTEMPT_COMPLETED:
            return status
        decision = retry.decide(framework.spec.retry_policy, status)
        if decision is None:
            return move(turn, status, State.COMPLETED)
        status = retry.schedule(turn, status, decision)
        # Stop does not wait: the next attempt is there only to end with it.
        stopping = framework.spec.execution_type is ExecutionType.STOP
        if not stopping and (framework.metadata.deleting or not retry.is_due(turn, status)):
            return status
        turn.notify(FrameworkRetried(status))
        counts = retry.counts_after(status, decision)
        following = attempt.new_attempt(turn, counts.total_retried_count)
        status = replace(status, retry_policy_status=counts, attempt_status=following)
        status = move(turn, status, State.CREATION_PENDING)


def _delete_stray_config_maps(turn: Turn, status: FrameworkStatus) -> None:
    current = status.attempt_status
    for sighting in turn.observed.config_maps.named(current.config_map_name):
        recorded = sighting.uid == current.config_map_uid and status.state not in CHILDLESS_STATES
        owned = sighting.latest and sighting.latest.metadata.controlled_by(turn.framework.metadata.uid)
        if sighting.present and owned and not recorded:
            lifecycle.delete_stray(turn, turn.observed.config_maps, sighting)


def _with_counts(turn: Turn, status: FrameworkStatus) -> FrameworkStatus:
    tasks = [task for _, _, task in tasks_in_spec(turn.framework.spec, status)]
    ready = sum(_is_ready(turn, task) for task in tasks if task)
    addressed = sum(usable_address(task) is not None for task in tasks)
    return replace(status, ready_tasks=f"{ready}/{len(tasks)}", addressed_tasks=f"{addressed}/{len(tasks)}")


def _is_ready(turn: Turn, task: TaskStatus) -> bool:
    if task.state is not State.RUNNING:
        return False
    sighting = turn.observed.pods.find(task.attempt_status.pod_name, task.attempt_status.pod_uid or "")
    return bool(sighting and sighting.latest and sighting.latest.has_condition("Ready"))


def _is_awaited(stored: FrameworkStatus, status: FrameworkStatus) -> bool:
    if status.state is not stored.state and status.state not in _PASSING_STATES:
        return True
    return status.addressed_tasks != stored.addressed_tasks and is_full(status.addressed_tasks)
