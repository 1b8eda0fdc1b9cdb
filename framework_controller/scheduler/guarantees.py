"""Which gangs are within their team's guaranteed GPUs. Those go first, and may evict what other teams have borrowed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import attrgetter

from framework_controller.api.resources import GPUS
from framework_controller.scheduler import shortages
from framework_controller.scheduler.capacity import Capacity
from framework_controller.scheduler.gang import Gang, GangState


def marked(gangs: Sequence[Gang], capacity: Capacity) -> list[Gang]:
    """A preemptible gang has offered to give way, so it neither uses up a guarantee nor gains by one."""
    guarantees, teams = capacity.sharing.guarantees, defaultdict(list)
    for gang in gangs:
        if gang.team in guarantees and not (gang.is_preemptible or gang.state is GangState.LEAVING):
            teams[gang.team].append(gang)
    known, capacity.guaranteed_gangs = capacity.guaranteed_gangs, {}
    for gang in (each for team, own in teams.items() for each in _within(guarantees[team], own, capacity)):
        version, twin = known.get(gang.id, (None, gang))
        capacity.guaranteed_gangs[gang.id] = gang, twin if version is gang else replace(gang, is_guaranteed=True)
    return [pair[1] if (pair := capacity.guaranteed_gangs.get(gang.id)) else gang for gang in gangs]


def _within(guarantee: int, gangs: list[Gang], capacity: Capacity) -> Iterator[Gang]:
    """Of those that wait, each that would be within it if it were the next to start."""
    gangs.sort(key=attrgetter("seniority"))
    waiting = [gang for gang in gangs if gang.state is GangState.WAITING]
    covered = held = 0
    for gang in (*(e for e in gangs if e.state is not GangState.WAITING), *(e for e in waiting if e.nominated)):
        held += (gpus := _gpus(gang, capacity))
        if 0 < gpus <= guarantee - covered:
            covered += gpus
            yield gang
    for gang in (each for each in waiting if not each.nominated and 0 < each.gpus <= guarantee):
        if gang.gpus <= guarantee - held:
            yield gang
        elif not shortages.misfit(gang.roles, capacity.index):
            return  # or its team's smaller gangs could pass it for ever


def _gpus(gang: Gang, capacity: Capacity) -> int:
    """A template can be edited to ask for less than its pods have."""
    holding = capacity.holdings.get(gang.id)
    return max(gang.gpus, sum(each.get(GPUS, 0) for each in holding.amounts.values()) if holding else 0)
