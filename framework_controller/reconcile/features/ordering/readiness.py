"""Hold a role back until those that it depends on are Ready.

Where tasks need each other's nodes or addresses, its pods are made at once and wait at a gate. Otherwise they are
made later. After a restart in place it is held back again, by its agents.
"""

from collections.abc import Iterator

from msgspec import UNSET
from msgspec.structs import replace

from framework_controller.agent.protocol import Phase
from framework_controller.api import names, stages
from framework_controller.api.addresses import needs_addresses
from framework_controller.api.spec import RoleState
from framework_controller.api.status import FrameworkAttempt, FrameworkStatus, RolePhase, RoleStatus, State, TaskStatus
from framework_controller.pods.template import Json
from framework_controller.reconcile.features.ordering.dependencies import Fate, fates
from framework_controller.reconcile.model import gates
from framework_controller.reconcile.model.feature import ConfigMapEntry, Member
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.statuses import first_phase, with_each_role


def advance(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    attempt, roles = status.attempt_status, fates(inputs, status)

    def moved(role: RoleStatus) -> RoleStatus:
        if not (role.is_member and (own := roles.get(role.name))):
            return role
        if attempt.restart:
            return replace(role, phase=first_phase(own.spec))
        return role if role.phase and unready(inputs, attempt, own, roles) else replace(role, phase=UNSET)

    return with_each_role(status, moved)


def unready(inputs: Inputs, attempt: FrameworkAttempt, waiter: Fate, roles: dict[str, Fate]) -> list[str]:
    """The tasks for which that role still waits."""
    awaited = stages.awaited(waiter.spec, RoleState.READY)
    return [name for name in awaited if name not in roles] + [
        f"{name}-{task.index}"
        for name in awaited
        if (other := roles.get(name)) and not other.has_succeeded
        for task in other.tasks
        if other.role.phase is RolePhase.AWAITS_READY or not _is_ready(inputs, attempt, task)
    ]


def hold(inputs: Inputs, member: Member, spec: Json) -> None:
    attempt = member.status.attempt_status
    if member.role.name in _gated(inputs):
        gates.close(spec, attempt, "FC_INTERNAL_ORDER_GATE", _key(attempt, member.role))


def entries(inputs: Inputs, attempt: FrameworkAttempt) -> Iterator[ConfigMapEntry]:
    gated = _gated(inputs)
    for role in attempt.present_roles:
        if role.name in gated:
            yield gates.entry(_key(attempt, role), is_open=role.phase is not RolePhase.AWAITS_READY)


def _gated(inputs: Inputs) -> set[str]:
    spec = inputs.framework.spec
    return {role.name for role in spec.task_roles if first_phase(role)} if needs_addresses(spec) else set()


def _key(attempt: FrameworkAttempt, role: RoleStatus) -> str:
    return f"{names.ORDER_KEY_PREFIX}{role.name}.{attempt.config_map_uid}"


def _is_ready(inputs: Inputs, attempt: FrameworkAttempt, task: TaskStatus) -> bool:
    own = task.attempt_status
    if own.completion_status:
        return own.completion_status.succeeded and not task.deletion_pending
    cached = inputs.children.pods.find(own.pod_name, own.pod_uid)
    if not (task.state is State.RUNNING and cached and (pod := cached.existing) and pod.has_condition("Ready")):
        return False
    if attempt.restart_count and names.IN_PLACE_ANNOTATION in pod.metadata.annotations and cached.agent:
        # Its pod stays Ready between two runs.
        return (cached.agent.report.restart_count, cached.agent.report.phase) == (attempt.restart_count, Phase.RUNNING)
    return True
