"""The one policy for a gang whose try fails: how long a try lasts, and how long the gang then backs off.

A try that counts as failed doubles the next. A stall, when waiting on would not help, doubles the next stall and
starts the tries afresh. Admission forgets both. An `Admission` says only when a try is over, and which it was.
"""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec.structs import replace

from framework_controller import times
from framework_controller.api import codes
from framework_controller.api.backoff import doubled
from framework_controller.api.spec import Gang
from framework_controller.api.status import FrameworkOutcome, FrameworkStatus, GangStatus, Refusal
from framework_controller.reconcile.admission import placement
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.timing import Recheck
from framework_controller.reconcile.model.verdict import Answer, EndAttempt, Requeue

_BACKOFF_PER_TRY = 4
_REFUSING_NODES_KEPT = 256


class Timeout(NamedTuple):
    at: float
    requeue: Requeue


def try_sec(spec: Gang, gang: GangStatus) -> int:
    """How long it may hold nodes that others wait for. Its first failure, mostly of a pinned try, doubles nothing."""
    return doubled(times.FIRST_TRY_SEC, max(gang.rounds_lost - 1, 0), spec.placement_timeout_sec)


def after_full_try(spec: Gang, gang: GangStatus) -> Requeue:
    return Requeue(has_failed=True, backoff_sec=_BACKOFF_PER_TRY * try_sec(spec, gang))


def briefly(inputs: Inputs, has_failed: bool = False, stall_sec: int = 0) -> Requeue:
    """Long enough for others to take the nodes, and at random, so that gangs which compete fall out of step."""
    return Requeue(has_failed, inputs.random("rest").randint(*times.BRIEF_GANG_BACKOFF_SEC), stall_sec)


def first_timeout(
    inputs: Inputs, status: FrameworkStatus, gang: GangStatus, timeouts: Callable[[bool], list[Timeout]]
) -> Answer:
    """`timeouts` is told whether all that the gang lacks has been refused. No try ends while it makes progress."""
    obstacle = placement.obstacle(inputs, status)
    patience = placement.last_progress(gang) + (times.REFUSED_PATIENCE_SEC if obstacle else times.SILENT_PATIENCE_SEC)
    found = [Timeout(max(at, patience), requeue) for at, requeue in timeouts(obstacle is not None)]
    if not (passed := [each for each in found if each.at <= inputs.now]):
        return Recheck(min(each.at for each in found)) if found else None
    obstacle = obstacle or placement.silence(inputs, status)
    outcome = codes.YIELDED.outcome(FrameworkOutcome, f"{placement.tally(inputs, status, gang)}: {obstacle}")
    return EndAttempt(outcome, requeue=passed[0].requeue, obstacle=obstacle)


def stored(inputs: Inputs, gang: GangStatus, requeue: Requeue) -> GangStatus:
    def after(seconds: int) -> datetime:
        return inputs.stamp + timedelta(seconds=min(seconds, 1 << 31))

    gang = replace(gang, rounds_lost=gang.rounds_lost + requeue.has_failed)
    if requeue.refused_by:
        known, count = (gang.refusal.nodes, gang.refusal.count) if gang.refusal else ((), 0)
        nodes = tuple(dict.fromkeys((*requeue.refused_by, *known)))[:_REFUSING_NODES_KEPT]
        gang = replace(gang, refusal=Refusal(time=inputs.stamp, nodes=nodes, count=count + 1))
    if requeue.stall_sec:
        gang = replace(gang, stalls=gang.stalls + 1, stalled_until=after(requeue.stall_sec), rounds_lost=0)
    return replace(gang, rest_until=after(requeue.backoff_sec)) if requeue.backoff_sec else gang


def counted_from_release(inputs: Inputs, gang: GangStatus) -> GangStatus:
    """For a gang whose pods have just gone. Only now can others take the nodes."""
    if gang.rest_until and gang.rest_until > gang.since:
        return replace(gang, rest_until=gang.rest_until + (inputs.stamp - gang.since))
    return gang


def ends_at(gang: GangStatus) -> float:
    return gang.rest_until.timestamp() if gang.rest_until else 0


def stall_ends_at(gang: GangStatus) -> float:
    return gang.stalled_until.timestamp() if gang.stalled_until else 0
