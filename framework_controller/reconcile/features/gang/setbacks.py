"""How long a gang that finds no room goes on trying, and what it costs to give up."""

import zlib
from datetime import datetime, timedelta
from enum import Enum, auto

from msgspec.structs import replace

from framework_controller.api.grant import Allocation
from framework_controller.api.spec import Gang
from framework_controller.api.status import FrameworkStatus, GangStatus
from framework_controller.reconcile.features.gang import placement
from framework_controller.reconcile.features.gang.placement import SILENT_PATIENCE_SEC
from framework_controller.reconcile.model.inputs import Inputs

_MOST_DOUBLINGS = 16
_REST_SEC = (2, 5)
_FIRST_TRY_SEC = 10  # the longest that a scheduler waits before it tries a pod again
_UNANSWERED_TRY_SEC = 60  # a volume may be being made
_RESTS_PER_TRY = 4
_UNTIL_PROMISE_SEC = 120  # cluster-autoscaler waits 30 s for more GPU pods, and then needs a round or two
_AFTER_PROMISE_SEC = 900  # as long as it allows a node
_LONGEST_PAUSE_IN_ASKING_SEC = 1800


class Setback(Enum):
    NONE = auto()
    REST = auto()  # it lets others take the room for some seconds
    # In a queue that sees the nodes:
    UNPIN = auto()  # it keeps its room, and tries again at once with a free choice of nodes
    FAILED_TRY = auto()  # it backs off, and tries twice as long next time
    NO_NODE_CAME = auto()  # it waits without pods, and asks the autoscaler again later
    # In one that does not:
    LOST_ROUND = auto()  # it rests, and holds twice as long next time
    STALL = auto()  # it rests, and stands behind all others for a while


Limits = list[tuple[float, Setback]]


def limits(inputs: Inputs, spec: Gang, status: FrameworkStatus, gang: GangStatus, is_refused: bool) -> Limits:
    """From when a gang that makes no progress yields, and at what cost. Of those that have passed, the first counts."""
    if allocation := inputs.grant.allocation:
        return _with_nodes_in_sight(spec, gang, allocation, is_refused, promised_at(inputs, status))
    if inputs.framework.spec.has_builtin_gang:
        return _without_nodes_in_sight(inputs, spec, gang)
    # Kueue counts quota and not nodes, so two gangs that it has admitted may each hold what the other needs.
    patience = max(
        placement.last_progress(gang) + spec.placement_timeout_sec, promised_at(inputs, status) + _AFTER_PROMISE_SEC
    )
    return [(patience, Setback.REST)] if gang.placed_tasks else []


def apply(inputs: Inputs, spec: Gang, gang: GangStatus, setback: Setback) -> GangStatus:
    def after(seconds: int) -> datetime:
        return inputs.stamp + timedelta(seconds=min(seconds, 1 << 31))

    match setback:
        case Setback.NONE:
            return gang
        case Setback.UNPIN:
            return replace(gang, rounds_lost=gang.rounds_lost + 1)
        case Setback.FAILED_TRY:
            return replace(
                gang, rounds_lost=gang.rounds_lost + 1, rest_until=after(_RESTS_PER_TRY * _try_sec(spec, gang))
            )
        case Setback.NO_NODE_CAME:
            pause = min(spec.placement_timeout_sec << min(gang.stalls, _MOST_DOUBLINGS), _LONGEST_PAUSE_IN_ASKING_SEC)
            return replace(gang, stalls=gang.stalls + 1, stalled_until=after(pause))
        case Setback.STALL:
            penalty = spec.placement_timeout_sec << 2 * min(gang.stalls + 1, 8)
            gang = replace(gang, stalls=gang.stalls + 1, stalled_until=after(penalty), rounds_lost=0)
        case Setback.LOST_ROUND:
            gang = replace(gang, rounds_lost=gang.rounds_lost + 1)
    return replace(gang, rest_until=after(inputs.random("rest").randint(*_REST_SEC)))


def is_stalled(gang: GangStatus, now: float) -> bool:
    return gang.stalled_until is not None and now < gang.stalled_until.timestamp()


def promised_at(inputs: Inputs, status: FrameworkStatus) -> float:
    """When an autoscaler last said that a node is coming for one of its pods that has none. 0 if never."""
    attempts = (task.attempt_status for task in status.attempt_status.tasks)
    pods = (inputs.children.pods.find(each.pod_name, each.pod_uid) for each in attempts if not each.pod_node_name)
    return max((cached.node_promised_at for cached in pods if cached), default=0)


def _with_nodes_in_sight(
    spec: Gang, gang: GangStatus, allocation: Allocation, is_refused: bool, promised: float
) -> Limits:
    progress, since, timeout = placement.last_progress(gang), gang.since.timestamp(), spec.placement_timeout_sec
    promise_ends = promised + _AFTER_PROMISE_SEC
    if not allocation.fits and not allocation.awaits_nodes:  # a node has gone, or a pod outside the queue was quicker
        return [(progress, Setback.NONE)]
    if not allocation.fits:
        gives_up = max(since + min(timeout, _UNTIL_PROMISE_SEC), promise_ends)
        return [(gives_up, Setback.NO_NODE_CAME)] if allocation.others_wait else []
    if gang.pinned and is_refused:
        return [(progress, Setback.UNPIN)]
    if not allocation.others_wait:
        return [(max(progress + timeout, promise_ends), Setback.REST)]
    seconds = max(_try_sec(spec, gang), 0 if is_refused else min(_UNANSWERED_TRY_SEC, timeout))
    return [(max(progress + seconds, promise_ends), Setback.FAILED_TRY)]


def _try_sec(spec: Gang, gang: GangStatus) -> int:
    return min(_FIRST_TRY_SEC << min(max(gang.rounds_lost - 1, 0), _MOST_DOUBLINGS), spec.placement_timeout_sec)


def _without_nodes_in_sight(inputs: Inputs, spec: Gang, gang: GangStatus) -> Limits:
    grant, stalled, progress = inputs.grant, is_stalled(gang, inputs.now), placement.last_progress(gang)
    if not grant.is_head:
        return [(progress, Setback.NONE)]
    found = []
    # Two queues that each hold a part wait for each other, unless a running gang will make room.
    if grant.has_senior_elsewhere and gang.placed_tasks and (stalled or not grant.others_run):
        found.append((progress + SILENT_PATIENCE_SEC, Setback.REST))
    setback = Setback.REST if stalled else Setback.STALL if grant.is_alone else Setback.LOST_ROUND
    if gang.alone_since:
        # A longer hold serves to outlast other gangs. With none about, it would only block other queues.
        patience = SILENT_PATIENCE_SEC if gang.stalls and not stalled else spec.placement_timeout_sec
        found.append((max(progress, gang.alone_since.timestamp()) + patience, setback))
    return [*found, (gang.since.timestamp() + _hold_sec(inputs, spec, gang, stalled), setback)]


def _hold_sec(inputs: Inputs, spec: Gang, gang: GangStatus, stalled: bool) -> float:
    if inputs.grant.has_senior_elsewhere:  # jitter that a restart does not redraw
        return spec.placement_timeout_sec * (1 + zlib.crc32(inputs.framework.metadata.uid.encode()) % 100 / 500)
    return spec.placement_timeout_sec << (0 if stalled else min(gang.rounds_lost, _MOST_DOUBLINGS))
