"""What a gang says until it is admitted."""

import math
from collections.abc import Iterator

from msgspec.structs import replace

from framework_controller.api import admitted
from framework_controller.api.positions import FRONT
from framework_controller.api.spec import Gang
from framework_controller.api.status import BlockedBy, FrameworkStatus, GangPhase, GangStatus
from framework_controller.reconcile.features.gang import placement, setbacks
from framework_controller.reconcile.features.gang.kueue import admission, idleness
from framework_controller.reconcile.model.blocker import Blocker, clock_time
from framework_controller.reconcile.model.inputs import Inputs

_INCLUDED = ("Unschedulable", "QuotaExceeded")  # its own text has these, as its obstacle
_PASSED_BY = {BlockedBy.QUOTA: "gangs of other namespaces", BlockedBy.OTHER: "other gangs"}


def blockers(inputs: Inputs, status: FrameworkStatus) -> Iterator[Blocker]:
    spec, gang = inputs.framework.spec.gang, status.gang
    if not (spec and gang):
        return
    for role in inputs.framework.spec.task_roles:
        if indexes := admitted.waiting_indexes(status, role):
            text = f"{len(indexes)} of its tasks came after admission, and wait for room that no other gang is to get"
            yield Blocker("AddedTasksQueued", text, stalls=False, subject=role.name)
    if gang.phase is GangPhase.ADMITTED:
        if admission.applies(inputs) and idleness.wants_quota_again(status) and not admission.allows_pods(inputs):
            yield admission.blocker(inputs, spec.queue)
        return
    placed = placement.tally(inputs, status, gang)
    if gang.phase is GangPhase.PLACING:
        blocker = _placing(inputs, status, gang, placed)
    else:
        blocker = _queued(inputs, spec, gang, f"; last time, {placed}: {gang.obstacle}" if gang.obstacle else "")
    if not inputs.grant.allocation and setbacks.is_stalled(gang, inputs.now):
        text = f"did not fit while no other gang ran, so others go first; {blocker.text}"
        until = min(blocker.shown_until, gang.stalled_until.timestamp() if gang.stalled_until else 0)
        blocker = Blocker("GangDoesNotFit", text, shown_until=until)
    yield replace(blocker, delays_admission=True, covers=tuple(each for each in _INCLUDED if each != blocker.reason))


def _queued(inputs: Inputs, spec: Gang, gang: GangStatus, last_time: str) -> Blocker:
    explanation, rest_until = inputs.grant.explanation, gang.rest_until.timestamp() if gang.rest_until else 0
    if admission.applies(inputs):
        resting = Blocker("Queued", f"next try at {clock_time(rest_until)}{last_time}", False, shown_until=rest_until)
        return resting if inputs.now < rest_until else admission.blocker(inputs, spec.queue)
    queue = f"{gang.queue}, as the cluster has no queue {spec.queue}" if gang.queue else spec.queue
    if not (explanation and inputs.grant.allocation):
        text = explanation.text if explanation else "waiting for its turn"
        return Blocker("Queued", f"{text} in queue {queue}{last_time}", stalls=False)
    if explanation.stall:
        return Blocker(explanation.stall, f"{explanation.text}, so others go first{last_time}")
    place = f"position {gang.position}" if gang.position and gang.position <= FRONT else "further back"
    text = f"{explanation.text} ({place} in queue {queue})"
    if inputs.now < rest_until:
        return Blocker(
            "Queued", f"{text}; next try at {clock_time(rest_until)}{last_time}", False, shown_until=rest_until
        )
    return Blocker("Queued", text + last_time, stalls=False)


def _placing(inputs: Inputs, status: FrameworkStatus, gang: GangStatus, placed: str) -> Blocker:
    allocation, (obstacle, until) = inputs.grant.allocation, _obstacle(inputs, status, gang)
    text = f"{placed}: {obstacle}" if obstacle else placed
    if gang.blocked_by:
        text += f"; {_PASSED_BY[BlockedBy.OTHER if allocation else gang.blocked_by]} go first until it can create a pod"
    elif allocation and allocation.awaits_nodes and not allocation.fits:
        is_coming = setbacks.promised_at(inputs, status)
        text = f"{'the autoscaler is adding nodes' if is_coming else 'waiting for the autoscaler'}; {text}"
    return Blocker("Placing", text, stalls=False, shown_until=until)


def _obstacle(inputs: Inputs, status: FrameworkStatus, gang: GangStatus) -> tuple[str, float]:
    """And the time until which that is the thing to say."""
    if (obstacle := placement.obstacle(inputs, status)) or gang.blocked_by:
        return obstacle or "", math.inf
    overdue = placement.last_progress(gang) + placement.SILENT_PATIENCE_SEC
    if inputs.now < overdue:
        return gang.obstacle, overdue
    is_asked = inputs.framework.spec.has_gate and placement.has_pods(status)
    return placement.silence(inputs, status) if is_asked else gang.obstacle, math.inf
