"""The built-in queue where it cannot see the nodes. Gangs take turns, and the scheduler finds out what fits."""

import zlib

from framework_controller import times
from framework_controller.api.backoff import doubled
from framework_controller.api.status import FrameworkStatus, GangPhase, GangStatus
from framework_controller.reconcile.admission import backoff, placement, waiting
from framework_controller.reconcile.admission.backoff import Timeout
from framework_controller.reconcile.admission.builtin import BuiltinQueue
from framework_controller.reconcile.model.blocker import Blocker
from framework_controller.reconcile.model.verdict import Requeue


class QueueWithoutNodes(BuiltinQueue):
    def blocker(self, status: FrameworkStatus, gang: GangStatus) -> Blocker:
        if gang.phase is GangPhase.PLACING:
            blocker = waiting.placing(self.inputs, status, gang, self._blockage(gang))
        else:
            blocker = waiting.queued(self.inputs, status, self.spec, gang)
        if self.inputs.now >= (stall_ends := backoff.stall_ends_at(gang)):
            return blocker
        text = f"did not fit while no other gang ran, so others go first; {blocker.text}"
        return Blocker("GangDoesNotFit", text, shown_until=min(blocker.shown_until, stall_ends))

    def _timeouts(self, status: FrameworkStatus, gang: GangStatus, is_refused: bool) -> list[Timeout]:
        inputs, grant, timeout = self.inputs, self.inputs.grant, self.spec.placement_timeout_sec
        is_stalled, progress = inputs.now < backoff.stall_ends_at(gang), placement.last_progress(gang)
        if not grant.is_head:
            return [Timeout(progress, Requeue())]
        found = []
        # Two queues that each hold a part wait for each other, unless a running gang will free nodes.
        if grant.has_senior_elsewhere and gang.placed_tasks and (is_stalled or not grant.others_run):
            found.append(Timeout(progress + times.SILENT_PATIENCE_SEC, backoff.briefly(inputs)))
        if grant.is_alone and not is_stalled:
            requeue = backoff.briefly(inputs, stall_sec=doubled(timeout, 2 * (gang.stalls + 1)))
        else:
            requeue = backoff.briefly(inputs, has_failed=not is_stalled)
        if gang.alone_since:
            # A longer try serves to outlast other gangs. With none about, it would only block other queues.
            patience = times.SILENT_PATIENCE_SEC if gang.stalls and not is_stalled else timeout
            found.append(Timeout(max(progress, gang.alone_since.timestamp()) + patience, requeue))
        return [*found, Timeout(gang.since.timestamp() + self._try_sec(gang, is_stalled), requeue)]

    def _try_sec(self, gang: GangStatus, is_stalled: bool) -> float:
        timeout = self.spec.placement_timeout_sec
        if self.inputs.grant.has_senior_elsewhere:  # jitter that a restart does not redraw
            return timeout * (1 + zlib.crc32(self.inputs.framework.metadata.uid.encode()) % 100 / 500)
        return doubled(timeout, 0 if is_stalled else gang.rounds_lost)
