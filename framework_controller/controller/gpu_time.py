"""Count GPU-seconds from the Frameworks' secondsSpent, as they pass and not only when they are stored."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

from framework_controller.api import goodput
from framework_controller.api.framework import Framework
from framework_controller.api.status import Activity, FrameworkStatus


class GpuTime:
    """Called by the event loop at each write, and by the thread that serves the metrics."""

    def __init__(self, team_of: Callable[[str], str]) -> None:
        self._team_of = team_of
        self._seconds: defaultdict[str, Counter[str]] = defaultdict(Counter)  # by team and activity
        # By namespace and name: the UID, and the seconds of each activity so far.
        self._counted: dict[tuple[str, str], tuple[str, dict[str, int]]] = {}
        self._lock = threading.Lock()

    def stored(self, framework: Framework, status: FrameworkStatus, now: float) -> None:
        with self._lock:
            if framework.status and not self._so_far(framework):
                self._count(framework, framework.status, now)
            self._count(framework, status, now)

    def forget(self, key: tuple[str, str]) -> None:
        with self._lock:
            self._counted.pop(key, None)

    def totals(self, frameworks: Iterable[Framework], now: float) -> dict[tuple[str, str], int]:
        """By team and activity."""
        with self._lock:
            live = {_key(each): (each, each.status) for each in frameworks if each.status and each.status.activity}
            for framework, status in live.values():
                self._count(framework, status, now)
            self._counted = {key: known for key, known in self._counted.items() if key in live}
            return {(team, activity): own[activity] for team, own in self._seconds.items() for activity in Activity}

    def _so_far(self, framework: Framework) -> dict[str, int] | None:
        uid, counted = self._counted.get(_key(framework), ("", None))
        return counted if uid == framework.metadata.uid else None

    def _count(self, framework: Framework, status: FrameworkStatus, now: float) -> None:
        spec = framework.spec
        if not (gpus := spec.gpu_total):
            return
        # Silence may turn out to be a hang, and a counter cannot go back.
        may_hang = spec.recovery and spec.recovery.detects_hangs and status.progress
        spent = goodput.seconds_spent(status, 0 if may_hang and status.activity is Activity.RUNNING else now)
        counted = self._so_far(framework) or spent  # what came before is an earlier leader's
        of_team = self._seconds[self._team_of(framework.metadata.namespace)]
        for activity, seconds in spent.items():
            of_team[activity] += gpus * max(seconds - counted[activity], 0)
            counted[activity] = max(seconds, counted[activity])
        if status.activity:
            self._counted[_key(framework)] = framework.metadata.uid, counted
        else:
            self._counted.pop(_key(framework), None)


def _key(framework: Framework) -> tuple[str, str]:
    return framework.metadata.namespace, framework.metadata.name
