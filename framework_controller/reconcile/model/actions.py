"""The requests that reconcile can ask for. Each `key` names what backs off when the request fails."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, ClassVar, NamedTuple

from framework_controller.api.runs import LogId, RunId
from framework_controller.reconcile.model.children import Kind


class TaskAttemptId(NamedTuple):
    task_uid: str
    number: int


def creation_key(name: str) -> str:
    return f"create {name}"


def role_key(role: str) -> str:
    """A role's pods are alike, so they are refused alike, and back off together."""
    return f"role {role}"


def patch_key(purpose: str, name: str) -> str:
    return f"{purpose} {name}"


@dataclass(frozen=True, slots=True)
class Create:
    verb: ClassVar = "create"
    kind: Kind
    name: str
    manifest: dict[str, Any]
    role: str | None = None  # these two are for a pod
    task_attempt: TaskAttemptId | None = None

    @property
    def key(self) -> str:
        return creation_key(self.name)


@dataclass(frozen=True, slots=True)
class CreateKeys:
    """A Secret with fresh ssh keys. They are made as the request is sent, so no plan holds them."""

    verb: ClassVar = "create"
    kind: ClassVar = Kind.SECRET
    name: str
    metadata: dict[str, Any]

    @property
    def key(self) -> str:
        return creation_key(self.name)


@dataclass(frozen=True, slots=True)
class RefusePod:
    """No request: the template cannot make a pod, which counts as if the API server had called it invalid."""

    task_attempt: TaskAttemptId
    cause: str


@dataclass(frozen=True, slots=True)
class Delete:
    verb: ClassVar = "delete"
    kind: Kind
    name: str
    uid: str
    force: bool = False
    is_stray: bool = False  # the status does not know this child
    grace_sec: int | None = None  # in place of the pod's own

    @property
    def key(self) -> str:
        return f"delete {self.uid}"


@dataclass(frozen=True, slots=True)
class LookUp:
    """Ask the API server who has the name now. If `uid` does not, that child has gone."""

    verb: ClassVar = "read"
    kind: Kind
    name: str
    uid: str | None

    @property
    def key(self) -> str:
        return f"read {self.name}"


@dataclass(frozen=True, slots=True)
class Patch:
    verb: ClassVar = "update"
    kind: Kind
    name: str
    uid: str
    purpose: str
    patch: dict[str, Any]  # a strategic merge patch, or a plain one for a custom resource
    news: str | None = None  # for a nudge: what the kubelet is to notice

    @property
    def key(self) -> str:
        return patch_key(self.purpose, self.name)


@dataclass(frozen=True, slots=True)
class Update:
    """Set some labels, and some keys of the spec. It is no patch, so it needs only the permission to update."""

    verb: ClassVar = "update"
    kind: Kind
    name: str
    uid: str
    labels: dict[str, str]
    spec: dict[str, Any]

    @property
    def key(self) -> str:
        return f"update {self.name}"


@dataclass(frozen=True, slots=True)
class ReviewAccess:
    """Ask whether the service account may read Frameworks."""

    account: str


@dataclass(frozen=True, slots=True)
class ReadLog:
    pod: str
    uid: str
    container: str
    run: RunId
    is_whole: bool  # the container has ended
    metrics: tuple[tuple[str, str | None], ...]  # whose last values are to be read from it


class Remainder(Enum):
    """How the lines that have not been read are fetched. Nothing waits for that."""

    NONE = auto()
    READ = auto()
    FOLLOW = auto()  # until the container ends


@dataclass(frozen=True, slots=True)
class KeepLog:
    """Put the end of a pod's log into the Framework's ConfigMap of logs, and drop those of forgotten runs."""

    pod: str
    uid: str
    container: str
    id: LogId
    text: bytes
    remainder: Remainder
    runs: frozenset[RunId]  # those whose logs stay
    foremost: frozenset[tuple[str, int]] = frozenset()  # the tasks of this run whose logs get most of the room


@dataclass(frozen=True, slots=True)
class Notify:
    key: tuple[str, int]  # the Framework's UID, and the notification's number
    destination: str
    title: str
    body: str
    is_bad: bool


@dataclass(frozen=True, slots=True)
class DeleteFramework:
    pass


ChildRequest = Create | CreateKeys | Delete | LookUp | Patch | Update
Action = ChildRequest | RefusePod | ReviewAccess | ReadLog | KeepLog | Notify | DeleteFramework
