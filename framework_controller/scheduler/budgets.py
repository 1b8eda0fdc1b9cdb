"""Which gangs could be evicted without breaking a PodDisruptionBudget. As for the cluster's scheduler, it is a wish."""

from collections import Counter
from collections.abc import Sequence

from framework_controller.api.capacity import DisruptionBudget
from framework_controller.scheduler.capacity import Capacity
from framework_controller.scheduler.placement import Placement


def within_budgets(candidates: Sequence[Placement], capacity: Capacity) -> tuple[list[Placement], list[Placement]]:
    """Those that could all go together, of which the first have the first claim. And those that could go alone."""
    left = Counter(
        {
            (namespace, name): budget.status.disruptions_allowed
            for namespace, budgets in capacity.budgets.items()
            for name, budget in budgets.items()
        }
    )
    allowed, together, alone = left.copy(), [], []
    for each in candidates:
        covered = _covered(each, budgets) if (budgets := capacity.budgets.get(each.gang.namespace)) else {}
        if all(pods <= allowed[name] for name, pods in covered.items()):
            alone.append(each)
        if all(pods <= left[name] for name, pods in covered.items()):
            left.subtract(covered)
            together.append(each)
    return together, alone


def _covered(placement: Placement, budgets: dict[str, DisruptionBudget]) -> dict[tuple[str, str], int]:
    """How many of its pods each budget covers, by its namespace and name."""
    pods: Counter[tuple[str, str]] = Counter()
    for role, labels in placement.gang.labels.items():
        for name in (name for name, budget in budgets.items() if budget.covers(labels)):
            pods[placement.gang.namespace, name] += sum(placement.nodes.get(role, {}).values())
    return +pods
