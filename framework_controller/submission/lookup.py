"""A name that a user gives is a Framework's, or else a sweep's."""

import re

from framework_controller.access.errors import FrameworkError, no_such_framework
from framework_controller.access.session import Session, any_object, attended
from framework_controller.api import names
from framework_controller.api.spec import MAX_AFTER
from framework_controller.jobs.job import Job
from framework_controller.jobs.sweep import Sweep, gap


def job(session: Session, name: str) -> Job | None:
    return next(iter(_matching(session, name, "fieldSelector", "metadata.name")), None)


def sweep(session: Session, name: str) -> Sweep | None:
    jobs = _matching(session, name, "labelSelector", names.SWEEP_LABEL)
    return Sweep(name, jobs) if jobs else None


def either(session: Session, name: str) -> Job | Sweep:
    if not (found := job(session, name) or sweep(session, name)):
        raise no_such_framework(session.namespace, name if re.fullmatch(names.NAME_PATTERN, name) else repr(name))
    return found


def one_job(session: Session, name: str) -> Job:
    if isinstance(found := either(session, name), Sweep):
        raise FrameworkError(
            f"{name} is a sweep; name one of its trials, such as {(found.failed or found.trials)[0].name}"
        )
    return found


def predecessors(session: Session, wanted: tuple[str, ...]) -> list[str]:
    """For `--after`. One that has succeeded is left out, so that it may be deleted."""
    found = [either(session, name) for name in wanted]
    if problem := next(filter(None, (gap(each) for each in found if isinstance(each, Sweep))), None):
        raise FrameworkError(f"{problem}; --after can name its trials one by one")
    jobs = {job.name: job for each in found for job in (each.trials if isinstance(each, Sweep) else [each])}
    if lost := next((job for job in jobs.values() if job.completed and not job.succeeded), None):
        raise FrameworkError(f"it would wait for {lost.name}, which has ended as {lost.status}: {lost.message}")
    if len(awaited := [name for name, job in jobs.items() if not job.succeeded]) > MAX_AFTER:
        raise FrameworkError(f"--after names {len(awaited)} jobs, and the limit is {MAX_AFTER}")
    return awaited


def _matching(session: Session, name: str, selector: str, key: str) -> list[Job]:
    if not re.fullmatch(names.NAME_PATTERN, name):
        return []
    with any_object(session) as api:
        found = api.list_all(names.frameworks_path(session.namespace), {selector: f"{key}={name}"})
        return [attended(session, Job(each)) for each in found]
