"""What agents notice in a run that has not failed: a loss of nan, a slowdown, or a rank that missed a collective."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import UNSET, UnsetType

from framework_controller.api.names import some
from framework_controller.api.run_status import Degradation
from framework_controller.api.spec import Trouble
from framework_controller.api.status import FrameworkStatus
from framework_controller.reconcile.agents import watched
from framework_controller.reconcile.agents.watched import Watched
from framework_controller.reconcile.model.agents import Collective
from framework_controller.reconcile.model.blocker import one_line
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.statuses import with_attempt


class Absentee(NamedTuple):
    task: Watched | None  # None if the pods share the dumps' folder
    text: str


def observe(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    attempt, tasks = status.attempt_status, list(watched.with_findings(inputs, status))
    if not (tasks or attempt.degraded):
        return status
    absent = found.text if (found := absentee(tasks)) else attempt.absent_rank
    degraded = attempt.degraded if attempt.run_outcome else _degradation(inputs, status, tasks)
    is_same = (absent, degraded) == (attempt.absent_rank, attempt.degraded)
    return status if is_same else with_attempt(status, absent_rank=absent, degraded=degraded)


def absentee(tasks: Sequence[Watched]) -> Absentee | None:
    """A rank that waits in one group is missed in its others. So one that waits in none is the cause."""
    groups: dict[str, list[tuple[Collective, Watched]]] = defaultdict(list)
    for each in tasks:
        for last in each.current.report.collectives if each.current else ():
            groups[last.group].append((last, each))
    behind: dict[int, tuple[Watched, Collective]] = {}
    waiting: set[int] = set()
    for members in groups.values():
        latest = max((last for last, _ in members), key=lambda last: last.number)
        if late := {last.rank: (task, latest) for last, task in members if last.number < latest.number}:
            behind |= late
            waiting |= {last.rank for last, _ in members} - late.keys()
    if not (ranks := sorted(behind.keys() - waiting or behind)):
        return None
    pods = {
        rank: {task.name for members in groups.values() for last, task in members if last.rank == rank}
        for rank in ranks[:3]
    }
    named = [f"rank {rank}" + f" in {behind[rank][0].name}" * (len(pods.get(rank, ())) == 1) for rank in ranks]
    task, missed = behind[ranks[0]]
    text = f"{some(named, 3)} did not join {missed.name}, collective {missed.number} of group {missed.group}"
    return Absentee(task if len(pods[ranks[0]]) == 1 else None, one_line(text))


def _degradation(inputs: Inputs, status: FrameworkStatus, tasks: Sequence[Watched]) -> Degradation | UnsetType:
    """Its words stay as they were first, so that figures which waver cost no write."""
    found = [each for task in tasks for each in _shown_by(task)]
    found.sort(key=lambda each: list(Trouble).index(each.reason))
    if not (known := status.attempt_status.degraded):
        return found[0] if found else UNSET
    if found:
        return known if found[0].reason is known.reason else found[0]
    is_unheard = any(each.name == known.task and not each.heard for each in watched.unconnected(inputs, status))
    return known if is_unheard else UNSET


def _shown_by(task: Watched) -> list[Degradation]:
    report, found = task.current and task.current.report, {}
    if report and report.lost_loss:
        found[Trouble.LOSS_NOT_FINITE] = f"{report.lost_loss} is no longer a finite number"
    if report and (slow := report.slowdown):
        found[Trouble.SLOWDOWN] = f"a step takes {slow.step_sec:.3g} s, and used to take {slow.usual_sec:.3g} s"
    return [Degradation(reason=reason, task=task.name, text=one_line(text)) for reason, text in found.items()]
