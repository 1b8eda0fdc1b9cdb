"""What a gang says until it is admitted."""

import math

from framework_controller import times
from framework_controller.api.spec import Gang
from framework_controller.api.status import BlockedBy, FrameworkStatus, GangStatus
from framework_controller.reconcile.admission import backoff, placement
from framework_controller.reconcile.model.blocker import Blocker, clock_time
from framework_controller.reconcile.model.inputs import Inputs

_PASSED_BY = {BlockedBy.QUOTA: "gangs of other namespaces", BlockedBy.OTHER: "other gangs"}


def queued(inputs: Inputs, status: FrameworkStatus, spec: Gang, gang: GangStatus) -> Blocker:
    text = inputs.grant.explanation.text if inputs.grant.explanation else "waiting for its turn"
    return Blocker(
        "Queued", f"{text} in queue {queue_name(inputs, spec, gang)}{last_try(inputs, status, gang)}", stalls=False
    )


def backing_off(inputs: Inputs, status: FrameworkStatus, gang: GangStatus) -> Blocker | None:
    if inputs.now >= (until := backoff.ends_at(gang)):
        return None
    text = f"next try at {clock_time(until)}{last_try(inputs, status, gang)}"
    return Blocker("Queued", text, stalls=False, shown_until=until)


def placing(inputs: Inputs, status: FrameworkStatus, gang: GangStatus, blockage: BlockedBy | None = None) -> Blocker:
    placed, (obstacle, until) = placement.tally(inputs, status, gang), _obstacle(inputs, status, gang)
    text = f"{placed}: {obstacle}" if obstacle else placed
    if blockage:
        text += f"; {_PASSED_BY[blockage]} go first until it can create a pod"
    return Blocker("Placing", text, stalls=False, shown_until=until)


def queue_name(inputs: Inputs, spec: Gang, gang: GangStatus) -> str:
    why = "its team may not use the" if spec.queue in inputs.settings.sharing.queue_weights else "the cluster has no"
    return f"{gang.queue}, as {why} queue {spec.queue}" if gang.queue else spec.queue


def last_try(inputs: Inputs, status: FrameworkStatus, gang: GangStatus) -> str:
    return f"; last time, {placement.tally(inputs, status, gang)}: {gang.obstacle}" if gang.obstacle else ""


def _obstacle(inputs: Inputs, status: FrameworkStatus, gang: GangStatus) -> tuple[str, float]:
    """And the time until which that is the thing to say."""
    if (obstacle := placement.obstacle(inputs, status)) or gang.blocked_by:
        return obstacle or "", math.inf
    overdue = placement.last_progress(gang) + times.SILENT_PATIENCE_SEC
    if inputs.now < overdue:
        return gang.obstacle, overdue
    is_asked = inputs.framework.spec.has_gate and placement.has_pods(status)
    return placement.silence(inputs, status) if is_asked else gang.obstacle, math.inf
