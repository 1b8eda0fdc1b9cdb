"""A hang is silence of the whole job, since often only one rank prints.

It takes two steps. The hang is stored, which orders the agents to dump their stacks. The verdict follows when they
have, since an outcome cannot be changed to name the suspect later.
"""

from dataclasses import dataclass
from datetime import UTC, datetime

from msgspec.structs import replace

from framework_controller.agent.protocol import Phase
from framework_controller.api import codes
from framework_controller.api.spec import Recovery
from framework_controller.api.status import FrameworkOutcome, FrameworkStatus, Hang, State
from framework_controller.reconcile.features.recovery import suspects, watched
from framework_controller.reconcile.features.recovery.suspects import Diagnosis
from framework_controller.reconcile.model import evidence
from framework_controller.reconcile.model.finished import triggered
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.statuses import with_attempt
from framework_controller.reconcile.model.timing import Recheck
from framework_controller.reconcile.model.verdict import Answer, Verdict

STACKS_WAIT_SEC = 12  # longer than an agent takes at most


@dataclass(frozen=True)
class Hung(Verdict):
    diagnosis: Diagnosis


def observe(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    silence = _silence(inputs, status)
    if silence is None or inputs.now < silence[1]:
        return status
    return with_attempt(
        status, hang=Hang(since=datetime.fromtimestamp(int(silence[0]), UTC), detection_time=inputs.stamp)
    )


def next_moment(inputs: Inputs, status: FrameworkStatus) -> float | None:
    silence = _silence(inputs, status)
    return silence[1] if silence else None


def hang(inputs: Inputs, status: FrameworkStatus) -> Answer:
    attempt = status.attempt_status
    if not attempt.hang or attempt.is_stopping:
        return None
    tasks = [each for each in watched.everyone(inputs, status) if each.is_open]
    due = max(attempt.hang.detection_time.timestamp(), watched.listening_since(inputs)) + STACKS_WAIT_SEC
    if inputs.now < due and any(each.phase not in (Phase.DUMPED, Phase.FAILED) for each in tasks):
        return Recheck(due)
    diagnosis = suspects.diagnose(tasks)
    seconds = (attempt.hang.detection_time - attempt.hang.since).total_seconds()
    has_stepped = any(each.current and each.current.report.has_stepped for each in tasks)
    silence = f"No task {'showed progress for' if has_stepped else 'got past its start-up after'} {seconds:.0f} s"
    outcome = codes.HANG.outcome(FrameworkOutcome, f"{silence}{'' if has_stepped else ' of silence'}; {diagnosis.text}")
    if suspect := diagnosis.suspect:
        outcome = triggered(outcome, suspect.role, suspect.task, "Its stack stands out")
    return Hung(outcome, diagnosis)


def with_diagnosis(inputs: Inputs, status: FrameworkStatus, verdict: Hung) -> FrameworkStatus:
    found, stacks = status.attempt_status.hang, verdict.diagnosis.stacks
    assert found
    if suspect := verdict.diagnosis.suspect:
        entry = evidence.of_task(suspect.role, suspect.task, verdict.outcome, inputs.stamp, "")
        status = evidence.with_culprit(status, replace(entry, error=stacks[0].frames) if stacks[0].frames else entry)
    return with_attempt(status, hang=replace(found, stacks=stacks))


def _silence(inputs: Inputs, status: FrameworkStatus) -> tuple[float, float] | None:
    """Since when, and from when that is a hang. Every task must say so itself: one that is not heard may be at work."""
    attempt, timeout = status.attempt_status, (inputs.framework.spec.recovery or Recovery()).hang_timeout_sec
    if not timeout or attempt.restart or attempt.hang:
        return None
    silent, ends = [], [0.0]
    for each in watched.everyone(inputs, status):
        own = each.task.attempt_status
        if each.task.state is State.COMPLETED:
            ends.append((own.finish_time or each.task.transition_time).timestamp())
        elif each.is_open and each.current and each.current.report.is_silent and each.current.lost_at is None:
            silent.append((each.current, own.start_time.timestamp()))
        elif not each.task.deletion_pending:
            return None
    last_step = max((heard.progress_at or 0 for heard, _ in silent if heard.report.has_stepped), default=0)
    # A quiet rank never steps. It is past its start-up if another has stepped since its pod was asked for.
    if not silent or any(heard.report.is_starting and last_step < asked_at for heard, asked_at in silent):
        return None
    since = max(*ends, *(heard.progress_at or heard.began_or_failed_at for heard, _ in silent))
    return since, max(ends) + timeout
