"""The rule by which the tasks' outcomes end the Framework's attempt."""

from collections.abc import Iterator

from framework_controller.api import codes, wrappable
from framework_controller.api.spec import CompletionPolicy, FrameworkSpec
from framework_controller.api.status import FrameworkOutcome, FrameworkStatus, RolePhase
from framework_controller.reconcile.agents import blame
from framework_controller.reconcile.model.finished import Finished, finished_for_good, triggered
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.rescale import counted_tasks
from framework_controller.reconcile.model.verdict import Answer, EndAttempt
from framework_controller.reconcile.restart.rules import restart_or_end


def completion(inputs: Inputs, status: FrameworkStatus) -> Answer:
    spec = inputs.framework.spec
    everyone: list[Finished] = []
    deciders: list[tuple[Finished, str]] = []
    for role in spec.task_roles:
        if finished := finished_for_good(inputs, role, status):
            everyone += finished
            own = list(_deciders(role.framework_attempt_completion_policy, finished))
            best = _first(spec, own)
            if best and not (best[0].outcome.succeeded and _is_of_earlier_stage(inputs, role.name, status)):
                deciders += own
    # Until the last stage, a success ends only the stage.
    later = (role for role in status.attempt_status.roles if role.phase is RolePhase.LATER)
    is_last_stage = not any(counted_tasks(inputs, role) for role in later)
    if decider := _first(spec, deciders):
        first, why = decider
        if first.outcome.succeeded and not is_last_stage:
            return None
        if spec.recovery:
            first = blame.first_at_fault(inputs, status, everyone, first)
        return restart_or_end(inputs, status, first.as_framework_outcome(why))
    if everyone and len(everyone) == spec.task_total and is_last_stage:
        failed = sum(not each.outcome.succeeded for each in everyone)
        why = f"All {len(everyone)} tasks are over, {failed} of them failed, and no completion policy was met"
        last = max(reversed(everyone), key=lambda each: each.order)
        return EndAttempt(triggered(codes.SUCCEEDED.outcome(FrameworkOutcome, why), last.role, last.task, why))
    return None


def _first(spec: FrameworkSpec, deciders: list[tuple[Finished, str]]) -> tuple[Finished, str] | None:
    """An evicted task saves even while no controller is at work. Its peers may then exit 0 with work left to do."""
    if wrappable.save_sec(spec) and any(codes.is_disruption(each.outcome) for each, _ in deciders):
        deciders = [each for each in deciders if not each[0].outcome.succeeded]
    return min(deciders, key=lambda each: each[0].order, default=None)


def _is_of_earlier_stage(inputs: Inputs, name: str, status: FrameworkStatus) -> bool:
    """Its success then ends only itself, or it would cut short a stage that may not even have started."""
    roles = status.attempt_status.roles
    runs_on = any(role.name == name and role.phase is RolePhase.RUNS_ON for role in roles)
    return runs_on and any(counted_tasks(inputs, role) for role in roles if role.is_member)


def _deciders(policy: CompletionPolicy, finished: list[Finished]) -> Iterator[tuple[Finished, str]]:
    """For each part of the policy that is met, the task that met it."""
    for word, needed in (("Failed", policy.min_failed_task_count), ("Succeeded", policy.min_succeeded_task_count)):
        counted = [each for each in finished if each.outcome.type.name == word]
        if 1 <= needed <= len(counted):
            why = f"{word}TaskCount {len(counted)} has reached Min{word}TaskCount {needed} in the TaskRole"
            yield counted[needed - 1], why
    if indexes := set(policy.succeeded_task_indexes or ()):
        named = [each for each in finished if each.task.index in indexes]
        if loser := next((each for each in named if not each.outcome.succeeded), None):
            yield loser, "A task of succeededTaskIndexes has failed"
        elif len(named) == len(indexes):
            yield named[-1], "Every task of succeededTaskIndexes has succeeded"
