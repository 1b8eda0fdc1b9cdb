"""Kueue admits the Workload by its quota, and the gate then holds the pods until each has a node."""

from collections.abc import Iterable, Iterator

from framework_controller import times
from framework_controller.api.status import FrameworkStatus, GangPhase, GangStatus
from framework_controller.pods.template import Json
from framework_controller.reconcile.admission import backoff, gate, placement, waiting
from framework_controller.reconcile.admission.backoff import Timeout
from framework_controller.reconcile.admission.interface import Admission
from framework_controller.reconcile.admission.kueue import answers, idleness, pod_webhook, upkeep
from framework_controller.reconcile.model.actions import Action
from framework_controller.reconcile.model.blocker import Blocker
from framework_controller.reconcile.model.feature import HoldPods, Member, Requirement
from framework_controller.reconcile.model.verdict import Answer


class Kueue(Admission):
    def preemption(self, status: FrameworkStatus) -> Answer:
        return answers.evicted(self.inputs, status)

    def failed_try(self, status: FrameworkStatus, gang: GangStatus) -> Answer:
        """Kueue counts quota and not nodes, so two gangs that it has admitted may each hold what the other needs."""
        inputs = self.inputs
        if not gang.placed_tasks or placement.is_whole(inputs, status, gang):
            return None
        patience = placement.last_progress(gang) + self.spec.placement_timeout_sec
        due = max(patience, placement.promised_at(inputs, status) + times.AFTER_NODE_PROMISED_SEC)
        return backoff.first_timeout(inputs, status, gang, lambda _: [Timeout(due, backoff.briefly(inputs))])

    def has_turn(self, gang: GangStatus) -> bool:
        return self.inputs.now >= backoff.ends_at(gang) and answers.allows_pods(self.inputs)

    def upkeep(self, status: FrameworkStatus) -> Iterable[Action | Blocker]:
        return upkeep.requests(self.inputs, self.spec, status)

    def requirements(self, status: FrameworkStatus) -> Iterator[Requirement]:
        yield from pod_webhook.ungating(self.inputs, status)
        if not answers.allows_pods(self.inputs):
            yield HoldPods()

    def confine(self, member: Member, pod: Json) -> None:
        """The Workload asks for the domain, and Kueue chooses the nodes."""

    def change_pod(self, member: Member, pod: Json) -> None:
        gate.close(pod["spec"], member.status.attempt_status)
        answers.change_pod(self.inputs, member.role.name, pod)

    def blocker(self, status: FrameworkStatus, gang: GangStatus) -> Blocker:
        if gang.phase is GangPhase.PLACING:
            return waiting.placing(self.inputs, status, gang)
        return waiting.backing_off(self.inputs, status, gang) or answers.blocker(self.inputs, self.spec.queue)

    def later_blockers(self, status: FrameworkStatus) -> Iterator[Blocker]:
        if idleness.wants_quota_again(status) and not answers.allows_pods(self.inputs):
            yield answers.blocker(self.inputs, self.spec.queue)
