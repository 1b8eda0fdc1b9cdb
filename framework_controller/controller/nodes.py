"""Keep the nodes' health in the cache, and wake the Frameworks whose pods are on one that changes."""

from collections import defaultdict

from framework_controller.api.core import Node
from framework_controller.api.nodes import DELETED, NodeHealth, health
from framework_controller.controller.cache import Cache, Key


class NodeSink:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._deleted: set[str] = set()  # each is remembered while a pod of ours is on it

    def changed(self, item: Node) -> None:
        self._record({item.metadata.name: health(item)})

    def deleted(self, item: Node, document: bytes) -> None:
        self._record({item.metadata.name: health(item)._replace(trouble=DELETED)})

    def listed(self, items: list[Node], version: int) -> None:
        gone = {name: known._replace(trouble=DELETED) for name, known in self._cache.nodes.items()}
        self._record(gone | {item.metadata.name: health(item) for item in items})

    def _record(self, news: dict[str, NodeHealth]) -> None:
        nodes = self._cache.nodes
        changed = [name for name, latest in news.items() if nodes.get(name) != latest]
        if not changed:
            return
        nodes.update(news)
        users = self._users()
        for key in {key for name in changed for key in users[name]}:
            self._cache.wake(key)
        self._deleted = {name for name in (*self._deleted, *changed) if nodes[name].trouble == DELETED}
        for name in [name for name in self._deleted if not users[name]]:
            self._deleted.remove(name)
            del nodes[name]

    def _users(self) -> defaultdict[str, list[Key]]:
        users = defaultdict(list)
        for key, entry in self._cache.entries.items():
            for cached in entry.children.pods:
                if cached.latest:
                    users[cached.latest.spec.node_name].append(key)
        return users
