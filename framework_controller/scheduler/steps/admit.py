"""Start gangs in the order of the line, until one does not fit. That one is the head."""

from collections.abc import Iterator
from typing import NamedTuple

from framework_controller.api.positions import FRONT
from framework_controller.scheduler import autoscaler, line, shortages
from framework_controller.scheduler.gang import Gang, GangState
from framework_controller.scheduler.ledger import Ledger
from framework_controller.scheduler.victims import may_preempt
from framework_controller.scheduler.waiter import Waiter, WaitsFor


class Line(NamedTuple):
    passed_over: list[Waiter]  # those ahead of the head, for which a reservation would be of no use
    head: Gang | None
    behind: Iterator[Gang]


def admit(ledger: Ledger) -> Line:
    gangs, passed_over = line.for_the_head(ledger), list[Waiter]()
    for gang in gangs:
        waiter = hindrance(ledger, gang)
        if waiter is None and not ledger.may_start_more:
            passed_over.append(Waiter(gang, WaitsFor.ROOM))
        elif waiter is None and (nodes := ledger.nodes.find(gang.roles, gang.avoided.__contains__)):
            ledger.start(gang, nodes)
        elif _needs_nodes(ledger, gang, waiter):
            autoscaler.ask(ledger, gang)
        elif waiter is None and ledger.emptied.find(gang.roles):
            return Line(passed_over, gang, gangs)
        else:
            passed_over.append(waiter or _fits_nowhere(ledger, gang, is_at_front=len(passed_over) < FRONT))
    return Line(passed_over, None, gangs)


def hindrance(ledger: Ledger, gang: Gang) -> Waiter | None:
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
    going = (p.usage for p in ledger.placements if p.gang.state is GangState.LEAVING or may_preempt(gang, p.gang))
    return ledger.nodes.begin(evicting=going).find(gang.roles) is None


def _fits_nowhere(ledger: Ledger, gang: Gang, is_at_front: bool) -> Waiter:
    """The end of all gangs would not make room for it, so a reservation would only keep GPUs idle."""
    if len(gang.roles) == 1 or not is_at_front or ledger.fits_bare_nodes(gang.roles):
        return Waiter(gang, WaitsFor.OUTSIDERS)
    return Waiter(gang, WaitsFor.NODES, "its pods do not all fit the nodes that they may use, even empty ones")
