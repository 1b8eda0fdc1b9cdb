"""Find the terms of anti-affinity that repel a pod, without trying each of them."""

from collections import Counter
from collections.abc import Mapping

from framework_controller.api.conflicts import Repulsion

_Label = tuple[str, str] | None


class Repulsions:
    def __init__(self) -> None:
        self.holders: Counter[Repulsion] = Counter()
        self._by_label: dict[_Label, dict[Repulsion, None]] = {}  # under one that a pod must have to be repelled

    def count(self, term: Repulsion, sign: int) -> bool:
        """Returns whether the term is new, or has gone."""
        self.holders[term] += sign
        if self.holders[term] != (sign > 0):
            return False
        for label in _labels(term):
            terms = self._by_label.setdefault(label, {})
            if sign > 0:
                terms[term] = None
            elif terms.pop(term, None) is None and not terms:
                del self._by_label[label]
        if sign < 0:
            del self.holders[term]
        return True

    def against(self, namespace: str, labels: Mapping[str, str]) -> list[Repulsion]:
        likely = (term for label in (None, *labels.items()) for term in self._by_label.get(label, ()))
        return [term for term in likely if term.repels(namespace, labels)]


def _labels(term: Repulsion) -> set[_Label]:
    needed = next((each for each in term.of_pod if each.operator == "In"), None)
    return {(needed.key, value) for value in needed.values} if needed else {None}
