"""Keep a role from starting while its phase is AwaitsReady. `ordering` decides for how long that is.

Where tasks need each other's nodes or addresses, its pods are made at once and wait at a gate. Otherwise they are
made later.
"""

from collections.abc import Iterator

from framework_controller.api import names
from framework_controller.api.addresses import needs_addresses
from framework_controller.api.spec import FrameworkSpec
from framework_controller.api.status import FrameworkAttempt, FrameworkStatus, RolePhase, RoleStatus
from framework_controller.pods.template import Json
from framework_controller.reconcile.model import gates
from framework_controller.reconcile.model.feature import ConfigMapEntry, Feature, HoldPods, Member
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.statuses import first_phase


class ReadinessGate(Feature):
    def applies(self, spec: FrameworkSpec) -> bool:
        return any(role.depends_on for role in spec.task_roles)

    def requirements(self, inputs: Inputs, status: FrameworkStatus) -> Iterator[HoldPods]:
        for role in status.attempt_status.roles:
            if role.phase is RolePhase.AWAITS_READY and not needs_addresses(inputs.framework.spec):
                yield HoldPods(role.name)

    def config_map_entries(self, inputs: Inputs, stored: FrameworkStatus | None) -> Iterator[ConfigMapEntry]:
        if stored:
            attempt, gated = stored.attempt_status, _gated(inputs)
            for role in (each for each in attempt.present_roles if each.name in gated):
                yield gates.entry(_key(attempt, role), is_open=role.phase is not RolePhase.AWAITS_READY)

    def change_pod(self, inputs: Inputs, member: Member, pod: Json) -> None:
        attempt = member.status.attempt_status
        if member.role.name in _gated(inputs):
            gates.close(pod["spec"], attempt, "FC_INTERNAL_ORDER_GATE", _key(attempt, member.role))


def _gated(inputs: Inputs) -> set[str]:
    spec = inputs.framework.spec
    return {role.name for role in spec.task_roles if first_phase(role)} if needs_addresses(spec) else set()


def _key(attempt: FrameworkAttempt, role: RoleStatus) -> str:
    return f"{names.ORDER_KEY_PREFIX}{role.name}.{attempt.config_map_uid}"
