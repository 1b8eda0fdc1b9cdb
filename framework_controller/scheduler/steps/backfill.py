"""Start gangs that stand behind the head, where they do not delay it.

The shortest deadline is tried first. On the replayed trace, the oldest first makes the mean wait over twice as long.
"""

from framework_controller.scheduler import autoscaler, line, patience
from framework_controller.scheduler.arrears import Arrears
from framework_controller.scheduler.gang import Role
from framework_controller.scheduler.ledger import MOST_MISSES, Ledger
from framework_controller.scheduler.placement import Placement
from framework_controller.scheduler.shares import Line
from framework_controller.scheduler.steps.reserve import Reservation
from framework_controller.scheduler.transaction import Transaction
from framework_controller.scheduler.waiter import Waiter, WaitsFor


def backfill(
    ledger: Ledger, reservation: Reservation | None, waiters: list[Waiter]
) -> tuple[list[Waiter], Transaction]:
    """Returns those that still wait, and what is free beside the reservation."""
    if not reservation:
        return waiters, ledger.nodes
    now, reserved, started = ledger.snapshot.now, reservation.spare.keys(), set()
    unreserved = ledger.nodes.begin()
    unreserved.cap(reservation.spare)

    def enter(placement: Placement) -> None:
        """A gang that may borrow takes nothing of what the head will leave."""
        if reservation.lends_to(placement.gang, now):
            unreserved.cap({node: ledger.nodes.free[node] for node in placement.usage})
        else:
            unreserved.place(placement.usage)
        placement.has_passed_head = True
        started.add(placement.gang.id)

    for gang in (each.gang for each in waiters if each.cause is WaitsFor.NODES):
        if autoscaler.may_ask(ledger, gang, reserved):
            enter(autoscaler.ask(ledger, gang))

    ledger.nodes.misses.clear()
    loose = set[tuple[Role, ...]]()
    behind = [each.gang for each in waiters if each.cause is WaitsFor.ROOM and each.gang is not reservation.head]
    arrears, forbidden = Arrears(ledger, reservation.head, behind), set[tuple[Line, tuple[Role, ...]]]()
    if not autoscaler.is_free(ledger):
        behind = [gang for gang in behind if ledger.nodes.may_hold(gang.roles)]
    for gang in line.for_backfill(behind, ledger.loads):
        misses = len(unreserved.misses) + len(ledger.nodes.misses) + len(loose) + len(forbidden)
        if not ledger.may_start_more or misses > MOST_MISSES:
            break
        gives_back = reservation.lends_to(gang, now)
        if gang.roles in loose or (not gives_back and (gang.line, gang.roles) in forbidden):
            continue
        nodes = unreserved.find(gang.roles, gang.dislikes)
        if nodes and not gives_back and arrears.forbid(gang, nodes):
            forbidden.add((gang.line, gang.roles))
            continue
        if borrows := not nodes and gives_back:
            nodes = ledger.nodes.find(gang.roles, gang.dislikes)
        if ledger.quotas.excess(gang):  # others have started since it was first looked at
            continue
        if nodes and patience.would_wait(gang, nodes, ledger.snapshot):
            loose.add(gang.roles)  # its patience begins once it is the head
        elif nodes:
            enter(placement := ledger.start(gang, nodes))
            placement.borrows = borrows and not gang.is_preemptible
        elif autoscaler.may_ask(ledger, gang, reserved):
            enter(autoscaler.ask(ledger, gang))
    return [each for each in waiters if each.gang.id not in started] if started else waiters, unreserved
