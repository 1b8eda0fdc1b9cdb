"""Keep backfill from undoing the shares.

Only the head has a reservation. A team of small jobs would fill all other room as it comes free, and a team of large
ones would never run more than one or two at a time. So that room is left to the teams that have had less.
"""

from collections.abc import Iterable, Mapping
from functools import cached_property
from operator import attrgetter
from statistics import fmean

from framework_controller.api.status import Assignment
from framework_controller.scheduler.gang import Gang, nodes_of
from framework_controller.scheduler.ledger import Ledger
from framework_controller.scheduler.shares import Line

_TOLERANCE = 1.02


class Arrears:
    def __init__(self, ledger: Ledger, head: Gang, behind: Iterable[Gang]) -> None:
        self._index, self._loads, self._head, self._behind = ledger.nodes.index, ledger.loads, head, behind

    def forbid(self, gang: Gang, nodes: Assignment) -> bool:
        """Whether it has had more than its share, and a gang of a team that has not could use one of those nodes."""
        if not gang.gpus or gang.is_guaranteed or gang.line not in self._ahead:
            return False
        wanted = nodes_of(nodes)
        owed = (each for each in self._fronts.values() if each.line not in self._ahead and each.rank <= gang.rank)
        return any(not self._index.candidates(role).keys().isdisjoint(wanted) for each in owed for role in each.roles)

    @cached_property
    def _fronts(self) -> dict[Line, Gang]:
        in_order = sorted((each for each in self._behind if each.gpus), key=attrgetter("seniority"), reverse=True)
        return {each.line: each for each in in_order}

    @cached_property
    def _ahead(self) -> set[Line]:
        lines = {self._head.line, *self._fronts}
        queues = _above_average({queue for queue, _ in lines}, self._loads.of_queues)
        teams = {
            own: _above_average({team for queue, team in lines if queue == own}, self._loads.of_teams)
            for own in {queue for queue, _ in lines}
        }
        return {(queue, team) for queue, team in lines if queue in queues or team in teams[queue]}


def _above_average(names: set[str], loads: Mapping[str, float]) -> set[str]:
    most = _TOLERANCE * fmean(loads[name] for name in names)
    return {name for name in names if loads[name] > most}
