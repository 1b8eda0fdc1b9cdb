"""The entry point: from a Framework and what is known of its children, to a Plan. No I/O and no clock."""

import random

from msgspec.structs import replace

from framework_controller.api.addresses import is_full, tasks_in_spec, usable_address
from framework_controller.api.framework import Framework
from framework_controller.api.spec import ExecutionType
from framework_controller.api.status import CHILDLESS_STATES, FrameworkStatus, State, TaskStatus
from framework_controller.reconcile import attempt, controls, evidence, lifecycle, retry
from framework_controller.reconcile.explain import framework as explain
from framework_controller.reconcile.gang import placement
from framework_controller.reconcile.gang.arbiter import Ruling
from framework_controller.reconcile.lifecycle import move
from framework_controller.reconcile.observed import Observed
from framework_controller.reconcile.plan import DeleteFramework, FrameworkRetried, Plan
from framework_controller.reconcile.turn import Settings, Turn

# States that follow within moments of a request, and that nobody waits for.
_PASSING_STATES = (State.CREATION_REQUESTED, State.PREPARING, State.DELETION_REQUESTED, State.DELETING)


def reconcile(
    framework: Framework,
    observed: Observed,
    settings: Settings,
    now: float,
    rng: random.Random,
    ruling: Ruling | None = None,
) -> Plan:
    turn = Turn(framework, observed, settings, now, rng, ruling or Ruling())
    stored = framework.status
    status = stored or FrameworkStatus(
        start_time=turn.stamp, transition_time=turn.stamp, attempt_status=attempt.new_attempt(turn, 0)
    )
    if status.state is not State.COMPLETED:
        status = _run_attempts(turn, status if status.gang else placement.join_queue(turn, status))
        status = explain.describe(turn, _with_counts(turn, controls.count_active_time(turn, status)))
    # One that another controller completed is left as it is.
    if status is not stored or status.observed_generation is not None:
        status = replace(status, observed_generation=framework.metadata.generation)
    _delete_stray_config_maps(turn, status)
    if status.state is State.COMPLETED and not framework.metadata.deleting:
        completed = status.completion_time or status.transition_time
        own = framework.spec.completed_retain_sec
        if turn.reached(completed.timestamp() + (settings.completed_retain_sec if own is None else own)):
            turn.act(DeleteFramework())
    urgent = turn.urgent or stored is None or _is_awaited(stored, status)
    return Plan(
        status, urgent, turn.has_new_outcome, tuple(turn.actions), tuple(turn.notices), tuple(turn.causes), turn.wake_at
    )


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
        # Stop and the deadline do not wait: the next attempt is there only to end with them.
        stopping = framework.spec.execution_type is ExecutionType.STOP or controls.is_past_deadline(turn, status)
        if not stopping and (framework.metadata.deleting or not retry.is_due(turn, status)):
            return status
        turn.notify(FrameworkRetried(status))
        counts = retry.counts_after(status, decision)
        following = attempt.new_attempt(turn, counts.total_retried_count)
        status = replace(evidence.archive(status), retry_policy_status=counts, attempt_status=following, warnings=())
        status = placement.join_queue(turn, move(turn, status, State.CREATION_PENDING))
        turn.ruling = Ruling()  # it was for the attempt before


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
    pod = turn.observed.pod_of(task) if task.state is State.RUNNING else None
    return pod is not None and pod.has_condition("Ready")


def _is_awaited(stored: FrameworkStatus, status: FrameworkStatus) -> bool:
    if status.state is not stored.state and status.state not in _PASSING_STATES:
        return True
    return status.addressed_tasks != stored.addressed_tasks and is_full(status.addressed_tasks)
