"""The simplest sink: it keeps the objects by namespace and name, and says in which namespace they have changed."""

from collections.abc import Callable
from typing import Any

ByNamespace = dict[str, dict[str, Any]]


class Store:
    def __init__(self, items: ByNamespace, scope: str | None, on_change: Callable[[str], None]) -> None:
        """The watches of several namespaces may share `items`. Objects of the whole cluster are in `items[""]`."""
        self._items, self._scope, self._on_change = items, scope, on_change

    def changed(self, item: Any) -> None:
        namespace = item.metadata.namespace
        self._set(namespace, self._items.get(namespace, {}) | {item.metadata.name: item})

    def deleted(self, item: Any, document: bytes) -> None:
        known = self._items.get(item.metadata.namespace, {})
        self._set(item.metadata.namespace, {name: each for name, each in known.items() if name != item.metadata.name})

    def listed(self, items: list[Any], version: int) -> None:
        found: ByNamespace = {namespace: {} for namespace in self._items if self._scope in (None, namespace)}
        for item in items:
            found.setdefault(item.metadata.namespace, {})[item.metadata.name] = item
        for namespace, named in found.items():
            self._set(namespace, named)

    def _set(self, namespace: str, named: dict[str, Any]) -> None:
        if named == self._items.get(namespace, {}):
            return
        kept = self._items.setdefault(namespace, {})
        kept.clear()  # in place, since others may hold it
        kept.update(named)
        if namespace and not kept:
            del self._items[namespace]
        self._on_change(namespace)
