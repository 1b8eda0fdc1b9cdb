"""What is known of one Framework's pods, or of its ConfigMaps.

Watches lag, replies get lost, and a stripped label looks like a deletion. So a child is tracked by UID together
with how it is known, and it is GONE only once the server has said so.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Generic, TypeVar

from framework_controller.api.core import Child

AnyChild = TypeVar("AnyChild", bound=Child)


class Kind(Enum):
    POD = "pods"
    CONFIG_MAP = "configmaps"


class Presence(Enum):
    REPLIED = auto()  # a reply showed it, and the watch has not
    WATCHED = auto()
    LOST = auto()  # it left the watch, and may or may not exist
    GONE = auto()


@dataclass(slots=True)
class Sighting(Generic[AnyChild]):
    name: str
    uid: str
    presence: Presence
    latest: AnyChild | None = None
    # The first state in which it had finished or was being deleted. Later states hide which came first.
    first_ending: AnyChild | None = None
    deletion_asked: bool = False
    deletion_forced: bool = False
    warning: str = ""  # the latest Event about a pod's volumes or network

    @property
    def present(self) -> bool:
        return self.presence in (Presence.REPLIED, Presence.WATCHED)


class Children(Generic[AnyChild]):
    def __init__(self, kind: Kind) -> None:
        self.kind = kind
        self._by_name: dict[str, dict[str, Sighting[AnyChild]]] = {}
        # Names whose creation got no clear answer, and the time by which the server has done it or given up.
        self.doubts: dict[str, float] = {}

    def __iter__(self) -> Iterator[Sighting[AnyChild]]:
        for sightings in self._by_name.values():
            yield from sightings.values()

    def __bool__(self) -> bool:
        return bool(self._by_name)

    def named(self, name: str) -> Iterable[Sighting[AnyChild]]:
        return self._by_name.get(name, {}).values()

    def find(self, name: str, uid: str) -> Sighting[AnyChild] | None:
        return self._by_name.get(name, {}).get(uid)

    def adoptable(self, name: str, is_ours: Callable[[AnyChild], bool]) -> Sighting[AnyChild] | None:
        return next((each for each in self.named(name) if each.latest and is_ours(each.latest)), None)

    def is_taken(self, name: str) -> bool:
        """Whether the watch shows a holder of the name, and so will also show it leave."""
        return any(each.presence is Presence.WATCHED for each in self.named(name))

    def watched(self, child: AnyChild) -> None:
        self._record(child, Presence.WATCHED)

    def left_watch(self, child: AnyChild) -> None:
        metadata = child.metadata
        removed = metadata.deleting and metadata.deletion_grace_period_seconds == 0 and not metadata.finalizers
        self._record(child, Presence.GONE if removed else Presence.LOST)

    def relisted(self, children: Iterable[AnyChild]) -> None:
        for sighting in self:
            if sighting.present:
                sighting.presence = Presence.LOST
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
        self._sighting(name, uid, Presence.GONE).presence = Presence.GONE

    def unwatched(self) -> list[Sighting[AnyChild]]:
        return [sighting for sighting in self if sighting.presence is not Presence.WATCHED]

    def forget(self, sightings: Iterable[Sighting[AnyChild]], needed: Collection[str | None]) -> None:
        """Drop those of the sightings that no watch keeps fresh and whose UID the stored status does not need."""
        for sighting in sightings:
            if sighting.presence is not Presence.WATCHED and sighting.uid not in needed:
                namesakes = self._by_name[sighting.name]
                del namesakes[sighting.uid]
                if not namesakes:
                    del self._by_name[sighting.name]

    def _sighting(self, name: str, uid: str, presence: Presence) -> Sighting[AnyChild]:
        namesakes = self._by_name.setdefault(name, {})
        if uid not in namesakes:
            namesakes[uid] = Sighting(name, uid, presence)
        return namesakes[uid]

    def _record(self, child: AnyChild, presence: Presence) -> Sighting[AnyChild]:
        sighting = self._sighting(child.metadata.name, child.metadata.uid, presence)
        if sighting.presence is not Presence.GONE:
            sighting.presence = presence
        if sighting.latest is None or sighting.latest.metadata.version <= child.metadata.version:
            sighting.latest = child
        first = sighting.first_ending
        if child.ending and (first is None or child.metadata.version < first.metadata.version):
            sighting.first_ending = child
        return sighting
