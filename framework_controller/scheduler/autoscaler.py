"""An autoscaler sees only pods that are pending. One gang at a time shows them, so that no two hold a part each."""

from collections.abc import Collection

from framework_controller.scheduler.gang import Gang
from framework_controller.scheduler.ledger import Ledger
from framework_controller.scheduler.placement import Placement


def is_free(ledger: Ledger) -> bool:
    """Whether there is one, and no gang is asking it."""
    return ledger.snapshot.capacity.can_grow and not ledger.is_asking_for_nodes


def may_ask(ledger: Ledger, gang: Gang, reserved: Collection[str] = ()) -> bool:
    """Its pending pods would take whatever comes free, so it must be for other nodes than are kept for anybody."""
    if not is_free(ledger) or ledger.snapshot.now < gang.asks_for_nodes_from:
        return False
    kept = ledger.nominated_nodes.union(reserved)
    return all(ledger.nodes.index.eligible(role.shape.constraints).keys().isdisjoint(kept) for role in gang.roles)


def ask(ledger: Ledger, gang: Gang) -> Placement:
    """Starts it with the nodes that there are."""
    placement = ledger.start(gang, ledger.nodes.find_some(gang.roles, gang.dislikes))
    placement.awaits_nodes = ledger.is_asking_for_nodes = True
    return placement
