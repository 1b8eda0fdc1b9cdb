"""Whether a run that ends is followed by a restart in place, and the rules that end a run or give up a restart."""

from datetime import timedelta

from msgspec import UNSET

from framework_controller import times
from framework_controller.agent.protocol import Phase
from framework_controller.api import codes, names
from framework_controller.api.names import some
from framework_controller.api.spec import Gang, Recovery, Trouble
from framework_controller.api.status import FrameworkOutcome, FrameworkStatus, Restart, RestartPhase, Stack
from framework_controller.reconcile.agents import findings, own_exits, watched
from framework_controller.reconcile.model import retry
from framework_controller.reconcile.model.finished import triggered
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.statuses import with_outcome
from framework_controller.reconcile.model.timing import Recheck
from framework_controller.reconcile.model.verdict import Answer, EndAttempt, RestartInPlace, ends_with
from framework_controller.reconcile.restart import filing, keeping, leftovers, repeats, steps, suspects, updates

_OWN_STOPS = (codes.RESIZED.number, codes.RESTART_INTERRUPTED.number, codes.RESTART_REQUESTED.number)
_TROUBLES = {Trouble.LOSS_NOT_FINITE: codes.LOSS_NOT_FINITE, Trouble.SLOWDOWN: codes.SLOWDOWN}
_OF_ALL_TASKS = {each.number for each in (codes.HANG, *_TROUBLES.values())}
_INCURABLE = codes.PAUSES | (codes.NEVER_RETRIED - {codes.CRASH_REPEATS.number})


def restart_or_end(
    inputs: Inputs, status: FrameworkStatus, outcome: FrameworkOutcome, stacks: tuple[Stack, ...] = ()
) -> RestartInPlace | EndAttempt:
    """The verdict of a rule that ends the run for a cause which running the commands again may cure."""
    outcome = repeats.judged(inputs, status, outcome)
    restart = _restart_for(inputs, status, outcome, stacks)
    return RestartInPlace(restart, stacks) if restart else EndAttempt(outcome, stacks)


def interrupted(inputs: Inputs, status: FrameworkStatus) -> Answer:
    """Peers may have begun the next run, and would wait for such a task at the address of its old pod."""
    if not (inputs.framework.spec.recovery and (gone := own_exits.ended_between_runs(inputs, status))):
        return None
    who = some((each.name for each in gone), 3)
    cause = f"{who} ended while waiting to run again, as an agent does that cannot reach the controller"
    return restart_or_end(inputs, status, codes.RESTART_INTERRUPTED.outcome(FrameworkOutcome, cause))


def requested(inputs: Inputs, status: FrameworkStatus) -> Answer:
    if not updates.needs_restart(inputs, status):
        return None
    return restart_or_end(inputs, status, codes.RESTART_REQUESTED.outcome(FrameworkOutcome, "Its code was updated"))


def degraded(inputs: Inputs, status: FrameworkStatus) -> Answer:
    found, asked = status.attempt_status.degraded, (inputs.framework.spec.recovery or Recovery()).fail_on or ()
    if not (found and found.reason in asked):
        return None
    cause = f"In {found.task}, {found.text}"
    return restart_or_end(inputs, status, _TROUBLES[found.reason].outcome(FrameworkOutcome, cause))


def saved(inputs: Inputs, status: FrameworkStatus) -> Answer:
    """No earlier rule has a verdict any more. But the trainers may have exited, so the run cannot just go on."""
    assert status.attempt_status.save
    outcome = status.attempt_status.save.completion_status
    if outcome.code in (codes.RESIZED.number, codes.DEADLINE_EXCEEDED.number):
        cause = f"It had saved for a stop that was then called off ({outcome.phrase})"
        outcome = codes.RESTART_REQUESTED.outcome(FrameworkOutcome, cause)
    return restart_or_end(inputs, status, outcome)


def hang(inputs: Inputs, status: FrameworkStatus) -> Answer:
    attempt = status.attempt_status
    assert attempt.hang
    tasks = [each for each in watched.everyone(inputs, status) if each.is_open]
    due = max(attempt.hang.detection_time.timestamp(), watched.listening_since(inputs)) + times.STACKS_WAIT_SEC
    if inputs.now < due and any(each.phase not in (Phase.DUMPED, Phase.FAILED) for each in tasks):
        return Recheck(due)
    diagnosis = suspects.diagnose(tasks)
    seconds = (attempt.hang.detection_time - attempt.hang.since).total_seconds()
    has_stepped = any(each.current and each.current.report.has_stepped for each in tasks)
    silence = f"No task {'showed progress for' if has_stepped else 'got past its start-up after'} {seconds:.0f} s"
    outcome = codes.HANG.outcome(FrameworkOutcome, f"{silence}{'' if has_stepped else ' of silence'}; {diagnosis.text}")
    if (absent := findings.absentee(tasks)) and absent.task:
        outcome = triggered(outcome, absent.task.role, absent.task.task, "It did not join a collective")
    elif suspect := diagnosis.suspect:
        outcome = triggered(outcome, suspect.role, suspect.task, "Its stack stands out")
    return restart_or_end(inputs, status, outcome, diagnosis.stacks)


def overdue(inputs: Inputs, status: FrameworkStatus) -> Answer:
    """The pods that stay hold their GPUs, so they do not wait for ever for one that cannot end, or finds no node."""
    spec, restart = inputs.framework.spec, status.attempt_status.restart
    assert restart
    timeout = (spec.gang or Gang()).placement_timeout_sec
    if restart.phase is RestartPhase.STOPPING:
        due = max(restart.since.timestamp() + timeout, keeping.replacement_time(inputs, restart) + times.AGENT_CALL_SEC)
        if spec.is_held:
            return EndAttempt(restart.completion_status)
        if not steps.not_stopped(inputs, status):
            return None
        return Recheck(due) if inputs.now < due else EndAttempt(restart.completion_status)
    attempts = (task.attempt_status for task in status.attempt_status.present_tasks)
    unplaced = [each for each in attempts if not each.pod_node_name]
    if not unplaced:
        return None
    if inputs.now < (due := restart.since.timestamp() + timeout):
        return Recheck(due)
    return ends_with(codes.YIELDED, f"the new pod {unplaced[0].pod_name} found no node in {timeout} s")


def _restart_for(
    inputs: Inputs, status: FrameworkStatus, outcome: FrameworkOutcome, stacks: tuple[Stack, ...]
) -> Restart | None:
    framework, spec = inputs.framework, inputs.framework.spec
    is_tasks_fault = bool(outcome.trigger and not outcome.succeeded) or outcome.code in _OF_ALL_TASKS
    is_curable = outcome.code in _OWN_STOPS or (is_tasks_fault and outcome.code not in _INCURABLE)
    if not (spec.recovery and spec.recovery.in_place and is_curable):
        return None
    if spec.is_held or framework.metadata.deleting or not status.attempt_status.admit_time:
        return None
    ended = with_outcome(status, outcome, inputs.stamp)
    decision = retry.decide(spec.retry_policy, ended)
    if has_cost := decision is None or decision.counted:
        status = filing.with_cause(inputs, status, outcome, stacks)
    if is_in_doubt := has_cost and leftovers.are_suspected(inputs, status, outcome, ends_job=decision is None):
        decision = retry.Retry(counted=False)
    if decision is None and (seconds := spec.recovery.hold_on_failure_sec) and not codes.is_disruption(outcome):
        until = inputs.stamp + timedelta(seconds=seconds)
        hold = Restart(
            phase=RestartPhase.STOPPING,
            since=inputs.stamp,
            completion_status=outcome,
            counted=False,
            delay_sec=0,
            held_until=until,
        )
        return hold if _has_agents(inputs, status) else None
    # A conflict asks for the job's resources to be given up for a while.
    if decision is None or decision.conflict or not _has_agents(inputs, status):
        return None
    delay = retry.backoff_sec(ended, decision)
    # The pods would keep their GPUs idle. Only a restart can be had for free, so that one has its delay cut short.
    if delay > times.LONGEST_RESERVED_DELAY_SEC and not is_in_doubt:
        return None
    return Restart(
        phase=RestartPhase.STOPPING,
        since=inputs.stamp,
        completion_status=outcome,
        counted=decision.counted,
        delay_sec=min(delay, times.LONGEST_RESERVED_DELAY_SEC),
        leftovers_suspected=is_in_doubt or UNSET,
    )


def _has_agents(inputs: Inputs, status: FrameworkStatus) -> bool:
    is_new_leader = inputs.now < watched.first_calls_due_at(inputs)
    return any(
        each.heard or (is_new_leader and each.is_open)
        for each in watched.everyone(inputs, status)
        if each.pod and names.IN_PLACE_ANNOTATION in each.pod.metadata.annotations
    )
