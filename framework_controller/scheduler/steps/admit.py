"""Start gangs in the order of the line, until one does not fit. That one is the head."""

from collections.abc import Sequence

from framework_controller.api.positions import FRONT
from framework_controller.scheduler import autoscaler, line, patience, shortages, spares
from framework_controller.scheduler.gang import Gang
from framework_controller.scheduler.ledger import Ledger
from framework_controller.scheduler.victims import counts_on_preempting
from framework_controller.scheduler.waiter import Waiter, WaitsFor


def admit(ledger: Ledger, nominees: Sequence[Waiter]) -> tuple[Gang | None, list[Waiter]]:
    """Returns the head, and all that wait, in order. One for which a reservation would be of no use is passed over."""
    head, waiters = None, list(nominees)
    settled = {each.gang.id for each in nominees} | {each.gang.id for each in ledger.started}
    expected = ledger.loads.copy()  # if each gang so far had started, so that a position says who is next after those
    for gang in line.for_the_head(ledger.waiting, ledger.last_head, expected):
        if gang.id in settled:
            continue
        if not (waiter := _hindrance(ledger, gang)):
            expected.add(gang.line, gang.gpus)
        if head or not ledger.may_start_more:
            waiters.append(waiter or Waiter(gang, WaitsFor.ROOM))
        elif waiter is None and (nodes := ledger.nodes.find(gang.roles, gang.dislikes)):
            if patience.would_wait(gang, nodes, ledger.snapshot):
                ledger.quotas.set_aside(head := gang)
                waiters.append(Waiter(gang, WaitsFor.ROOM, is_loose=True))
            else:
                ledger.start(gang, nodes)
        elif waiter is None and spares.borrow(ledger, gang, ledger.nodes):
            continue
        elif _needs_nodes(ledger, gang, waiter):
            autoscaler.ask(ledger, gang)
        elif waiter is None and ledger.emptied.find(gang.roles):
            ledger.quotas.set_aside(head := gang)
            waiters.append(Waiter(gang, WaitsFor.ROOM))
        else:
            expected.add(gang.line, 0 if waiter else -gang.gpus)
            waiters.append(waiter or _fits_nowhere(ledger, gang, is_at_front=len(waiters) < FRONT))
    return head, waiters


def _hindrance(ledger: Ledger, gang: Gang) -> Waiter | None:
    """What would keep it from starting even if no other gang had a node."""
    if excess := ledger.quotas.excess(gang):
        ledger.quotas.set_aside(gang)
        return Waiter(gang, WaitsFor.QUOTA, excess=excess)
    if ledger.snapshot.now < gang.backoff_until:
        return Waiter(gang, WaitsFor.BACKOFF)
    misfit = shortages.misfit(gang.roles, ledger.nodes.index)
    return Waiter(gang, WaitsFor.NODES, misfit) if misfit else None


def _needs_nodes(ledger: Ledger, gang: Gang, waiter: Waiter | None) -> bool:
    """Not if it fits once pods have gone that are going, or that it may preempt."""
    if not autoscaler.may_ask(ledger, gang):
        return False
    if waiter:
        return waiter.cause is WaitsFor.NODES
    giving_way = (each.usage for each in ledger.placements if counts_on_preempting(gang, each.gang))
    return ledger.without_leavers().begin(evicting=giving_way).find(gang.roles) is None


def _fits_nowhere(ledger: Ledger, gang: Gang, is_at_front: bool) -> Waiter:
    """The end of all gangs would not make room for it, so a reservation would only keep GPUs idle."""
    is_simple = len(gang.roles) == 1 and not gang.roles[0].shape.conflicts  # `misfit` is exact for those
    if is_simple or not is_at_front or ledger.fits_bare_nodes(gang.roles):
        return Waiter(gang, WaitsFor.OUTSIDERS)
    return Waiter(gang, WaitsFor.NODES, "its pods do not all fit the nodes that they may use, even empty ones")
