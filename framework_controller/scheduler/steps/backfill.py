"""Start gangs that stand behind the head, where they do not delay it."""

from typing import NamedTuple

from framework_controller.scheduler import autoscaler, line
from framework_controller.scheduler.gang import by_node
from framework_controller.scheduler.ledger import Ledger
from framework_controller.scheduler.placement import Placement
from framework_controller.scheduler.steps.admit import Line, hindrance
from framework_controller.scheduler.steps.reserve import Reservation
from framework_controller.scheduler.transaction import Transaction
from framework_controller.scheduler.waiter import Waiter, WaitsFor

_MOST_MISSES = 32  # each kind of gang that has enough GPUs, and lacks something else, costs a look at every node


class Backfill(NamedTuple):
    waiters: list[Waiter]  # all that are left, in the order of the line
    unreserved: Transaction


def backfill(ledger: Ledger, admitted: Line, reservation: Reservation | None) -> Backfill:
    if not reservation:
        return Backfill(admitted.passed_over, ledger.nodes)
    unreserved, reserved = ledger.nodes.begin(), by_node(reservation.head.roles, reservation.nodes)
    unreserved.cap(reservation.spare)

    def enter(placement: Placement) -> None:
        """A gang that may borrow takes nothing of what the head will leave."""
        if reservation.lends_to(placement.gang, ledger.snapshot.now):
            unreserved.cap({node: ledger.nodes.free[node] for node in placement.usage})
        else:
            unreserved.place(placement.usage)
        behind.pop(placement.gang.id, None)

    behind: dict[str, Waiter] = {}
    for gang in admitted.behind:
        behind[gang.id] = waiter = hindrance(ledger, gang) or Waiter(gang, WaitsFor.ROOM)
        if waiter.cause is WaitsFor.NODES and autoscaler.may_ask(ledger, gang, reserved):
            enter(autoscaler.ask(ledger, gang))

    ledger.nodes.misses.clear()
    for gang in line.for_backfill(ledger, [each.gang for each in behind.values() if each.cause is WaitsFor.ROOM]):
        if not ledger.may_start_more or len(unreserved.misses) + len(ledger.nodes.misses) > _MOST_MISSES:
            break
        nodes = unreserved.find(gang.roles, gang.avoided.__contains__)
        if borrows := not nodes and reservation.lends_to(gang, ledger.snapshot.now):
            nodes = ledger.nodes.find(gang.roles, gang.avoided.__contains__)
        if ledger.quotas.excess(gang):  # others have started since it was first looked at
            continue
        if nodes:
            enter(placement := ledger.start(gang, nodes))
            placement.borrows = borrows and not gang.is_preemptible
        elif autoscaler.may_ask(ledger, gang, reserved):
            enter(autoscaler.ask(ledger, gang))
    return Backfill([*admitted.passed_over, Waiter(reservation.head, WaitsFor.ROOM), *behind.values()], unreserved)
