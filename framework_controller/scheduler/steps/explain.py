"""What each waiting gang is told. Only the first few hear of free GPUs and times, which change with every start."""

from collections import Counter
from collections.abc import Iterable

from framework_controller.api.grant import Explanation
from framework_controller.api.positions import FRONT
from framework_controller.scheduler import shortages
from framework_controller.scheduler.forecast import Forecast
from framework_controller.scheduler.ledger import Ledger
from framework_controller.scheduler.placement import Placement
from framework_controller.scheduler.steps.reserve import Reservation
from framework_controller.scheduler.waiter import Waiter, WaitsFor


def explain(ledger: Ledger, reservation: Reservation | None, waiters: Iterable[Waiter]) -> dict[str, Explanation]:
    explanations: dict[str, Explanation] = {}
    positions: Counter[str] = Counter()
    forecast, told, now = reservation and _forecast(ledger, reservation), 0, ledger.snapshot.now
    for gang, cause, misfit, excess in waiters:
        if misfit:
            explanations[gang.id] = Explanation(None, misfit, stall="GangDoesNotFit")
            continue
        if excess and excess.needed > excess.hard:
            explanations[gang.id] = Explanation(None, shortages.over_quota(excess, True), stall="QuotaExceeded")
            continue
        is_head = bool(reservation and gang is reservation.head)
        is_at_front, starts_at = told < FRONT or is_head, None
        told += 1
        if excess:
            text = shortages.over_quota(excess, is_at_front)
        elif is_at_front and (cause is WaitsFor.OUTSIDERS or (cause is WaitsFor.ROOM and reservation)):
            text = shortages.shortage(gang, ledger.nodes)
        else:
            text = shortages.needs(gang)
        if cause is WaitsFor.OUTSIDERS and is_at_front:
            text += "; pods outside the queue are in its way, so others go first"
        if gang.refusal and is_at_front:
            text += "; its last try was refused, so it preempts nobody" + " there" * (not gang.refusal.is_everywhere)
        if cause is WaitsFor.VICTIMS or (is_head and reservation and reservation.is_imminent):
            text += "; it starts when the pods that make way have gone"
        if forecast and is_at_front and cause is WaitsFor.ROOM:
            is_known = (is_head or not gang.is_preemptible) and forecast.start(gang)
            forecast = forecast if is_known else None  # then nothing is known of those behind it either
            starts_at = forecast.time if forecast else None
        if is_head and reservation and reservation.starts_at:
            starts_at = reservation.starts_at
        positions[gang.queue] += 1
        explanations[gang.id] = Explanation(
            positions[gang.queue], text, starts_at if starts_at and starts_at > now else None
        )
    return explanations


def _forecast(ledger: Ledger, reservation: Reservation) -> Forecast:
    """As if the waiting gangs started in order."""
    going, staying = list[Placement](), list[Placement]()
    for each in ledger.placements:
        gives_way = each.gang.is_preemptible and not reservation.head.is_preemptible
        (going if gives_way else staying).append(each)
    return Forecast(ledger.nodes.begin(evicting=(each.usage for each in going)), staying)
