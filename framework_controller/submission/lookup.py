"""A name that a user gives is a Framework's, or else a sweep's."""

import re

from framework_controller.access.errors import FrameworkError, no_such_framework
from framework_controller.access.session import Session, any_object, attended
from framework_controller.api import names
from framework_controller.api.spec import MAX_AFTER
from framework_controller.jobs.job import Job
from framework_controller.jobs.sweep import Sweep, gap
from framework_controller.submission import shipping

_CLAIM = re.compile("[a-z0-9.-]+")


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


def predecessors(session: Session, wanted: tuple[str, ...], needs_success: bool = True) -> list[str]:
    """For `--after` and `--after-any`. Those that need not be waited for are left out, so that they may be deleted."""
    awaited: dict[str, None] = {}
    for found in (either(session, name) for name in wanted):
        jobs = found.trials if isinstance(found, Sweep) else [found]
        if needs_success:
            _require_hope(found)
        unfinished = [job.name for job in jobs if not job.completed]
        # If all of these were then stopped, it would seem that no trial had succeeded.
        proof = [job.name for job in jobs if job.succeeded and unfinished and needs_success][:1]
        awaited |= dict.fromkeys((*proof, *unfinished))
    if len(awaited) > MAX_AFTER:
        raise FrameworkError(f"--after names {len(awaited)} jobs, and the limit is {MAX_AFTER}")
    return list(awaited)


def claim_id(session: Session, claim: str) -> str:
    path = f"/api/v1/namespaces/{session.namespace}/persistentvolumeclaims"
    with any_object(session) as api:
        found = api.get(path, {"fieldSelector": f"metadata.name={claim}"})["items"] if _CLAIM.fullmatch(claim) else ()
    if not found:
        raise FrameworkError(f"there is no claim {claim[:70]} in the namespace {session.namespace}")
    return str(found[0]["metadata"]["uid"][:8])


def claims_of(job: Job) -> set[str]:
    """Those on which we have put something of its own."""
    source = shipping.source_of(job.document)
    return {claim for claim in (job.log_claim, source and source.claim) if claim}


def _require_hope(found: Job | Sweep) -> None:
    if isinstance(found, Sweep) and (problem := gap(found)):
        raise FrameworkError(f"{problem}; --after can name its trials one by one")
    if isinstance(found, Sweep) and found.failed:
        found = found.failed[0]
    if found.completed and not found.succeeded:
        lost = found.trials[0] if isinstance(found, Sweep) else found
        raise FrameworkError(f"it would wait for {lost.name}, which has ended as {lost.status}: {lost.message}")


def _matching(session: Session, name: str, selector: str, key: str) -> list[Job]:
    if not re.fullmatch(names.NAME_PATTERN, name):
        return []
    with any_object(session) as api:
        found = api.list_all(names.frameworks_path(session.namespace), {selector: f"{key}={name}"})
        return [attended(session, Job(each)) for each in found]
