"""From the spec as it was written to the one in force. The controller, the barrier and the CLI share these rules."""

import re
from collections.abc import Collection
from typing import NamedTuple

from msgspec import UNSET
from msgspec.structs import asdict, replace

from framework_controller.api import resources, stages, wrappable
from framework_controller.api.spec import (
    ExecutionType,
    FrameworkSpec,
    Gang,
    GangProvider,
    Logs,
    Mpi,
    Preset,
    Recovery,
    RetryPolicy,
    TaskRole,
)
from framework_controller.api.status import FrameworkStatus, TeamRule

_RANGE_OF_NODES = re.compile(r"(--nnodes[= ]|PET_NNODES=)[\"']?[^\s:]+:\S")


class Defaults(NamedTuple):
    """The controller's, for a new Framework. Once that has a status, the status says what holds."""

    queues_gpu_jobs: bool = False
    log_claim: str | None = None
    most_save_sec: int = 2**31  # these two hold for every Framework
    most_hold_sec: int = 2**31
    has_teams: bool = False
    accelerators: Collection[str] = ()  # beyond the known ones


class _RoleWithDevices(TaskRole, frozen=True, kw_only=True):
    further_gpus: int

    @property
    def gpus(self) -> int:
        return super().gpus + self.further_gpus


def with_implied(spec: FrameworkSpec, status: FrameworkStatus | None, defaults: Defaults) -> FrameworkSpec:
    """With the defaults, and with what some options cannot do without."""
    if spec.recovery and (spec.recovery.save_signal or spec.recovery.hold_on_failure_sec):
        spec = _saving_and_holding(spec, spec.recovery, defaults)
    if spec.recovery or (spec.gang and spec.gang.spare_nodes):
        spec = replace(spec, retry_policy=_leaving_bad_nodes(spec.retry_policy))
    if spec.logs is UNSET and (claim := status.log_claim if status else defaults.log_claim):
        spec = replace(spec, logs=Logs(claim=claim))
    if spec.recovery is None and (spec.log_claim or spec.metrics):  # which are the agent's work
        spec = replace(spec, recovery=Recovery())
    elastic = [role for role in spec.task_roles if role.min_task_number]
    is_new_with_gpus = not status and (defaults.queues_gpu_jobs or defaults.has_teams)
    is_new_with_gpus = is_new_with_gpus and asks_for_gpus(spec, defaults.accelerators)
    if status.team_rule is TeamRule.QUEUED if status else defaults.has_teams and is_new_with_gpus:
        spec = replace(spec, gang=replace(spec.gang or Gang(), provider=GangProvider.BUILTIN))
    if spec.gang is None and (status.gang if status else elastic or is_new_with_gpus):
        spec = replace(spec, gang=Gang())
    if elastic:
        roles = tuple(_surviving(role) if has_own_rendezvous(role) else role for role in spec.task_roles)
        spec = replace(spec, task_roles=roles, retry_policy=_with_free_disruptions(spec.retry_policy))
        if not all(map(has_own_rendezvous, elastic)):
            spec = replace(spec, recovery=replace(spec.recovery or Recovery(), in_place=True))
    if spec.retry_policy.leaves_bad_nodes and any(map(_tolerates_failures, spec.task_roles)):
        spec = replace(spec, task_roles=tuple(_moving(r) if _tolerates_failures(r) else r for r in spec.task_roles))
    if spec.discovery and Preset.MPI in spec.discovery.presets:
        launcher = (spec.discovery.mpi or Mpi()).launcher
        spec = replace(spec, task_roles=tuple(_deciding(r) if r.name == launcher else r for r in spec.task_roles))
    return spec


def current(spec: FrameworkSpec, status: FrameworkStatus | None) -> FrameworkSpec:
    """Only the roles that run together now, and each elastic one with the size that it has been given.

    It is held while it waits for other Frameworks.
    """
    spec = with_devices(spec, status)
    if spec.has_prerequisites and not (status and status.has_met_prerequisites):
        is_stopped = spec.execution_type is ExecutionType.STOP
        spec = spec if is_stopped else replace(spec, execution_type=ExecutionType.CREATE)
    if not any(role.depends_on or role.min_task_number for role in spec.task_roles) and not (
        status and len(status.attempt_status.present_roles) < len(status.attempt_status.roles)
    ):
        return spec
    stored = {role.name: role for role in status.attempt_status.roles} if status else {}
    numbers = {} if all(role.name in stored for role in spec.task_roles) else stages.numbers(spec.task_roles)
    roles, stage = [], (status and status.attempt_status.stage) or 0
    for role in spec.task_roles:
        own = stored.get(role.name)
        if own.is_present if own else numbers[role.name] <= stage:
            size = own.task_number if own and role.min_task_number else None
            roles.append(replace(role, task_number=size) if size else role)
    return replace(spec, task_roles=tuple(roles))


def with_devices(spec: FrameworkSpec, status: FrameworkStatus | None) -> FrameworkSpec:
    """Only the controller can tell how many GPUs a claim is for, so the status says."""
    if not (further := status and status.further_gpus):
        return spec
    roles = (_RoleWithDevices(**asdict(role), further_gpus=further.get(role.name, 0)) for role in spec.task_roles)
    return replace(spec, task_roles=tuple(roles))


def asks_for_gpus(spec: FrameworkSpec, accelerators: Collection[str]) -> bool:
    """A role of no tasks counts, since it can be scaled up."""
    return any(resources.may_have_gpus(role.task.pod, accelerators) for role in spec.task_roles)


def has_own_rendezvous(role: TaskRole) -> bool:
    """An elastic role whose torchrun has a range of nodes. It notices by itself when peers come and go."""
    if not role.min_task_number:
        return False
    container = wrappable.main_container(role.task, role.task.pod.get("spec"))
    command, arguments, variables = (
        value if isinstance(value := container.get(key), list) else [] for key in ("command", "args", "env")
    )
    settings = (f"{each.get('name')}={each.get('value')}" for each in variables if isinstance(each, dict))
    return bool(_RANGE_OF_NODES.search(" ".join(map(str, (*command, *arguments, *settings)))))


def _saving_and_holding(spec: FrameworkSpec, recovery: Recovery, limits: Defaults) -> FrameworkSpec:
    if recovery.save_signal:  # it can go on from its checkpoint
        recovery = replace(recovery, save_timeout_sec=min(wrappable.save_sec(spec), limits.most_save_sec))
        spec = replace(spec, retry_policy=_with_free_disruptions(spec.retry_policy))
    if seconds := recovery.hold_on_failure_sec:
        recovery = replace(recovery, in_place=True, hold_on_failure_sec=min(seconds, limits.most_hold_sec))
    return replace(spec, recovery=recovery)


def _with_free_disruptions(policy: RetryPolicy) -> RetryPolicy:
    return replace(policy, retry_disruptions=True) if policy.retry_disruptions is UNSET else policy


def _leaving_bad_nodes(policy: RetryPolicy) -> RetryPolicy:
    is_open = policy.retry_node_faults is UNSET and policy.retry_disruptions is not False
    return replace(policy, retry_node_faults=True) if is_open else policy


def _tolerates_failures(role: TaskRole) -> bool:
    return role.framework_attempt_completion_policy.min_failed_task_count != 1


def _moving(role: TaskRole) -> TaskRole:
    """Its task's end would not make the job run again, so that task is run again alone."""
    return replace(role, task=replace(role.task, retry_policy=_leaving_bad_nodes(role.task.retry_policy)))


def _surviving(role: TaskRole) -> TaskRole:
    return replace(role, task=replace(role.task, retry_policy=_with_free_disruptions(role.task.retry_policy)))


def _deciding(role: TaskRole) -> TaskRole:
    policy = role.framework_attempt_completion_policy
    if policy.can_succeed:
        return role
    return replace(role, framework_attempt_completion_policy=replace(policy, min_succeeded_task_count=role.task_number))
