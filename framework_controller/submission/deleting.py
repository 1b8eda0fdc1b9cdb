"""Delete jobs, and then what they have left on their claims. The CLI, the SDK and the page share this."""

import math
from collections.abc import Sequence

from framework_controller.access.errors import WaitTimeout, translated
from framework_controller.access.session import Session, any_object
from framework_controller.api import names
from framework_controller.jobs.job import Job
from framework_controller.kube import following
from framework_controller.submission import lookup
from framework_controller.submission.listener import Listener


def begin(session: Session, job: Job) -> None:
    options = {"propagationPolicy": "Foreground", "preconditions": {"uid": job.uid}}
    with any_object(session) as api, translated(session.namespace, job.name):
        api.request("DELETE", names.framework_path(session.namespace, job.name), options)


def finish(session: Session, jobs: Sequence[Job], timeout: float | None, listener: Listener) -> None:
    for job in jobs:
        _await_end(session, job, math.inf if timeout is None else timeout)
    if any(map(lookup.claims_of, jobs)):
        from framework_controller.submission import claims  # its imports are slow

        claims.clear_up_after(session, jobs, listener)


def _await_end(session: Session, job: Job, seconds: float) -> None:
    path, selector = names.frameworks_path(session.namespace), {"fieldSelector": f"metadata.name={job.name}"}
    with any_object(session) as api:
        for document in following.follow(api, path, selector, seconds):
            if document is None or document["metadata"]["uid"] != job.uid:
                return
            job = Job(document)
    raise WaitTimeout(f"{job.name} is still being deleted after {seconds:g} s: {job.message}".removesuffix(": "))
