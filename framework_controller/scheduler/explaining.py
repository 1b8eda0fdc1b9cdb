"""What each waiting gang is told. Only the first few hear of free GPUs and times, which change with every start."""

from collections import Counter
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from framework_controller.api.grant import Explanation
from framework_controller.api.positions import FRONT
from framework_controller.scheduler import shortages
from framework_controller.scheduler.gang import Gang
from framework_controller.scheduler.holding import Holder
from framework_controller.scheduler.quotas import Excess
from framework_controller.scheduler.reserving import Forecast, Reservation
from framework_controller.scheduler.room import Room


class WaitsFor(Enum):
    ROOM = auto()  # that other gangs have
    OUTSIDERS = auto()  # pods that are in no gang
    NODES = auto()  # more, or others
    QUOTA = auto()
    TIME = auto()  # it backs off


class Waiter(NamedTuple):
    gang: Gang
    cause: WaitsFor
    misfit: str = ""
    excess: Excess | None = None


def of(
    waiters: Iterable[Waiter], free: Room, reservation: Reservation | None, holders: Sequence[Holder], now: float
) -> dict[str, Explanation]:
    explanations: dict[str, Explanation] = {}
    positions: Counter[str] = Counter()
    forecast, told = reservation and _forecast(reservation, free, holders), 0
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
            text = shortages.shortage(gang, free)
        else:
            text = shortages.needs(gang)
        if cause is WaitsFor.OUTSIDERS and is_at_front:
            text += "; pods outside the queue are in its way, so others go first"
        if is_head and reservation and reservation.is_imminent:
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


def _forecast(reservation: Reservation, free: Room, holders: Sequence[Holder]) -> Forecast:
    """As if the waiting gangs started in order."""
    room, staying = free.copy(), []
    for each in holders:
        if each in reservation.victims or (each.gang.is_preemptible and not reservation.head.is_preemptible):
            room.release(each.amounts)
        else:
            staying.append(each)
    return Forecast(room, staying)
