"""Start preemptible gangs from behind the head in the room that is kept as other gangs' spares."""

from framework_controller.scheduler import spares
from framework_controller.scheduler.gang import Gang
from framework_controller.scheduler.ledger import MOST_MISSES, Ledger
from framework_controller.scheduler.transaction import Transaction
from framework_controller.scheduler.waiter import Waiter, WaitsFor


def lend(ledger: Ledger, room: Transaction | None, head: Gang | None, waiters: list[Waiter]) -> list[Waiter]:
    """Returns those that still wait. `room` is what is free beside the head's reservation."""
    if not (room and head and ledger.with_spares):
        return waiters
    behind = [each for each in waiters if each.cause is WaitsFor.ROOM and each.gang.is_preemptible]
    started = set()
    for gang in (each.gang for each in behind[:MOST_MISSES] if each.gang is not head):
        if (
            ledger.may_start_more
            and not ledger.quotas.excess(gang)
            and (placement := spares.borrow(ledger, gang, room))
        ):
            room.place(placement.usage)
            placement.has_passed_head = True
            started.add(gang.id)
    return [each for each in waiters if each.gang.id not in started]
