"""The nodes that answer, and which of them a pod may use, by the scheduler's rules."""

from collections import Counter
from collections.abc import Hashable, Mapping, Set
from typing import NamedTuple
from weakref import WeakKeyDictionary

from framework_controller.api import core, resources
from framework_controller.api.capacity import Toleration
from framework_controller.api.core import Taint
from framework_controller.api.nodes import health
from framework_controller.api.resources import Amounts
from framework_controller.scheduler.shapes import Constraints, Requirement, Term

_CORDON = Taint(key="node.kubernetes.io/unschedulable", effect="NoSchedule")
_SHUNNED = 100_000  # a PreferNoSchedule taint outweighs all preferences

Sizes = list[tuple[Amounts, int]]  # what a node has, and how many nodes have just that


class Node(NamedTuple):
    allocatable: Amounts
    labels: Mapping[str, str] = {}
    taints: tuple[Taint, ...] = ()


def usable(node: core.Node) -> Node | None:
    if health(node).trouble:
        return None
    allocatable = resources.counted(resources.parsed(node.status.allocatable))
    return Node(allocatable, node.metadata.labels, node.spec.taints + (_CORDON,) * node.spec.unschedulable)


class NodeIndex:
    """It remembers its answers, since nodes change seldom and gangs are much alike."""

    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self.offers: Counter[str] = Counter()  # how many nodes have each resource
        self.misfits: dict[Hashable, str] = {}  # for `shortages.misfit`
        self._eligible: WeakKeyDictionary[Constraints, dict[str, int]] = WeakKeyDictionary()
        self._sizes: WeakKeyDictionary[Constraints, Sizes] = WeakKeyDictionary()
        self._barring: WeakKeyDictionary[Constraints, set[Taint]] = WeakKeyDictionary()

    def set(self, name: str, node: Node | None) -> bool:
        """Returns whether anything has changed."""
        if self.nodes.get(name) == node:
            return False
        if old := self.nodes.pop(name, None):
            self.offers -= Counter(old.allocatable.keys())
        if node:
            self.nodes[name] = node
            self.offers.update(node.allocatable.keys())
        self._sizes.clear()
        self._barring.clear()
        self.misfits.clear()
        for constraints, scores in self._eligible.items():
            scores.pop(name, None)
            if node and _accepts(name, node, constraints):
                scores[name] = _score(name, node, constraints)
        return True

    def eligible(self, constraints: Constraints) -> Mapping[str, int]:
        """The nodes that such a pod may use, each with how much it is preferred."""
        if (scores := self._eligible.get(constraints)) is None:
            scores = self._eligible[constraints] = {
                name: _score(name, node, constraints)
                for name, node in self.nodes.items()
                if _accepts(name, node, constraints)
            }
        return scores

    def sizes(self, constraints: Constraints) -> Sizes:
        if (sizes := self._sizes.get(constraints)) is None:
            counts = Counter(tuple(self.nodes[name].allocatable.items()) for name in self.eligible(constraints))
            sizes = self._sizes[constraints] = [(dict(amounts), count) for amounts, count in counts.items()]
        return sizes

    def barring(self, constraints: Constraints) -> Set[Taint]:
        """The taints that keep such a pod from nodes which it could otherwise use."""
        if constraints not in self._barring:
            self._barring[constraints] = {
                taint
                for name, node in self.nodes.items()
                if name not in self.eligible(constraints) and _accepts(name, node._replace(taints=()), constraints)
                for taint in node.taints
                if taint.effect != "PreferNoSchedule" and _repels(taint, constraints)
            }
        return self._barring[constraints]


def _accepts(name: str, node: Node, constraints: Constraints) -> bool:
    if constraints.node_name not in ("", name):
        return False
    # A pod that names its node passes no scheduler, and a kubelet minds only NoExecute.
    effects = ("NoExecute",) if constraints.node_name else ("NoExecute", "NoSchedule")
    return (
        all(node.labels.get(key) == value for key, value in constraints.selector)
        and not any(taint.effect in effects and _repels(taint, constraints) for taint in node.taints)
        and (constraints.required is None or any(_matches(name, node, term) for term in constraints.required))
    )


def _score(name: str, node: Node, constraints: Constraints) -> int:
    shunned = sum(taint.effect == "PreferNoSchedule" and _repels(taint, constraints) for taint in node.taints)
    liked = sum(each.weight for each in constraints.preferred if _matches(name, node, each.preference))
    return liked - _SHUNNED * shunned


def _repels(taint: Taint, constraints: Constraints) -> bool:
    return not any(_tolerates(each, taint) for each in constraints.tolerations)


def _tolerates(toleration: Toleration, taint: Taint) -> bool:
    is_meant = toleration.effect in ("", taint.effect) and toleration.key in ("", taint.key)
    return is_meant and (toleration.operator == "Exists" or toleration.value == taint.value)


def _matches(name: str, node: Node, term: Term) -> bool:
    """An empty term matches no node."""
    return (
        bool(term.match_expressions or term.match_fields)
        and all(_meets(node.labels.get(each.key), each) for each in term.match_expressions)
        and all(_meets(name, each) for each in term.match_fields)
    )


def _meets(value: str | None, requirement: Requirement) -> bool:
    match requirement.operator:
        case "In" | "NotIn":
            return (value in requirement.values) == (requirement.operator == "In")
        case "Exists" | "DoesNotExist":
            return (value is not None) == (requirement.operator == "Exists")
        case "Gt" | "Lt":
            try:
                difference = int(value or "") - int(requirement.values[0])
            except (ValueError, IndexError):
                return False
            return difference > 0 if requirement.operator == "Gt" else difference < 0
    return True  # the API server will refuse the pod, and say why
