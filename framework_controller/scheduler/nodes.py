"""The nodes that answer, and which of them a pod may use."""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Set
from functools import cached_property
from weakref import WeakKeyDictionary

from framework_controller.api import network
from framework_controller.api.core import Taint
from framework_controller.api.network import Place
from framework_controller.api.resources import Amounts
from framework_controller.scheduler import seams
from framework_controller.scheduler.filters import taints
from framework_controller.scheduler.gang import Role
from framework_controller.scheduler.node import Node
from framework_controller.scheduler.shapes import Constraints, Shape, slots

Sizes = list[tuple[Amounts, int]]  # what a node has, and how many nodes have just that

_MOST_LEVELS = 64  # that are remembered. Any author can require any label


class NodeIndex:
    """It remembers its answers, since nodes change seldom and gangs are much alike."""

    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self.offers: Counter[str] = Counter()  # how many nodes have each resource
        self.misfits: dict[Hashable, str] = {}  # for `shortages.misfit`
        self._unusable: dict[str, Node] = {}
        self._eligible: WeakKeyDictionary[Constraints, dict[str, int]] = WeakKeyDictionary()
        self._sizes: WeakKeyDictionary[Constraints, Sizes] = WeakKeyDictionary()
        self._barring: WeakKeyDictionary[Constraints, set[Taint]] = WeakKeyDictionary()
        self._domains: dict[str, dict[Place, frozenset[str]]] = {}  # by level
        self._leaf_sizes: WeakKeyDictionary[Shape, list[int]] = WeakKeyDictionary()

    def set(self, name: str, node: Node | None, is_usable: bool = True) -> bool:
        """Returns whether anything has changed. A node that is not usable still shows which resources there are."""
        old = self._unusable.get(name) or self.nodes.get(name)
        if old == node and (node is None or is_usable == (name in self.nodes)):
            return False
        if old:
            del (self.nodes if name in self.nodes else self._unusable)[name]
            self.offers -= Counter(old.allocatable.keys())
        if node:
            (self.nodes if is_usable else self._unusable)[name] = node
            self.offers.update(node.allocatable.keys())
        self._sizes.clear()
        self._barring.clear()
        self.misfits.clear()
        self._domains.clear()
        self._leaf_sizes.clear()
        vars(self).pop("leaves", None)
        for pod, scores in self._eligible.items():
            scores.pop(name, None)
            if node and is_usable:
                scores |= _scored(pod, [node])
        return True

    def eligible(self, pod: Constraints) -> Mapping[str, int]:
        """The nodes that such a pod may use, each with its score."""
        if (scores := self._eligible.get(pod)) is None:
            scores = self._eligible[pod] = _scored(pod, self.nodes.values())
        return scores

    def candidates(self, role: Role) -> Mapping[str, int]:
        """The same for a role that may be kept to some nodes, or from some."""
        scores = self.eligible(role.shape.constraints)
        if role.only is None and not role.barred:
            return scores
        names = scores if role.only is None else (name for name, _ in role.only if name in scores)
        return {name: scores[name] for name in names if name not in role.barred}

    def sizes(self, pod: Constraints) -> Sizes:
        if (sizes := self._sizes.get(pod)) is None:
            counts = Counter(tuple(self.nodes[name].allocatable.items()) for name in self.eligible(pod))
            sizes = self._sizes[pod] = [(dict(amounts), count) for amounts, count in counts.items()]
        return sizes

    def barring(self, pod: Constraints) -> Set[Taint]:
        """The taints that keep such a pod from nodes which it could otherwise use."""
        if pod not in self._barring:
            self._barring[pod] = {
                taint
                for name, node in self.nodes.items()
                if name not in self.eligible(pod) and _scored(pod, [node._replace(taints=())])
                for taint in taints.barring(pod, node)
            }
        return self._barring[pod]

    @cached_property
    def leaves(self) -> Mapping[str, Place]:
        """Each node's narrowest domain, or nothing if no node has one. A node that lacks a level is alone in it."""
        places = {name: node.place for name, node in (self.nodes | self._unusable).items()}
        wider = {place[:depth] for place in set(places.values()) for depth in range(len(place))}
        return {name: (*own, ("", name)) if own in wider else own for name, own in places.items()} if wider else {}

    def leaf_sizes(self, shape: Shape) -> list[int]:
        """How many such pods each would hold if it were empty, the largest first."""
        if shape not in self._leaf_sizes:
            sizes = Counter[Place]()
            for name in self.eligible(shape.constraints):
                sizes[self.leaves[name]] += slots(self.nodes[name].allocatable, shape)
            self._leaf_sizes[shape] = sorted(sizes.values(), reverse=True)
        return self._leaf_sizes[shape]

    def domain_of(self, name: str, level: str) -> Place | None:
        node = self.nodes.get(name) or self._unusable.get(name)
        return network.domain_of(node.place, level, node.labels[level]) if node and level in node.labels else None

    def domains(self, level: str) -> Mapping[Place, frozenset[str]]:
        if level not in self._domains:
            if len(self._domains) >= _MOST_LEVELS:
                self._domains.clear()
            found: dict[Place, list[str]] = {}
            for name in sorted(self.nodes):
                if domain := self.domain_of(name, level):
                    found.setdefault(domain, []).append(name)
            self._domains[level] = {domain: frozenset(names) for domain, names in found.items()}
        return self._domains[level]


def _scored(pod: Constraints, nodes: Collection[Node]) -> dict[str, int]:
    """Those of the nodes that pass every filter."""
    for allows in seams.FILTERS:
        nodes = [node for node in nodes if allows(pod, node)]
    scores = {node.name: 0 for node in nodes}
    for score in seams.SCORES:
        for node in nodes:
            scores[node.name] += score(pod, node)
    return scores
