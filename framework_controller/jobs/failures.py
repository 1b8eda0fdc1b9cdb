"""A job's failures: what went wrong, whose fault it was, what was done and what it cost."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from msgspec import UNSET

from framework_controller.agent import lastwords
from framework_controller.api import codes, goodput
from framework_controller.api.culprit import culprit, was_stopped
from framework_controller.api.names import some
from framework_controller.api.node_status import NodeFault
from framework_controller.api.run_status import Setback
from framework_controller.api.runs import RunId, earlier_runs
from framework_controller.api.status import Activity, FailedTask, FrameworkStatus, PreviousAttempt, Stack
from framework_controller.jobs import layout
from framework_controller.jobs.job import Job, framework_of

_TAIL_LINES = 10
_WITH_OWN_CAUSE = (
    codes.DEPENDENCY_FAILED.number,
    codes.CHECK_NEVER_PASSES.number,
    codes.CRASH_REPEATS.number,
    codes.LOSS_NOT_FINITE.number,
    codes.SLOWDOWN.number,
)


@dataclass(frozen=True, kw_only=True)
class Failure:
    """Of a whole run, or of a task whose run went on."""

    key: str  # it stays the same as more failures follow
    moment: datetime | None
    summary: str
    blamed: FailedTask | None
    words: str  # the blamed task's error, or the end of its log
    run: str = ""  # empty if the run went on
    runs_back: int = 0
    has_logs: bool = True
    log_run: str  # in which its log lies
    step: int | None = None
    cause: str = ""
    blame: str = "Culprit"
    stacks: tuple[Stack, ...] = ()
    victims: str = ""
    others: str = ""
    remedy: str = ""
    moves: str = ""  # off bad nodes
    killed: str = ""
    absent: str = ""  # the rank that missed a collective
    setback: str = ""
    cost: str = ""
    lost_from: datetime | None = None
    lost_until: datetime | None = None  # None while the loss goes on

    @property
    def headline(self) -> str:
        """The line of its error that says most, if the error is the cause."""
        error = self.blamed and self.blamed.error
        return lastwords.headline(error) if error and not self.cause else self.summary

    @property
    def blamed_place(self) -> str:
        if self.blamed is None:
            return ""
        doubt = "; its last words are about a peer, but no other task showed an error"
        return _place(self.blamed) + doubt * bool(self.run and self.blamed.lost_peer)


def failures(job: Job) -> list[Failure]:
    """Oldest first, as far as the status remembers them."""
    if not (status := framework_of(job).status):
        return []
    latest, back = _latest_failure(status), list(earlier_runs(status))[::-1]
    runs = [
        (run, back.index(RunId.of(run)) + 1, _remedy(run))
        for run in status.previous_attempts
        if not run.completion_status.succeeded
    ]
    runs += [(latest, 0, _now(job, status))] if latest else []
    found: list[Failure] = []
    for run, runs_back, remedy in reversed(runs):
        found.insert(0, _of_run(job, run, runs_back, remedy, next_loss=found[0].lost_from if found else None))
    alone = () if latest else status.attempt_status.failed_tasks  # retried alone, or their role tolerates it
    return [*found, *(_of_task(job, each, job.runs[-1]) for each in alone if not was_stopped(each))]


def setbacks(job: Job) -> tuple[Setback, ...]:
    status = framework_of(job).status
    return (status and status.setbacks) or ()


def went_back(setback: Setback) -> str:
    """A job that prints seldom may have made further steps before it stopped."""
    if setback.to_step is None:
        return "went back to its last checkpoint"
    if (setback.from_step or 0) > setback.to_step:
        return f"went back from step {setback.from_step} to {setback.to_step}"
    return f"went on from step {setback.to_step}"


def _latest_failure(status: FrameworkStatus) -> PreviousAttempt | None:
    """The current run, in the form that it would be filed in."""
    attempt = status.attempt_status
    outcome = attempt.run_outcome
    if outcome is None or outcome.succeeded or outcome.code in (*codes.PAUSES, codes.STOPPED.number):
        return None
    return PreviousAttempt(
        id=attempt.id,
        restart_count=attempt.restart_count,
        start_time=attempt.run_start,
        run_time=attempt.run_time,
        finish_time=attempt.restart.since if attempt.restart else attempt.finish_time,
        completion_time=attempt.completion_time,
        completion_status=outcome,
        failed_tasks=attempt.failed_tasks,
        progress=status.progress,
        hang=attempt.hang,
        absent_rank=attempt.absent_rank,
    )


def _of_run(job: Job, run: PreviousAttempt, runs_back: int, remedy: str, next_loss: datetime | None) -> Failure:
    outcome, blamed = run.completion_status, culprit(run.completion_status, run.failed_tasks)
    has_own_cause = -200 <= outcome.code < 0 or outcome.code in _WITH_OWN_CAUSE or run.hang
    is_told_by_log = blamed and (blamed.error or blamed.log_tail) and not has_own_cause
    rest = [each for each in run.failed_tasks if each is not blamed]
    victims = ", ".join(_place(each) for each in rest if each.lost_peer)
    others = [each for each in rest if not (each.lost_peer or was_stopped(each))]
    # The run's finishTime may be unknown, and is late if the controller was away.
    failed = run.finish_time and (min(run.finish_time, blamed.finish_time) if blamed else run.finish_time)
    lost_from = failed and (run.hang.since if run.hang else failed)
    lost_until, until = _end_of_loss(job, run, next_loss)
    if suspensions := _stretches(job, Activity.SUSPENDED, failed, lost_until):  # what follows is the user's choice
        lost_until, until = suspensions[0][0], "until it was suspended"
    queued = sum((end - start for start, end in _stretches(job, Activity.QUEUED, failed, lost_until)), timedelta())
    hung = f"{layout.duration(lost_from, failed)} hung, then " if run.hang else ""
    setback = next((each for each in setbacks(job) if each.run == str(RunId.of(run))), None)
    again = f", and {layout.length(setback.seconds)} of work done again" if setback and setback.seconds else ""
    lost_from = lost_from and lost_from - timedelta(seconds=setback.seconds if setback else 0)
    on_gpus = layout.duration(lost_from and lost_from + queued, lost_until)
    gpus = f"; {on_gpus} on each of {job.gpus} GPUs" if job.gpus else ""
    return Failure(
        key=f"{run.id}.{run.restart_count}",
        moment=run.finish_time or run.completion_time,
        summary=f"{outcome.phrase} ({outcome.code})",
        blamed=blamed,
        words=_words(blamed) if blamed and not run.hang else "",
        run=f"attempt {run.id}" + (f", run {run.restart_count}" if run.in_place or run.restart_count else ""),
        runs_back=runs_back,
        has_logs=bool(run.failed_tasks or run.run_time),
        log_run=str(RunId.of(run)),
        step=run.progress.step if run.progress else None,
        cause="" if is_told_by_log else outcome.diagnostics,
        blame=_blame(run),
        stacks=run.hang.stacks if run.hang else (),
        victims=victims and f"{victims}, which had only lost a peer",
        others="; ".join(f"{_place(each)} failed with {each.phrase} ({each.code})" for each in others),
        remedy=remedy,
        moves=_moves(job, [each for each in _faults(job) if each.run == str(RunId.of(run))], outcome.diagnostics),
        killed=f"{run.killed_tasks} outlasted the grace period, and may have been saving" if run.killed_tasks else "",
        cost=f"{hung}{layout.duration(failed, lost_until)} {until}{again}{gpus}" if failed else "",
        absent=run.absent_rank or "",
        setback=went_back(setback) if setback else "",
        lost_from=lost_from,
        lost_until=lost_until,
    )


def _of_task(job: Job, task: FailedTask, run: str) -> Failure:
    faults = [each for each in _faults(job) if (each.node_name, each.code) == (task.node_name, task.code)]
    return Failure(
        key=f"{task.name}.{task.finish_time.timestamp():.0f}",
        moment=task.finish_time,
        summary=f"{task.phrase} ({task.code})",
        blamed=task,
        words=_words(task),
        log_run=run,
        moves=_moves(job, [each for each in faults if each.time >= task.finish_time][:1], ""),
    )


def _blame(run: PreviousAttempt) -> str:
    outcome = run.completion_status
    if outcome.code in codes.NODE_FAULTS - {codes.NODE_LOST.number}:
        return "Task"
    return "Suspect" if run.hang else "Lost" if codes.is_disruption(outcome) else "Culprit"


def _faults(job: Job) -> tuple[NodeFault, ...]:
    status = framework_of(job).status
    return status.latest_faults if status else ()


def _moves(job: Job, faults: list[NodeFault], cause: str) -> str:
    """Each with its evidence, unless the cause has told that."""

    def told(fault: NodeFault) -> str:
        whither = (
            f" to {fault.moved_to}" if fault.moved_to else ", and the job does without it" * (fault.moved_to == "")
        )
        evidence = "" if fault.evidence in cause else f" ({fault.node_name} {fault.evidence})"
        return f"{fault.task} from {fault.node_name}{whither}{evidence}"

    is_final = job.completed and any(each.moved_to is UNSET for each in faults)
    return "" if is_final else some(map(told, faults), 5)


def _remedy(run: PreviousAttempt) -> str:
    if run.was_held:
        return "held, and then restarted in place by an update"
    if not run.in_place:
        return "a new attempt, with new pods"
    if run.leftovers_suspected:
        return "restarted in new pods, at no cost in retries, in case an earlier run had left something in the old ones"
    return "restarted in place" + (f", with a new pod for {run.replaced_tasks}" if run.replaced_tasks else "")


def _now(job: Job, status: FrameworkStatus) -> str:
    if status.attempt_status.held_until:
        return "no retry is left, and its pods are held"
    if status.attempt_status.restart:
        return "it is being restarted in place"
    return "a retry follows" if status.activity else "no retry" + (", so the job ended" * job.completed)


def _end_of_loss(job: Job, run: PreviousAttempt, next_loss: datetime | None) -> tuple[datetime | None, str]:
    """With words for it. No second counts for two failures."""
    if next_loss and (run.recovery_time is None or next_loss < run.recovery_time):
        return next_loss, "until the next failure"
    if run.recovery_time:
        return run.recovery_time, "until it was at work again"
    return job.ended, "without work" + " so far" * (not job.completed)


def _stretches(
    job: Job, activity: Activity, start: datetime | None, end: datetime | None
) -> list[tuple[datetime, datetime]]:
    status = framework_of(job).status
    return goodput.stretches_of(status, activity, start, end or datetime.now(UTC)) if status and start else []


def _words(task: FailedTask) -> str:
    return task.error or "\n".join(task.log_tail.splitlines()[-_TAIL_LINES:])


def _place(task: FailedTask) -> str:
    return task.name + (f" on {task.node_name}" if task.node_name else "")
