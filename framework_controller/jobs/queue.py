"""The gangs that run and wait, in order."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from framework_controller.api.positions import FRONT, stretch
from framework_controller.api.spec import Gang, GangProvider
from framework_controller.api.status import Activity, GangPhase
from framework_controller.jobs.job import Job, framework_of

_HOLDING = ("Running", "Stopping", "Pending", "Unknown")


@dataclass(frozen=True, kw_only=True)
class QueueEntry:
    """One gang that runs or waits."""

    job: Job
    queue: str
    """With its provider in front, unless that is the built-in one."""
    position: int | None
    """From 1, if it is in line."""
    is_exact: bool
    """Beyond 8, a position is exact only for a user who may list the Frameworks of all namespaces, and only
    while one team waits."""
    held_gpus: int
    waited_sec: int


def entries(jobs: Iterable[Job], only: str | None, sees_all: bool) -> list[QueueEntry]:
    gangs = [
        (job, gang, framework.queue)
        for job in jobs
        if (gang := (framework := framework_of(job)).spec.gang)
        and only in (None, framework.queue)
        and not job.completed
    ]
    found, counted = [], Counter[str]()
    teams = Counter(queue for queue, _ in {(queue, job.team) for job, _, queue in gangs if job.queue_position})
    for job, gang, queue in sorted(gangs, key=lambda each: _order(*each)):
        counted[queue] += bool(job.queue_position)
        is_far = (job.queue_position or 0) > FRONT  # that number is seldom renewed, but one who sees all can count
        entry = QueueEntry(
            job=job,
            queue=queue if gang.provider is GangProvider.BUILTIN else f"{gang.provider}/{queue}",
            position=counted[queue] if job.queue_position and sees_all else job.queue_position,
            is_exact=not is_far or (sees_all and teams[queue] == 1),
            held_gpus=held_gpus(job),
            waited_sec=job.seconds_spent.get(Activity.QUEUED, 0),
        )
        found.append(entry)
    return found


def held_gpus(job: Job) -> int:
    return sum(task.gpus for task in job.tasks if task.node and task.status in _HOLDING)


def lacking_gpus(job: Job) -> int:
    """Those that it waits for. A job without a gang may have some of its pods, and so may a gang that was scaled up."""
    status = framework_of(job).status
    if job.status not in ("Pending", "Running", "Saving", "Restarting", "HeldOnFailure") or status is None:
        return job.gpus if job.status in ("Queued", "Pending") else 0
    present = {role.name for role in status.attempt_status.present_roles}
    return sum(task.gpus for task in job.tasks if task.role in present and task.status == "Pending" and not task.node)


def _order(job: Job, gang: Gang, queue: str) -> tuple[object, ...]:
    """In each queue: those that have room, those in line, and those that are held or can never start."""
    status = framework_of(job).status
    stored = status and status.gang
    group = 0 if stored and stored.phase is not GangPhase.WAITING else 1 if job.queue_position else 2
    seniority = bool(gang.preemptible), -gang.priority, str(job.created), job.namespace, job.name
    return gang.provider, queue, group, stretch(job.queue_position), seniority
