"""The text of `frameworkctl why`: a job's failures, oldest first, and then where it stands."""

from collections.abc import Iterator, Mapping
from datetime import datetime

from framework_controller.api.run_status import SaveResult
from framework_controller.jobs import layout
from framework_controller.jobs.description import absence, time_spent
from framework_controller.jobs.failures import Failure, failures, setbacks, went_back
from framework_controller.jobs.job import Job, framework_of

_SAVES = {
    SaveResult.SAVED: "and did so in {}",
    SaveResult.ENDED: "and its trainers exited after {}",
    SaveResult.NO_HANDLER: "but no trainer had a handler for saveSignal",
    SaveResult.UNFINISHED: "but after {} had neither exited nor printed a line of checkpointPattern",
}


def tell(job: Job) -> list[str]:
    found = failures(job)
    sections = [[f"{job.name} is {layout.status(job.status)}." + " Nothing has failed." * (not found)]]
    sections += [list(_of_run(job, each)) for each in found if each.run]
    if alone := [line for each in found if not each.run for line in _of_task(each)]:
        sections.append(["Tasks that failed without ending the job:", *alone])
    told = {each.key for each in found}
    for each in (each for each in setbacks(job) if each.run not in told):
        lost = f"{went_back(each)}, which cost {layout.length(each.seconds)} of work"
        sections.append(layout.wrapped(f"{_time(each.time)}, after run {each.run} was stopped: it {lost}"))
    sections += [layout.wrapped(text) for text in (_last_save(job), absence([job])) if text]
    if job.message and not job.completed:
        sections.append(layout.wrapped(job.message, "Now: ", "  "))
    if spent := time_spent(job):
        sections.append(layout.wrapped(spent, "Goodput: ", "  "))
    return layout.paragraphs(sections)


def _last_save(job: Job) -> str:
    status = framework_of(job).status
    if not (save := status and status.last_save):
        return ""
    return f"{_time(save.time)}: it was asked to save, {_SAVES[save.result].format(layout.length(save.seconds))}."


def _of_run(job: Job, failure: Failure) -> Iterator[str]:
    step = "" if failure.step is None else f", after step {failure.step}"
    yield from layout.wrapped(f"{_time(failure.moment)}, {failure.run}{step}: {failure.summary}")
    yield from _fields({"Cause": failure.cause, failure.blame: failure.blamed_place})
    yield from _quoted(failure.words)
    for stack in failure.stacks:
        yield from _fields({"Stack": stack.tasks + ("" if stack.frames else " gave none")})
        yield from _quoted(stack.frames)
    yield from _fields({"Absent": failure.absent, "Victims": failure.victims, "Also": failure.others})
    yield from _fields(
        {"Done": failure.remedy, "Moved": failure.moves, "Killed": failure.killed, "Work": failure.setback}
    )
    log = f"frameworkctl logs {job.name} -n {job.namespace}{_log_flags(failure)}"
    yield from _fields({"Cost": failure.cost * bool(failure.runs_back), "Log": log * failure.has_logs})


def _of_task(failure: Failure) -> Iterator[str]:
    yield from layout.wrapped(f"{_time(failure.moment)}, {failure.blamed_place}: {failure.summary}", "  ")
    yield from _quoted(failure.words)
    yield from _fields({"Moved": failure.moves})


def _log_flags(failure: Failure) -> str:
    if failure.runs_back:
        return f" --previous {failure.runs_back}"
    return f" --role {failure.blamed.task_role_name} -i {failure.blamed.task_index}" if failure.blamed else ""


def _time(moment: datetime | None) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S %Z}" if moment else "At an unknown time"


def _fields(fields: Mapping[str, str]) -> list[str]:
    return [line for key, text in fields.items() if text for line in layout.wrapped(text, f"  {f'{key}:':<9}")]


def _quoted(text: str) -> list[str]:
    return [f"    | {layout.plain(line)}" for line in text.splitlines()]
