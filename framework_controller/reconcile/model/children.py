"""The cache of one Framework's children: its pods, its ConfigMap, and any Service, PodGroup or Workload.

Watches lag, replies get lost, and a child whose label is removed leaves the watch just as a deleted one does. So each
is tracked by UID together with how it is known, and it is GONE only once the API server has said so.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import chain
from typing import Any, Generic, NamedTuple, TypeVar

from framework_controller.api import kueue
from framework_controller.api.core import Child, ConfigMap, Pod
from framework_controller.api.status import TaskOutcome, TaskStatus
from framework_controller.reconcile.model.agents import Heard

AnyChild = TypeVar("AnyChild", bound=Child)


class Kind(Enum):
    POD = "v1", "Pod"
    CONFIG_MAP = "v1", "ConfigMap"
    SERVICE = "v1", "Service"
    SECRET = "v1", "Secret"  # only ever created: it is neither watched nor read
    VOLCANO_POD_GROUP = "scheduling.volcano.sh/v1beta1", "PodGroup"
    COSCHEDULING_POD_GROUP = "scheduling.x-k8s.io/v1alpha1", "PodGroup"
    WORKLOAD = kueue.API_VERSION, "Workload"

    def __init__(self, api_version: str, title: str) -> None:
        self.api_version = api_version
        self.title = title
        self.plural = f"{title.lower()}s"
        self.group = api_version.rpartition("/")[0]
        # A companion is a child that only some features need. Its UID is not stored, and losing it ends nothing.
        self.is_companion = title not in ("Pod", "ConfigMap")

    def path(self, namespace: str | None) -> str:
        scope = f"/namespaces/{namespace}" if namespace else ""
        return f"/{'apis' if self.group else 'api'}/{self.api_version}{scope}/{self.plural}"


class Presence(Enum):
    REPLIED = auto()  # a reply showed it, and the watch has not
    WATCHED = auto()
    LOST = auto()  # it left the watch, and may or may not exist
    GONE = auto()


_PRESENT = (Presence.REPLIED, Presence.WATCHED)


class Log(NamedTuple):
    text: bytes  # its end. Empty once that is kept elsewhere, or if it could not be read
    error: str
    figures: dict[str, float]  # the last value of each
    restart_count: int
    is_whole: bool


class LastWords(NamedTuple):
    error: str
    are_about_peer: bool


class Ending(NamedTuple):
    """How a pod has ended by itself."""

    pod: Pod  # this and the next are what it was read from
    eviction: str
    outcome: TaskOutcome
    last_words: LastWords


@dataclass(slots=True)
class Cached(Generic[AnyChild]):
    name: str
    uid: str
    presence: Presence
    latest: AnyChild | None = None
    # The first state in which it had finished or was being deleted. Later states hide which came first.
    first_ending: AnyChild | None = None
    ending: Ending | None = None  # once that state has been read
    deletion_asked: bool = False
    deletion_forced: bool = False
    warning: str = ""  # the latest Event about a pod's volumes or network
    eviction: str = ""  # the Event in which a pod's kubelet says why it evicts it
    node_promised_at: float = 0  # when an autoscaler last said that a node is coming for this pod
    agent: Heard | None = None
    called_at: float = 0  # its latest report of any run, the answer to which may have renewed its lease
    agent_rested_at: float = 0  # when its allowance of reports will be full again
    log: Log | None = None  # once it has been read
    kept_run: int | None = None  # the restart count of the last run whose log has been kept

    def log_of(self, restart_count: int) -> Log | None:
        return self.log if self.log and self.log.restart_count == restart_count else None

    @property
    def present(self) -> bool:
        return self.presence in _PRESENT

    @property
    def existing(self) -> AnyChild | None:
        """Its latest state, unless it has gone or may have."""
        return self.latest if self.presence in _PRESENT else None


class Children(Generic[AnyChild]):
    """Those of one kind."""

    __slots__ = ("_by_name", "kind")

    def __init__(self, kind: Kind) -> None:
        self.kind = kind
        self._by_name: dict[str, dict[str, Cached[AnyChild]]] = {}

    def __iter__(self) -> Iterator[Cached[AnyChild]]:
        return chain.from_iterable(map(dict.values, self._by_name.values()))

    def __bool__(self) -> bool:
        return bool(self._by_name)

    def named(self, name: str) -> Iterable[Cached[AnyChild]]:
        namesakes = self._by_name.get(name)
        return namesakes.values() if namesakes else ()

    def find(self, name: str, uid: str | None) -> Cached[AnyChild] | None:
        namesakes = self._by_name.get(name)
        return namesakes.get(uid) if namesakes and uid else None

    def adoptable(self, name: str, is_ours: Callable[[AnyChild], bool]) -> Cached[AnyChild] | None:
        for each in self.named(name):
            if each.latest and is_ours(each.latest):
                return each
        return None

    def is_taken(self, name: str) -> bool:
        """Whether the watch shows a holder of the name, and so will also show it leave."""
        return name in self._by_name and any(each.presence is Presence.WATCHED for each in self.named(name))

    def watched(self, child: AnyChild) -> None:
        self._record(child, Presence.WATCHED)

    def left_watch(self, child: AnyChild) -> None:
        metadata = child.metadata
        removed = metadata.deleting and metadata.deletion_grace_period_seconds == 0 and not metadata.finalizers
        self._record(child, Presence.GONE if removed else Presence.LOST)

    def relisted(self, children: Iterable[AnyChild]) -> None:
        for cached in self:
            if cached.present:
                cached.presence = Presence.LOST
        for child in children:
            # Whatever its version: versions go back when etcd is restored, and otherwise the watch catches up.
            self._record(child, Presence.WATCHED).latest = child

    def created(self, child: AnyChild) -> None:
        known = self.find(child.metadata.name, child.metadata.uid)
        self._record(child, known.presence if known else Presence.REPLIED)

    def looked_up(self, name: str, expected_uid: str | None, child: AnyChild | None) -> None:
        if child is not None:
            known = self.find(name, child.metadata.uid)
            overtaken = known and known.latest and known.latest.metadata.version > child.metadata.version
            watch_decides = known and (overtaken or known.presence is Presence.WATCHED)
            self._record(child, known.presence if known and watch_decides else Presence.REPLIED)
        if expected_uid is not None and (child is None or child.metadata.uid != expected_uid):
            self.gone(name, expected_uid)

    def gone(self, name: str, uid: str) -> None:
        self._entry(name, uid, Presence.GONE).presence = Presence.GONE

    def forget(self, cached: Cached[AnyChild]) -> None:
        namesakes = self._by_name[cached.name]
        del namesakes[cached.uid]
        if not namesakes:
            del self._by_name[cached.name]

    def _entry(self, name: str, uid: str, presence: Presence) -> Cached[AnyChild]:
        namesakes = self._by_name.setdefault(name, {})
        if uid not in namesakes:
            namesakes[uid] = Cached(name, uid, presence)
        return namesakes[uid]

    def _record(self, child: AnyChild, presence: Presence) -> Cached[AnyChild]:
        cached = self._entry(child.metadata.name, child.metadata.uid, presence)
        if cached.presence is not Presence.GONE:
            cached.presence = presence
        if cached.latest is None or cached.latest.metadata.version <= child.metadata.version:
            cached.latest = child
        first = cached.first_ending
        if child.ending and (first is None or child.metadata.version < first.metadata.version):
            cached.first_ending = child
        return cached


Unwatched = list[tuple[Children[Any], Cached[Any]]]


class ChildCache:
    __slots__ = ("_companions", "config_maps", "pods")

    def __init__(self) -> None:
        self.pods: Children[Pod] = Children(Kind.POD)
        self.config_maps: Children[ConfigMap] = Children(Kind.CONFIG_MAP)
        self._companions: dict[Kind, Children[Any]] = {}  # few Frameworks have any, and there may be 10,000

    def __iter__(self) -> Iterator[Children[Any]]:
        return iter((self.pods, self.config_maps, *self._companions.values()))

    def of(self, kind: Kind) -> Children[Any]:
        if not kind.is_companion:
            return self.pods if kind is Kind.POD else self.config_maps
        return self._companions.setdefault(kind, Children(kind))

    def seen(self, kind: Kind) -> Children[Any]:
        """Only to be read. Unlike `of`, it adds nothing to the cache."""
        return next((children for children in self if children.kind is kind), None) or Children(kind)

    def has_any(self, kind: Kind) -> bool:
        return bool(self.seen(kind))

    def pod_of(self, task: TaskStatus) -> Pod | None:
        """Its current pod, if that exists."""
        cached = self.pods.find(task.attempt_status.pod_name, task.attempt_status.pod_uid)
        return cached.existing if cached else None

    def unwatched(self) -> Unwatched:
        """Those that no watch keeps fresh, and that would therefore stay for ever unless they are forgotten."""
        watched = Presence.WATCHED  # looking it up would cost more than the rest of the loop
        return [(children, each) for children in self for each in children if each.presence is not watched]
