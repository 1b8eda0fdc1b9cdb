"""`spec.gang`: no container starts until every pod has a node.

This is one gang's part. `reconcile/queue` decides among all gangs.

placement.py                        how far it has got                          (observe)
rules.py, setbacks.py               when it gives up, and what that costs       (judge)
phases.py, standing.py              its phases, its place in line and its room  (advance)
gate.py, steering.py, providers.py  its pods and its PodGroup                   (provide)
waiting.py                          what it says meanwhile                      (explain)
kueue/                              its Workload, if Kueue keeps the queue
"""

from collections.abc import Iterable

from framework_controller.api.spec import FrameworkSpec
from framework_controller.api.status import FrameworkStatus, GangPhase, RolePhase, RoleStatus
from framework_controller.pods.template import Json
from framework_controller.reconcile.features.gang import gate, phases, placement, providers, steering, waiting
from framework_controller.reconcile.features.gang.kueue import admission, pod_webhook, upkeep
from framework_controller.reconcile.model.actions import Action
from framework_controller.reconcile.model.blocker import Blocker
from framework_controller.reconcile.model.feature import ConfigMapEntry, Feature, Member, WantedCompanion
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.verdict import Verdict


class Gang(Feature):
    def applies(self, spec: FrameworkSpec) -> bool:
        return spec.gang is not None

    def observe(self, inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
        return placement.observe(inputs, status)

    def begin_attempt(self, inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
        return phases.rejoin_queue(inputs, status)

    def advance(self, inputs: Inputs, status: FrameworkStatus, verdict: Verdict | None) -> FrameworkStatus:
        return phases.advance(inputs, status, verdict)

    def admits(self, status: FrameworkStatus) -> bool:
        return placement.phase(status) is GangPhase.ADMITTED

    def allows_config_map(self, status: FrameworkStatus) -> bool:
        return placement.phase(status) is not GangPhase.WAITING

    def allows_pods(self, inputs: Inputs) -> bool:
        return not admission.applies(inputs) or admission.allows_pods(inputs)

    def allows_pods_of(self, inputs: Inputs, status: FrameworkStatus, role: RoleStatus) -> bool:
        return placement.phase(status) is not GangPhase.WAITING

    def holds_containers(self, inputs: Inputs, status: FrameworkStatus) -> bool:
        some_run = any(role.phase is RolePhase.RUNS_ON for role in status.attempt_status.roles)
        return inputs.framework.spec.has_gate and not (self.admits(status) or some_run)

    def change_pod(self, inputs: Inputs, member: Member, pod: Json) -> None:
        providers.mark_pod(inputs.framework, member.status.attempt_status, pod, member.role.name)
        steering.steer(inputs, member, pod)
        if admission.applies(inputs):
            admission.change_pod(inputs, member.role.name, pod)

    def companions(self, inputs: Inputs, status: FrameworkStatus) -> Iterable[WantedCompanion]:
        return providers.pod_groups(inputs.framework, status.attempt_status)

    def config_map_entries(self, inputs: Inputs, stored: FrameworkStatus | None) -> Iterable[ConfigMapEntry]:
        if not (stored and inputs.framework.spec.has_gate):
            return ()
        return [gate.entry(stored.attempt_status, is_open=self.admits(stored))]

    def requests(self, inputs: Inputs, status: FrameworkStatus) -> Iterable[Action]:
        return pod_webhook.ungating(inputs, status) if admission.applies(inputs) else ()

    def upkeep(self, inputs: Inputs, status: FrameworkStatus) -> Iterable[Action | Blocker]:
        gang = inputs.framework.spec.gang
        return upkeep.requests(inputs, gang, status) if gang and admission.applies(inputs) else ()

    def blockers(self, inputs: Inputs, status: FrameworkStatus) -> Iterable[Blocker]:
        return waiting.blockers(inputs, status)
