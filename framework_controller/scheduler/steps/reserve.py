"""Choose the nodes that are kept for the head, and find out until when others may use them.

Without a known start for the head, a deadline gives no right to backfill. The gang in the head's way may end at any
moment.
"""

from dataclasses import dataclass, replace

from framework_controller.api.resources import GPUS
from framework_controller.api.status import Assignment
from framework_controller.scheduler.forecast import Forecast
from framework_controller.scheduler.gang import Gang, Usage, by_node, total
from framework_controller.scheduler.ledger import Ledger
from framework_controller.scheduler.transaction import Transaction
from framework_controller.scheduler.victims import counts_on_preempting, may_run_on, safe_until


@dataclass(frozen=True)
class Reservation:
    head: Gang
    nodes: Assignment
    spare: Usage  # what the head will leave of those nodes. That is anybody's
    starts_at: float | None = None  # at the latest. A gang that ends by then may use all that is free of them
    is_imminent: bool = False  # it waits only for pods to go
    forecast: Forecast | None = None  # as far as its start, if that is known

    def lends_to(self, gang: Gang, start: float) -> bool:
        if self.is_imminent:
            return False
        gives_way = gang.is_preemptible and counts_on_preempting(self.head, gang)
        if self.starts_at is None:
            return gives_way
        return start + gang.run_sec <= self.starts_at or (
            gives_way and safe_until(gang, self.head, start) <= self.starts_at
        )


def reserve(ledger: Ledger, head: Gang | None) -> Reservation | None:
    if not head:
        return None
    going = set(ledger.leavers)
    if going and (nodes := _choose(head, ledger.nodes, cleared := ledger.without_leavers())):
        others = (each for each in ledger.placements if each not in going)
        spare = _spare(head, nodes, cleared)
        return Reservation(head, nodes, spare, is_imminent=True, forecast=Forecast(cleared, others))

    now, protected = ledger.snapshot.now, {}
    for weak in (each for each in ledger.weaker_than(head) if counts_on_preempting(head, each.gang)):
        if (until := safe_until(weak.gang, head, now)) > now:
            protected[weak] = replace(weak, ends_at=min(weak.ends_at, until))
        else:
            going.add(weak)
    soon = ledger.nodes.begin(evicting=(each.usage for each in going))
    others = (each for each in ledger.placements if each not in going and each not in protected)
    forecast = Forecast(soon, [*protected.values(), *(each for each in others if not may_run_on(each.gang, head))])
    if forecast.advance_until_room_for(head) and (nodes := _choose(head, soon, forecast.nodes)):
        spare = _spare(head, nodes, forecast.nodes)
        return Reservation(head, nodes, spare, forecast.time, is_imminent=not forecast.time, forecast=forecast)
    nodes = _choose(head, soon, ledger.emptied) or {}
    return Reservation(head, nodes, _spare(head, nodes, soon))


def _choose(head: Gang, now: Transaction, later: Transaction) -> Assignment | None:
    """It gives up a node that it has reserved only for one where it has nothing to wait for."""
    reserved, shape = by_node(head.roles, head.reserved), max(head.roles, key=lambda role: role.shape.gpus).shape
    pods = sum(role.pods for role in head.roles)

    def rank(node: str) -> tuple[bool, bool, int]:
        fitting = now.count(shape, node)
        must_wait = not fitting or fitting < min(later.count(shape, node), pods)
        return must_wait, node not in reserved, -now.free[node][GPUS]

    return later.find(head.roles, rank)


def _spare(head: Gang, nodes: Assignment, later: Transaction) -> Usage:
    return {node: total([(later.free[node], 1), (needed, -1)]) for node, needed in by_node(head.roles, nodes).items()}
