"""What each waiting gang is told. Only the first few hear of free GPUs and times, which change with every start."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from framework_controller.api.grant import Explanation
from framework_controller.api.positions import FRONT
from framework_controller.scheduler import shortages
from framework_controller.scheduler.forecast import Forecast
from framework_controller.scheduler.gang import Gang
from framework_controller.scheduler.ledger import Ledger
from framework_controller.scheduler.shares import Line
from framework_controller.scheduler.steps.reserve import Reservation
from framework_controller.scheduler.victims import counts_on_preempting
from framework_controller.scheduler.waiter import Waiter, WaitsFor


def explain(ledger: Ledger, reservation: Reservation | None, waiters: Iterable[Waiter]) -> dict[str, Explanation]:
    explanations: dict[str, Explanation] = {}
    positions: dict[str, int] = defaultdict(int)
    forecast, told, now = reservation and _forecast(ledger, reservation), 0, ledger.snapshot.now
    head = reservation and reservation.head
    rivals = _Rivals(ledger.loads.of_teams)
    for waiter in waiters:
        gang, cause = waiter.gang, waiter.cause
        if told >= FRONT and cause is WaitsFor.ROOM and gang is not head and gang.line in rivals.lines:
            positions[gang.queue] += 1  # nearly all, in a long queue
            explanations[gang.id] = Explanation(positions[gang.queue], shortages.needs(gang))
            continue
        excess, is_loose = waiter.excess, waiter.is_loose
        if waiter.misfit:
            explanations[gang.id] = Explanation(None, waiter.misfit, stall="GangDoesNotFit")
            continue
        if excess and excess.needed > excess.hard:
            explanations[gang.id] = Explanation(None, shortages.over_quota(excess, True), stall="QuotaExceeded")
            continue
        is_head = gang is head
        is_at_front, starts_at = told < FRONT or is_head, None
        told += 1
        if excess:
            text = shortages.over_quota(excess, is_at_front)
        elif is_loose:
            text = f"{shortages.needs(gang)}, which are free but far apart, so it waits a little for closer ones"
        elif is_at_front and (cause is WaitsFor.OUTSIDERS or (cause is WaitsFor.ROOM and reservation)):
            text = shortages.shortage(gang, ledger.nodes)
        else:
            text = shortages.needs(gang)
        if cause in (WaitsFor.ROOM, WaitsFor.VICTIMS):
            text += rivals.enter(gang)
        if cause is WaitsFor.OUTSIDERS and is_at_front:
            text += "; pods outside the queue are in its way, so others go first"
        if gang.refusal and is_at_front:
            text += "; its last try was refused, so it preempts nobody" + " there" * (not gang.refusal.is_everywhere)
        if cause is WaitsFor.VICTIMS or (is_head and reservation and reservation.is_imminent and not is_loose):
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


class _Rivals:
    """The teams that stand further ahead in line."""

    def __init__(self, loads: Mapping[str, float]) -> None:
        self.lines = set[Line]()
        self._loads = loads
        self._guaranteed = set[str]()
        self._least_loads: dict[object, float] = {}  # among those that only their shares set apart

    def enter(self, gang: Gang) -> str:
        """Returns what it is to add, if its team's share holds it back."""
        self.lines.add(gang.line)
        load, peers = self._loads[gang.team], (gang.queue, gang.rank)
        self._least_loads[peers] = min(load, self._least_loads.get(peers, load))
        if gang.is_guaranteed:
            self._guaranteed.add(gang.team)
        elif gang.gpus and self._guaranteed - {gang.team}:
            return "; a team that is below its guaranteed share goes first"
        is_behind = gang.gpus and self._least_loads[peers] < load
        return f"; its team {gang.team} has used more of its share, so other teams go first" if is_behind else ""


def _forecast(ledger: Ledger, reservation: Reservation) -> Forecast | None:
    """It goes on from the head's start, as if the waiting gangs started in order."""
    if forecast := reservation.forecast:
        for each in ledger.started:
            if each.has_passed_head and not counts_on_preempting(reservation.head, each.gang):
                forecast.add(each)
    return forecast
