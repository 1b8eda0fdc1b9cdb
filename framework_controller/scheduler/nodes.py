"""The nodes that answer, and which of them a pod may use."""

from collections import Counter
from collections.abc import Hashable, Mapping, Set
from weakref import WeakKeyDictionary

from framework_controller.api.core import Taint
from framework_controller.api.resources import Amounts
from framework_controller.scheduler import seams
from framework_controller.scheduler.filters import taints
from framework_controller.scheduler.gang import Role
from framework_controller.scheduler.node import Node
from framework_controller.scheduler.shapes import Constraints

Sizes = list[tuple[Amounts, int]]  # what a node has, and how many nodes have just that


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
        for pod, scores in self._eligible.items():
            scores.pop(name, None)
            if node and is_usable and _allows(pod, node):
                scores[name] = _score(pod, node)
        return True

    def eligible(self, pod: Constraints) -> Mapping[str, int]:
        """The nodes that such a pod may use, each with its score."""
        if (scores := self._eligible.get(pod)) is None:
            scores = {name: _score(pod, node) for name, node in self.nodes.items() if _allows(pod, node)}
            self._eligible[pod] = scores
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
                if name not in self.eligible(pod) and _allows(pod, node._replace(taints=()))
                for taint in taints.barring(pod, node)
            }
        return self._barring[pod]


def _allows(pod: Constraints, node: Node) -> bool:
    return all(allows(pod, node) for allows in seams.FILTERS)


def _score(pod: Constraints, node: Node) -> int:
    return sum(score(pod, node) for score in seams.SCORES)
