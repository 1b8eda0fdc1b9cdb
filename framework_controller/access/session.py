"""A connection to one namespace."""

import copy
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

import msgspec

from framework_controller.access.attendance import Attendance
from framework_controller.access.errors import FrameworkError, Unreachable, translated
from framework_controller.api import names, usage
from framework_controller.errors import UserError
from framework_controller.kube.blocking import Client, Json
from framework_controller.kube.errors import ApiError
from framework_controller.kube.location import locate

if TYPE_CHECKING:
    from framework_controller.jobs.job import Job

AnySession = TypeVar("AnySession", bound="Session")

MOST_LOG_STREAMS = 200  # that one reader follows at once


class Session:
    def __init__(
        self, namespace: str | None = None, *, kubeconfig: str | None = None, context: str | None = None
    ) -> None:
        try:
            self._api = Client(locate(kubeconfig, context=context))
        except UserError as error:
            raise Unreachable(str(error)) from error
        self.namespace = _checked(namespace or self._api.namespace)
        self._attendance = Attendance()


@contextmanager
def borrowed(session: AnySession, namespace: str) -> Iterator[AnySession]:
    """The same user in any namespace, for a while. Afterwards, whatever threads still follow through it ends."""
    other = copy.copy(session)
    other.namespace = _checked(namespace)
    with session._api.sibling() as other._api:
        yield other


def stored_frameworks(session: Session, selector: str | None, all_namespaces: bool) -> list[Json]:
    path = names.frameworks_path(None if all_namespaces else session.namespace)
    with any_object(session) as api:
        return list(api.list_all(path, {"labelSelector": selector or ""}))


def stored_usage(session: Session, since: float, all_namespaces: bool) -> list[usage.Sheet]:
    path = usage.path(None if all_namespaces else session.namespace)
    with any_object(session) as api:
        try:
            return [msgspec.convert(e, usage.Sheet) for e in api.list_all(path, usage.from_day(usage.day_of(since)))]
        except ApiError as error:
            if error.status != 404:
                raise
    raise FrameworkError(f"this cluster records no usage, since it lacks the CRD of {usage.KIND}; apply crds/")


def controller_absent_since(session: Session) -> float | None:
    return session._attendance.absent_since(session._api, session.namespace)


def attended(session: Session, job: "Job") -> "Job":
    """The job, told whether its controller is at work."""
    job.known_until = None if job.completed else session._attendance.absent_since(session._api, job.namespace)
    return job


@contextmanager
def any_object(session: Session) -> Iterator[Client]:
    """For requests about other kinds than Frameworks. It is no method, since the SDK's client would inherit that."""
    with translated(session.namespace):
        yield session._api


def _checked(namespace: str) -> str:
    if not re.fullmatch(names.NAME_PATTERN, namespace):
        raise FrameworkError(f"{namespace!r} cannot be a namespace's name")
    return namespace
