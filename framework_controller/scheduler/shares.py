"""How much of its share each team and each queue has had. The one that has had least goes first.

Its load is the GPUs that it has held on average of late, for its weight. Counting only what it holds now would favour
small jobs, which always find a gap.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Self

from framework_controller.api.teams import Sharing

Line = tuple[str, str]  # a queue and a team

# What is held now counts too, or one team would get all that comes free until its average had caught up.
_WEIGHT_OF_THE_PRESENT = 0.1


class History:
    """The GPUs that each line has held on average. The past counts half for each half-life of its age."""

    def __init__(self, half_life_sec: float) -> None:
        self._half_life_sec = half_life_sec
        self._averages: dict[Line, tuple[float, float]] = {}  # each with its time

    def add(self, line: Line, gpu_seconds: float, at: float) -> None:
        average, since = self._averages.get(line, (0, at))
        latest, more = max(since, at), gpu_seconds * math.log(2) / self._half_life_sec
        self._averages[line] = self._faded(average, latest - since) + self._faded(more, latest - at), latest

    def clear(self) -> None:
        self._averages.clear()

    def averages(self, now: float) -> dict[Line, float]:
        return {line: self._faded(average, max(now - at, 0)) for line, (average, at) in self._averages.items()}

    def _faded(self, gpus: float, seconds: float) -> float:
        return gpus * math.pow(0.5, seconds / self._half_life_sec)


class Loads:
    def __init__(self, sharing: Sharing) -> None:
        self._sharing = sharing
        self.of_queues: defaultdict[str, float] = defaultdict(float)
        self.of_teams: defaultdict[str, float] = defaultdict(float)
        self._steps: dict[Line, tuple[float, float]] = {}  # what one GPU that is held now adds to each

    @classmethod
    def of(cls, sharing: Sharing, history: History, now: float, held: Mapping[Line, int]) -> Self:
        loads = cls(sharing)
        for line, average in history.averages(now).items():
            loads.add(line, average / _WEIGHT_OF_THE_PRESENT)
        for line, gpus in held.items():
            loads.add(line, gpus)
        return loads

    def add(self, line: Line, gpus: float) -> None:
        """For GPUs that it holds now."""
        queue, team = line
        if not (steps := self._steps.get(line)):
            steps = self._steps[line] = 1 / self._sharing.queue_weights.get(queue, 1), 1 / self._sharing.weight_of(team)
        self.of_queues[queue] += gpus * steps[0]
        self.of_teams[team] += gpus * steps[1]

    def copy(self) -> Self:
        other = type(self)(self._sharing)
        other.of_queues, other.of_teams = self.of_queues.copy(), self.of_teams.copy()
        return other
