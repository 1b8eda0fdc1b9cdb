"""`recovery.saveSignal`: a stop that is planned, or that the cluster has warned of, waits for a checkpoint.

The save is stored with the outcome that the run is to have, and that orders all agents to signal their trainers. A
trainer may then exit with any code, so until the stop no task's end says anything about the job.
"""

import functools
from datetime import UTC, datetime, timedelta

from msgspec import UNSET
from msgspec.structs import replace

from framework_controller import times
from framework_controller.agent.protocol import Phase, SaveState
from framework_controller.api import codes, wrappable
from framework_controller.api.run_status import LastSave, SaveResult
from framework_controller.api.status import Activity, FrameworkOutcome, FrameworkStatus, Save, TaskOutcome
from framework_controller.reconcile.agents import own_exits, watched
from framework_controller.reconcile.agents.watched import Watched
from framework_controller.reconcile.model import clocks
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.statuses import with_attempt
from framework_controller.reconcile.model.verdict import (
    Answer,
    BeginSave,
    EndAttempt,
    Postpone,
    Resize,
    RestartInPlace,
    Test,
)
from framework_controller.reconcile.restart import phases
from framework_controller.reconcile.restart.phases import RunPhase

_ENDED_WHILE_SAVING = codes.ATTEMPT_ENDED.outcome(TaskOutcome, "It ended after the job was asked to save")
_RESULTS = {  # by the first of these that some task has reached
    SaveState.ASKED: SaveResult.UNFINISHED,
    SaveState.ENDED: SaveResult.ENDED,
    SaveState.NO_HANDLER: SaveResult.NO_HANDLER,
}


def first(rule: Test) -> Test:
    """The same rule, but a job that can save does so before it is stopped."""

    @functools.wraps(rule)
    def saving_first(inputs: Inputs, status: FrameworkStatus) -> Answer:
        answer = rule(inputs, status)
        ending = answer.then if isinstance(answer, Resize) else answer
        if not (isinstance(ending, EndAttempt | RestartInPlace) and _is_worth_asking(inputs, status, ending.outcome)):
            return answer
        until = inputs.stamp + timedelta(seconds=wrappable.save_sec(inputs.framework.spec) + 1)
        return BeginSave(Save(since=inputs.stamp, until=until, completion_status=ending.outcome))

    return saving_first


def under_way(inputs: Inputs, status: FrameworkStatus) -> Answer:
    save = status.attempt_status.save
    is_over = not save or inputs.now >= save.until.timestamp() or inputs.framework.metadata.deleting
    return None if is_over or not awaited(inputs, status) else Postpone()


def observe(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    ended = [
        each
        for each in watched.unsteady(inputs, status)
        if (outcome := each.task.attempt_status.completion_status) and outcome.pod
        if not codes.is_disruption(outcome) or outcome.code == codes.RESTART_INTERRUPTED.number
        if watched.is_news(inputs, each.role, each.task)
    ]
    return own_exits.excused(inputs, status, ended, _ENDED_WHILE_SAVING) if ended else status


def awaited(inputs: Inputs, status: FrameworkStatus) -> list[Watched]:
    """Often only one rank prints. So once one has, only those are waited for that have told of a checkpoint before."""
    tasks = list(watched.everyone(inputs, status))
    busy = [each for each in tasks if _may_train(inputs, each) and _state(each) in (None, SaveState.ASKED)]
    if inputs.now >= _answers_due(inputs, status):  # an agent of an earlier release does not know the order
        busy = [each for each in busy if _state(each)]
    if any(_state(each) is SaveState.SAVED for each in tasks):
        return [each for each in busy if each.current and each.current.report.checkpoint]
    return busy


def moments(inputs: Inputs, status: FrameworkStatus) -> list[float | None]:
    assert status.attempt_status.save
    due = status.attempt_status.save.until.timestamp(), _answers_due(inputs, status)
    return [*due, *(each.overdue_at(inputs) for each in awaited(inputs, status))]


def filed(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    """Once the run has got its outcome, and its last progress is in the status."""
    if not ((save := status.attempt_status.save) and status.attempt_status.run_outcome):
        return status
    states = {_state(each) for each in watched.everyone(inputs, status)}
    result = next((each for state, each in _RESULTS.items() if state in states), SaveResult.UNFINISHED)
    if SaveState.SAVED in states and not awaited(inputs, status):
        result = SaveResult.SAVED
    last = LastSave(time=save.since, seconds=int((inputs.stamp - save.since).total_seconds()), result=result)
    # Trainer goes on for some steps after the signal.
    last_step = status.start_time.timestamp() + (status.step_history[-1].seconds if status.step_history else 0)
    idle_since = max(save.since, datetime.fromtimestamp(int(last_step), UTC))
    status = clocks.reassigned(inputs, status, idle_since, inputs.stamp, Activity.SAVING)
    return replace(with_attempt(status, save=UNSET), last_save=last)


def _is_worth_asking(inputs: Inputs, status: FrameworkStatus, outcome: FrameworkOutcome) -> bool:
    framework, attempt = inputs.framework, status.attempt_status
    if not wrappable.save_sec(framework.spec) or outcome.code not in codes.FORESEEN or framework.metadata.deleting:
        return False
    if phases.of(status) is not RunPhase.RUNNING or not attempt.admit_time:
        return False
    trainers = {each.name for each in watched.everyone(inputs, status) if _may_train(inputs, each)}
    # A collective needs every rank, so the task that is to leave must still be there.
    trigger = outcome.trigger
    return f"{trigger.task_role_name}-{trigger.task_index}" in trainers if trigger else bool(trainers)


def _may_train(inputs: Inputs, each: Watched) -> bool:
    """A controller that has just taken over has not heard the agents yet."""
    own = each.task.attempt_status
    if not (each.has_agent and inputs.children.pod_of(each.task)) or own.node_lost or own.lease:
        return False
    if (each.pod and each.pod.finished) or each.is_missing(inputs):
        return False
    return each.phase is Phase.RUNNING if each.heard else own.run_time is not None


def _state(each: Watched) -> SaveState | None:
    return each.current.report.save if each.current else None


def _answers_due(inputs: Inputs, status: FrameworkStatus) -> float:
    since = status.attempt_status.save.since.timestamp() if status.attempt_status.save else 0
    return max(since, watched.listening_since(inputs)) + times.AGENT_CALL_SEC
