"""Keep the nodes' health in the cache and in the queue's picture, and wake the Frameworks that a change concerns."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from framework_controller.api import core
from framework_controller.api.node_record import Standing
from framework_controller.api.nodes import DELETED, NodeHealth, health
from framework_controller.api.signals import Signal
from framework_controller.controller.cache import Cache, Key
from framework_controller.reconcile.model import bars
from framework_controller.scheduler.node import Node

Opinion = tuple[Standing, float]  # by the node's record: its standing, and when it was cleared


class NodeSink:
    def __init__(
        self, cache: Cache, signals: Sequence[Signal], levels: Sequence[str], on_change: Callable[[], None]
    ) -> None:
        """`on_change` is called when the queue's picture has changed."""
        self.present: dict[str, Node] = {}
        self._cache, self._signals, self._on_change = cache, signals, on_change
        self._levels = levels
        self._opinions: Mapping[str, Opinion] = {}
        self._deleted: set[str] = set()  # each is remembered while a pod of ours is on it

    def changed(self, item: core.Node) -> None:
        is_new = item.metadata.name not in self.present
        self.present[item.metadata.name] = Node.of(item, self._levels)
        self._record({item.metadata.name: health(item, self._signals)}, is_new)

    def deleted(self, item: core.Node, document: bytes) -> None:
        self.present.pop(item.metadata.name, None)
        self._record({item.metadata.name: health(item)._replace(trouble=DELETED)}, True)

    def listed(self, items: list[core.Node], version: int) -> None:
        self.present = {item.metadata.name: Node.of(item, self._levels) for item in items}
        gone = {name: known._replace(trouble=DELETED) for name, known in self._cache.nodes.items()}
        self._record(gone | {item.metadata.name: health(item, self._signals) for item in items}, True)

    def set_opinions(self, opinions: Mapping[str, Opinion]) -> None:
        concerned, self._opinions = {*opinions, *self._opinions} & self.present.keys(), opinions
        self._record({name: self._cache.nodes[name] for name in concerned}, False)

    def recount(self, names: Iterable[str]) -> None:
        """After a change of their devices."""
        self._record({name: self._cache.nodes[name] for name in names if name in self.present}, False)

    def _record(self, news: dict[str, NodeHealth], is_due: bool) -> None:
        nodes, index, changed = self._cache.nodes, self._cache.gangs.capacity.index, []
        for name, latest in sorted(news.items()):
            standing, cleared_at = self._opinions.get(name, (Standing.SOUND, 0))
            latest, node = latest._replace(standing=standing, cleared_at=cleared_at), self.present.get(name)
            if node:
                allocatable = self._cache.gangs.capacity.inventory.of_node(name, node.allocatable)
                node = node._replace(allocatable=allocatable, is_suspected=standing is Standing.SUSPECTED)
                latest = latest._replace(place=node.place)
            is_due |= index.set(name, node, is_usable=not (latest.trouble or latest.is_closed))
            if nodes.get(name) != latest:
                nodes[name] = latest
                changed.append(name)
        if changed:
            self._wake(changed)
        if is_due:
            self._on_change()

    def _wake(self, changed: list[str]) -> None:
        nodes, users = self._cache.nodes, self._users()
        for key in {key for name in changed for key in users[name]}:
            self._cache.wake(key)
        self._deleted = {name for name in (*self._deleted, *changed) if nodes[name].trouble == DELETED}
        for name in [name for name in self._deleted if not users[name]]:
            self._deleted.remove(name)
            del nodes[name]

    def _users(self) -> defaultdict[str, list[Key]]:
        """By node, the Frameworks that have a pod there, or keep off it."""
        users = defaultdict(list)
        for key, entry in self._cache.entries.items():
            faults = entry.framework and entry.framework.status and entry.framework.status.node_faults
            for name in (*_nodes_of(each.latest for each in entry.children.pods), *(faults.barred if faults else ())):
                users[name].append(key)
        return users


def _nodes_of(pods: Iterable[core.Pod | None]) -> Iterable[str]:
    for pod in filter(None, pods):
        yield from [pod.spec.node_name] if pod.spec.node_name else bars.of_pod(pod)
