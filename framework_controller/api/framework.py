"""A whole Framework. Its parts are decoded apart, so that a malformed spec can still be given a status."""

import re
from collections import Counter
from collections.abc import Callable

import msgspec
from msgspec import Raw

from framework_controller.api import effective, names, stages
from framework_controller.api.compression import decompressed
from framework_controller.api.core import Metadata
from framework_controller.api.effective import Defaults
from framework_controller.api.migrations import decode_spec, migrated
from framework_controller.api.record import Record
from framework_controller.api.spec import MAX_TASKS, ExecutionType, FrameworkSpec, Gang
from framework_controller.api.status import FrameworkStatus, State

_NULL = Raw(b"null")


class Framework(Record, frozen=True, kw_only=True):
    metadata: Metadata
    spec: FrameworkSpec  # the roles of the current stage, at their current sizes
    whole_spec: FrameworkSpec
    status: FrameworkStatus | None = None  # always decompressed
    spec_problem: str | None = None  # if set, `spec` is an empty stand-in
    status_problem: str | None = None  # if set, `status` is None and nothing is safe to do
    metadata_json: Raw = _NULL
    spec_json: Raw = _NULL

    def with_status(self, status: FrameworkStatus | None) -> "Framework":
        return msgspec.structs.replace(self, status=status, spec=effective.current(self.whole_spec, status))

    @property
    def queue(self) -> str:
        """Of a gang: the one that it stands in."""
        return (self.status and self.status.gang and self.status.gang.queue) or (self.spec.gang or Gang()).queue

    @property
    def is_completed(self) -> bool:
        return self.status is not None and self.status.state is State.COMPLETED

    @property
    def abandoned_at(self) -> float | None:
        """While a submit holds it, to upload its code or finish its sweep: when that submit counts as cut off."""
        seconds, created = self.metadata.annotations.get(names.UPLOAD_ANNOTATION, ""), self.metadata.creation_timestamp
        if self.whole_spec.execution_type is not ExecutionType.CREATE or not re.fullmatch("[0-9]{1,9}", seconds):
            return None
        return created.timestamp() + int(seconds) if created else None

    def is_suspended(self, status: FrameworkStatus) -> bool:
        """Whether it is asked to be, and the given status has no attempt under way."""
        return bool(self.spec.suspend) and status.state in (State.CREATION_PENDING, State.ATTEMPT_COMPLETED)

    def document(self, status: FrameworkStatus | None) -> bytes:
        """The whole object as JSON, with the given status."""
        parts = {"metadata": self.metadata_json, "spec": self.spec_json, "status": status}
        return msgspec.json.encode({"apiVersion": names.API_VERSION, "kind": names.KIND, **parts})


class _Parts(msgspec.Struct):
    metadata: Raw
    spec: Raw = _NULL
    status: Raw = _NULL


def decode_framework(document: bytes, defaults_in: Callable[[str], Defaults] = lambda _: Defaults()) -> Framework:
    """`defaults_in` is given the namespace."""
    parts = msgspec.json.decode(document, type=_Parts)
    metadata = msgspec.json.decode(parts.metadata, type=Metadata)
    status, status_problem = _decode_status(parts.status)
    spec, spec_problem = _decode_spec(parts.spec, started=status is not None)
    spec = effective.with_implied(spec, status, defaults_in(metadata.namespace))
    return Framework(
        metadata=metadata,
        spec=effective.current(spec, status),
        whole_spec=spec,
        status=status,
        spec_problem=spec_problem,
        status_problem=status_problem,
        metadata_json=lean_metadata(parts.metadata),
        spec_json=parts.spec.copy(),
    )


def lean_metadata(metadata: Raw) -> Raw:
    """A copy without managedFields, which are often larger than all the rest of a Framework."""
    fields = msgspec.json.decode(metadata, type=dict[str, Raw])
    fields.pop("managedFields", None)
    return Raw(msgspec.json.encode(fields))


def _decode_status(document: Raw) -> tuple[FrameworkStatus | None, str | None]:
    if len(document) <= len(_NULL):  # null or {}
        return None, None
    try:
        return migrated(decompressed(msgspec.json.decode(document, type=FrameworkStatus))), None
    except msgspec.DecodeError as error:
        return None, _locate(error, "status")


def _decode_spec(document: Raw, started: bool) -> tuple[FrameworkSpec, str | None]:
    """The CRD refuses most of these faults, but objects stored under an earlier one may have them."""
    try:
        spec = decode_spec(document)
    except msgspec.DecodeError as error:
        return FrameworkSpec(), _locate(error, "spec")
    for name, count in Counter(role.name for role in spec.task_roles).items():
        if count > 1:
            return FrameworkSpec(), f"spec.taskRoles: {count} roles are named {name!r}"
    # The API server cannot afford these two rules. In a job that runs, a role whose dependency was removed waits.
    if problem := stages.cycle(spec.task_roles) or (not started and stages.unknown(spec.task_roles)):
        return FrameworkSpec(), f"spec.taskRoles: the dependsOn of {problem[0]} {problem[1]}"
    for role in spec.task_roles:
        if (role.min_task_number or 0) > role.task_number:
            return FrameworkSpec(), f"spec.taskRoles: the minTaskNumber of {role.name} is above its taskNumber"
    # One that has a status evidently fits, and its work must not be lost.
    if spec.task_total > MAX_TASKS and not started:
        return FrameworkSpec(), f"spec.taskRoles: {spec.task_total} tasks in all, and the limit is {MAX_TASKS}"
    return spec, None


def _locate(error: Exception, root: str) -> str:
    problem, _, path = str(error).partition(" - at `$")
    return f"{root}{path.rstrip('`')}: {problem}"
