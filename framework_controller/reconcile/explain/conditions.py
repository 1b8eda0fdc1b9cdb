"""The standard conditions, for `kubectl wait` and for tools that judge an object's health."""

from collections.abc import Sequence

from framework_controller.api import codes
from framework_controller.api.addresses import is_full
from framework_controller.api.status import Condition, FrameworkStatus, State
from framework_controller.reconcile.model.blocker import Blocker
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.restart import phases
from framework_controller.reconcile.restart.phases import RunPhase


def conditions(inputs: Inputs, status: FrameworkStatus, blockers: Sequence[Blocker]) -> tuple[Condition, ...]:
    before = {condition.type: condition for condition in status.conditions}

    def condition(name: str, holds: bool, reason: str, message: str = "") -> Condition:
        old = before.get(name)
        since = old.last_transition_time if old and old.status == str(holds) else inputs.stamp
        return Condition(type=name, status=str(holds), reason=reason, message=message, last_transition_time=since)

    def explained(name: str, holds: bool, blocker: Blocker | None, otherwise: str) -> Condition:
        return condition(name, holds, blocker.reason, blocker.text) if blocker else condition(name, holds, otherwise)

    outcome = status.attempt_status.completion_status
    admitted = status.attempt_status.admit_time is not None and not (outcome and outcome.code in codes.PAUSES)
    is_sound = phases.of(status) in (RunPhase.RUNNING, RunPhase.SAVING)
    ready = is_sound and inputs.framework.spec.task_total > 0 and is_full(status.ready_tasks)
    # Flux, Helm and others that know no better take a job that is not Ready for one that is still on its way.
    has_succeeded = outcome is not None and outcome.succeeded and status.state is State.COMPLETED
    readiness = "Succeeded" if has_succeeded else "TasksReady" if ready else "TasksNotReady"
    suspended = inputs.framework.is_suspended(status)
    waiting = next((each for each in blockers if each.delays_admission), None)
    stall = next((each for each in blockers if each.stalls), None)
    found: tuple[Condition, ...] = (
        explained("Admitted", admitted, waiting, "Admitted" if admitted else "NotAdmitted"),
        condition("Ready", ready or has_succeeded, readiness),
        condition("Suspended", suspended, "Suspended" if suspended else "NotSuspended"),
        explained("Stalled", stall is not None, stall, "NotStalled"),
    )
    degraded = None if outcome else status.attempt_status.degraded
    if degraded:
        found += (condition("Degraded", True, degraded.reason, f"{degraded.task}: {degraded.text}"),)
    elif "Degraded" in before:
        found += (condition("Degraded", False, "NotDegraded"),)
    if outcome and status.state is State.COMPLETED:
        return (*found, condition(outcome.type.name, True, outcome.phrase, status.message))
    return found
