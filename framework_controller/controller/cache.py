"""What the watches have shown, by Framework. It never goes back behind the controller's own last write."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, NamedTuple

import msgspec

from framework_controller.api import names
from framework_controller.api.capacity import Identity
from framework_controller.api.core import Child, Metadata, Pod, PodEvent
from framework_controller.api.framework import Framework
from framework_controller.api.nodes import Nodes
from framework_controller.controller.snapshots import Snapshots
from framework_controller.reconcile.model.children import AnyChild, ChildCache, Children, Kind
from framework_controller.reconcile.model.expectations import Expectations
from framework_controller.reconcile.model.steady import SteadyTasks
from framework_controller.reconcile.packing import Packer
from framework_controller.reconcile.prerequisites.board import PrerequisiteBoard
from framework_controller.scheduler.board import GangBoard
from framework_controller.scheduler.capacity import Capacity

_PROMISES = ("TriggeredScaleUp", "Nominated")  # of a node, by cluster-autoscaler and by Karpenter


class _Header(msgspec.Struct):
    metadata: Identity


_decode_header = msgspec.json.Decoder(_Header).decode


class Key(NamedTuple):
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


THE_QUEUE = Key("", "the queue")  # in the work queue, it stands for the decision among all gangs


@dataclass(slots=True)
class Entry:
    """Children may be known before their Framework is, and after it has gone."""

    framework: Framework | None = None
    children: ChildCache = field(default_factory=ChildCache)
    expectations: Expectations = field(init=False)
    steady: SteadyTasks = field(default_factory=SteadyTasks)
    packer: Packer = field(default_factory=Packer)
    must_reread: bool = False  # the server may hold a status other than `framework`'s
    must_check_config_map: bool = False  # a pod is going, perhaps because its ConfigMap is
    next_write_at: float = 0.0
    acted_at: float = 0.0
    visited: bool = False
    told: frozenset[str] = frozenset()  # the reasons for waiting that have had their Event

    def __post_init__(self) -> None:
        self.expectations = Expectations(self.children)

    def offer(self, framework: Framework) -> bool:
        if self.framework and self.framework.metadata.version >= framework.metadata.version:
            return False
        self.framework = framework
        return True


class Cache:
    def __init__(
        self, wake: Callable[[Key], None], snapshots: Snapshots, capacity: Capacity, clock: Callable[[], float]
    ) -> None:
        self.entries: defaultdict[Key, Entry] = defaultdict(Entry)
        self.wake = wake
        self.snapshots = snapshots
        self.gangs = GangBoard(wake, THE_QUEUE, capacity, clock)
        self.prerequisites = PrerequisiteBoard(lambda *key: wake(Key(*key)), self.framework)
        self.nodes = Nodes()
        self.on_framework: Callable[[Framework], None] = lambda _: None

    def framework_changed(self, key: Key) -> None:
        self.note(key, self.entries[key].framework)
        self.wake(key)

    def note(self, key: Key, framework: Framework | None) -> None:
        """Tell those who decide among several Frameworks."""
        self.gangs.note(key, framework)
        self.prerequisites.note(key, framework)
        if framework:
            self.on_framework(framework)

    def known_or_decoded(self, decode: Callable[[bytes], Framework], document: bytes) -> Framework:
        """Most of what the watch shows is the controller's own last write, and a large status is costly to decode."""
        shown = _decode_header(document).metadata
        known = self.framework(shown.namespace, shown.name)
        if known and (known.metadata.uid, known.metadata.resource_version) == (shown.uid, shown.resource_version):
            return known
        return decode(document)

    def framework(self, namespace: str, name: str) -> Framework | None:
        entry = self.entries.get(Key(namespace, name))
        return entry.framework if entry else None

    def frameworks(self) -> list[Framework]:
        """Safe to call from another thread."""
        return [framework for entry in list(self.entries.values()) if (framework := entry.framework)]

    def in_scope(self, namespace: str | None) -> list[tuple[Key, Entry]]:
        return [(key, entry) for key, entry in self.entries.items() if namespace in (None, key.namespace)]


class FrameworkSink:
    def __init__(self, cache: Cache, namespace: str | None) -> None:
        self._cache = cache
        self._namespace = namespace
        self._newest = 0

    def changed(self, item: Framework) -> None:
        key = _own_key(item.metadata)
        entry = self._cache.entries[key]
        if entry.offer(item):
            # A watch that went back in time may show a Framework that has since been deleted.
            entry.must_reread |= item.metadata.version <= self._newest
            self._cache.framework_changed(key)
        self._newest = max(self._newest, item.metadata.version)

    def deleted(self, item: Framework, document: bytes) -> None:
        self._newest = max(self._newest, item.metadata.version)
        key = _own_key(item.metadata)
        entry = self._cache.entries[key]
        if entry.framework and entry.framework.metadata.uid == item.metadata.uid:
            entry.framework = None
        self._cache.snapshots.framework_deleted(str(key), document)
        self._cache.framework_changed(key)

    def listed(self, items: list[Framework], version: int) -> None:
        listed = {_own_key(item.metadata): item for item in items}
        for key, entry in self._cache.in_scope(self._namespace):
            known = entry.framework
            if known is None:
                continue
            if known.metadata.version > version:  # written since the list was taken, or etcd was restored
                entry.must_reread = True
                self._cache.wake(key)
            elif key not in listed or listed[key].metadata.uid != known.metadata.uid:
                self.deleted(known, known.document(known.status))
        for key, item in listed.items():
            if self._cache.entries[key].offer(item):
                self._cache.framework_changed(key)
        self._newest = version


class ChildSink(Generic[AnyChild]):
    def __init__(self, cache: Cache, namespace: str | None, kind: Kind) -> None:
        self._cache = cache
        self._namespace = namespace
        self._kind = kind
        self._keys: dict[str, Key] = {}  # by UID, to notice a label that was changed

    def changed(self, item: AnyChild) -> None:
        key = _labelled_key(item)
        previous = self._keys.get(item.metadata.uid, key)
        if previous != key:
            self._touch(previous, item).left_watch(item)
        self._keys[item.metadata.uid] = key
        self._touch(key, item).watched(item)

    def deleted(self, item: AnyChild, document: bytes) -> None:
        key = self._keys.pop(item.metadata.uid, None) or _labelled_key(item)
        self._touch(key, item).left_watch(item)
        if isinstance(item, Pod) and item.metadata.deleting:  # otherwise it only lost its label
            self._cache.snapshots.pod_deleted(str(key), document)

    def listed(self, items: list[AnyChild], version: int) -> None:
        self._keys = {item.metadata.uid: _labelled_key(item) for item in items}
        grouped: dict[Key, list[AnyChild]] = {
            key: [] for key, entry in self._cache.in_scope(self._namespace) if entry.children.has_any(self._kind)
        }
        for item in items:
            grouped.setdefault(_labelled_key(item), []).append(item)
        for key, children in grouped.items():
            entry = self._cache.entries[key]
            entry.must_check_config_map |= self._kind is Kind.POD and bool(entry.children.pods)
            entry.children.of(self._kind).relisted(children)
            self._cache.wake(key)

    def note(self, event: PodEvent) -> None:
        pod = event.involved_object
        key = self._keys.get(pod.uid)
        cached = self._cache.entries[key].children.of(self._kind).find(pod.name, pod.uid) if key else None
        if cached and event.reason == "Evicted":
            cached.eviction = event.message
        elif key and cached and event.reason in _PROMISES:
            moment = event.last_timestamp or event.event_time
            cached.node_promised_at = max(cached.node_promised_at, moment.timestamp() if moment else 0)
            self._cache.wake(key)
        elif key and cached and cached.warning != event.message:
            cached.warning = event.message
            self._cache.wake(key)

    def _touch(self, key: Key, item: AnyChild) -> Children[AnyChild]:
        entry = self._cache.entries[key]
        children = entry.children.of(self._kind)
        if isinstance(item, Pod) and item.metadata.deleting:
            cached = children.find(item.metadata.name, item.metadata.uid)
            entry.must_check_config_map |= not (cached and (cached.deletion_asked or cached.first_ending))
        self._cache.wake(key)
        return children


class PodEventSink:
    """A pod's status does not say why a volume or the network cannot be set up, nor always that it was evicted.

    Nor does it say that a node is coming for it.
    """

    SELECTORS = (
        "type=Warning,involvedObject.kind=Pod,reason!=FailedScheduling,reason!=BackOff,reason!=Unhealthy",
        *(f"involvedObject.kind=Pod,reason={reason}" for reason in _PROMISES),
    )
    _REASONS = (
        "FailedMount",
        "FailedAttachVolume",
        "FailedMapVolume",
        "FailedCreatePodSandBox",
        "NetworkNotReady",
        "Evicted",
        *_PROMISES,
    )

    def __init__(self, pods: ChildSink[Pod]) -> None:
        self._pods = pods

    def changed(self, item: PodEvent) -> None:
        if item.reason in self._REASONS:
            self._pods.note(item)

    def deleted(self, item: PodEvent, document: bytes) -> None:
        pass  # Events only expire

    def listed(self, items: list[PodEvent], version: int) -> None:
        for item in items:
            self.changed(item)


def _own_key(metadata: Metadata) -> Key:
    return Key(metadata.namespace, metadata.name)


def _labelled_key(child: Child) -> Key:
    return Key(child.metadata.namespace, child.metadata.labels.get(names.FRAMEWORK_NAME, ""))
