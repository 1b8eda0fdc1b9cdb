"""Kubernetes' selectors of nodes and of pods."""

from collections.abc import Iterable, Mapping

from framework_controller.api.record import Record


class Requirement(Record, frozen=True, kw_only=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def is_met_by(self, value: str | None) -> bool:
        match self.operator:
            case "In" | "NotIn":
                return (value in self.values) == (self.operator == "In")
            case "Exists" | "DoesNotExist":
                return (value is not None) == (self.operator == "Exists")
            case "Gt" | "Lt":
                try:
                    difference = int(value or "") - int(self.values[0])
                except (ValueError, IndexError):
                    return False
                return difference > 0 if self.operator == "Gt" else difference < 0
        return True  # the API server will refuse the pod, and say why


class NodeTerm(Record, frozen=True, kw_only=True):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()

    def matches(self, name: str, labels: Mapping[str, str]) -> bool:
        """An empty term matches no node."""
        return (
            bool(self.match_expressions or self.match_fields)
            and are_met(self.match_expressions, labels)
            and all(each.is_met_by(name) for each in self.match_fields)
        )


class NodeSelector(Record, frozen=True, kw_only=True):
    node_selector_terms: tuple[NodeTerm, ...] = ()

    def matches(self, name: str, labels: Mapping[str, str]) -> bool:
        return any(term.matches(name, labels) for term in self.node_selector_terms)


class LabelSelector(Record, frozen=True, kw_only=True):
    match_labels: dict[str, str] = {}  # noqa: RUF012 (msgspec copies it)
    match_expressions: tuple[Requirement, ...] = ()

    @property
    def requirements(self) -> tuple[Requirement, ...]:
        exact = (
            Requirement(key=key, operator="In", values=(value,)) for key, value in sorted(self.match_labels.items())
        )
        return *exact, *self.match_expressions


def are_met(requirements: Iterable[Requirement], labels: Mapping[str, str]) -> bool:
    return all(each.is_met_by(labels.get(each.key)) for each in requirements)
