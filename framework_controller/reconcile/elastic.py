"""`minTaskNumber`: a role's size follows what the queue can give it.

The size is stored in the role's status, and the rest of reconcile sees it as the role's taskNumber. A change costs no
retry, and mostly comes with a restart in place.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from framework_controller import times
from framework_controller.api import codes, effective, growth
from framework_controller.api.spec import Gang, TaskRole
from framework_controller.api.status import FrameworkOutcome, FrameworkStatus, GangPhase, RoleStatus
from framework_controller.reconcile.model import rescale
from framework_controller.reconcile.model.blocker import Blocker
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.statuses import with_each_role
from framework_controller.reconcile.model.timing import Recheck
from framework_controller.reconcile.model.verdict import Answer, Resize, ends_with
from framework_controller.reconcile.restart.rules import restart_or_end


@dataclass(frozen=True)
class Change:
    sizes: dict[str, int]
    text: str
    needs_restart: bool
    has_shrunk: bool


def elastic_roles(inputs: Inputs, status: FrameworkStatus) -> Iterator[tuple[TaskRole, RoleStatus]]:
    """Each with its spec as it was written."""
    specs = {role.name: role for role in inputs.framework.whole_spec.task_roles if role.min_task_number}
    return ((specs[role.name], role) for role in status.attempt_status.present_roles if role.name in specs)


def resize_with_restart(inputs: Inputs, status: FrameworkStatus) -> Answer:
    gang, roles = status.gang, list(elastic_roles(inputs, status))
    if not (gang and roles):
        return None
    if gang.phase is GangPhase.PLACING and any(_is_out_of_bounds(*each) for each in roles):
        return ends_with(codes.YIELDED, "An elastic role's bounds were edited during placement")
    if (change := due_change(inputs, status)) and change.needs_restart:
        outcome = codes.RESIZED.outcome(FrameworkOutcome, change.text)
        return Resize(change.sizes, change.has_shrunk, then=restart_or_end(inputs, status, outcome))
    if not change and _cannot_give_way(inputs, roles):
        return ends_with(codes.PREEMPTED, "It gave way to another gang, whole, since it could no longer shrink")
    later = [moment for _, role in roles for moment in _giving_up_times(inputs, role) if moment > inputs.now]
    return Recheck(min(later)) if later and gang.phase is GangPhase.ADMITTED else None


def resize_without_restart(inputs: Inputs, status: FrameworkStatus) -> Answer:
    """Any change that is left: the role has a rendezvous of its own, or the job is stopping for a restart anyway."""
    change = due_change(inputs, status)
    return Resize(change.sizes, change.has_shrunk) if change else None


def blockers(inputs: Inputs, status: FrameworkStatus) -> Iterator[Blocker]:
    if not (status.gang and status.gang.phase is GangPhase.ADMITTED):
        return
    for spec, role in elastic_roles(inputs, status):
        if role.task_number and role.task_number < spec.task_number:
            text = f"runs with {role.task_number} of {spec.task_number} tasks, and grows when there is room"
            yield Blocker("BelowFullSize", text, stalls=False, subject=role.name)


def with_first_sizes(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    """They come with the token. A queue that cannot see the nodes gives none, and the role then has its taskNumber."""
    if not status.gang:
        return status
    grant, sizes = inputs.grant, dict[str, int | UnsetType]()
    offered = (grant.allocation.sizes if grant.has_token and grant.allocation else None) or {}
    for spec, role in elastic_roles(inputs, status):
        if status.gang.phase is GangPhase.WAITING and role.is_member:
            size: int | UnsetType = _within(spec, offered[role.name]) if role.name in offered else UNSET
        else:
            size = role.task_number or spec.task_number
        sizes |= {role.name: size} if size != role.task_number else {}
    return _with_sizes(inputs, status, sizes) if sizes else status


def due_change(inputs: Inputs, status: FrameworkStatus) -> Change | None:
    if not (status.gang and status.gang.phase is GangPhase.ADMITTED):
        return None
    found = [
        (spec, role.task_number, *wish)
        for spec, role in elastic_roles(inputs, status)
        if role.task_number and (wish := _wish(inputs, status, spec, role, role.task_number))
    ]
    if not found:
        return None
    texts = (
        f"{spec.name} {'grows' if new > old else 'shrinks'} from {old} to {new} tasks, since {why}"
        for spec, old, new, why in found[:3]
    )
    return Change(
        sizes={spec.name: new for spec, _, new, _ in found},
        text="; ".join(texts),
        needs_restart=not all(effective.has_own_rendezvous(spec) for spec, *_ in found),
        has_shrunk=any(new < min(old, spec.task_number) for spec, old, new, _ in found),
    )


def carry_out(inputs: Inputs, status: FrameworkStatus, change: Resize) -> FrameworkStatus:
    status = replace(status, resizing=growth.after_change(status, change.has_shrunk, inputs.stamp))
    allocation = inputs.grant.allocation
    if status.gang and allocation and allocation.sizes and allocation.nodes:
        status = replace(status, gang=replace(status.gang, nodes=allocation.nodes))
    return _with_sizes(inputs, status, dict(change.sizes))


def _wish(
    inputs: Inputs, status: FrameworkStatus, spec: TaskRole, role: RoleStatus, size: int
) -> tuple[int, str] | None:
    if _is_out_of_bounds(spec, role):
        return _within(spec, size), "its bounds were edited"
    if not growth.may_resize(status):
        return None
    allocation = inputs.grant.allocation
    if allocation and (offered := _within(spec, (allocation.sizes or {}).get(role.name, size))) < size:
        return offered, "it gives way to another gang" if allocation.gives_way else "it has lost its room"
    unplaced = sum(moment <= inputs.now for moment in _giving_up_times(inputs, role))
    if unplaced and size - unplaced >= (spec.min_task_number or 1) and not status.attempt_status.run_outcome:
        return size - unplaced, "a new pod found no node"
    if allocation and offered > size and inputs.now >= growth.allowed_from(status):
        return offered, "there is room"
    return None


def _cannot_give_way(inputs: Inputs, roles: list[tuple[TaskRole, RoleStatus]]) -> bool:
    """For a gang with no change due. What holds it back must be stored, so that the queue could have seen it."""
    allocation, stored = inputs.grant.allocation, inputs.framework.status
    if not (allocation and allocation.gives_way and allocation.sizes and stored):
        return False
    asked = [(spec, role, size) for spec, role in roles if (size := allocation.sizes.get(role.name)) is not None]
    shrinking = [(spec, size) for spec, role, size in asked if size < (role.task_number or 0)]
    return any(not growth.may_resize(stored) or size != _within(spec, size) for spec, size in shrinking)


def _giving_up_times(inputs: Inputs, role: RoleStatus) -> list[float]:
    """For each task without a node. Its pod may be unschedulable, though the queue saw a node for it."""
    patience = min(times.NO_NODE_BEFORE_SHRINK_SEC, (inputs.framework.spec.gang or Gang()).placement_timeout_sec / 2)
    attempts = (task.attempt_status for task in role.task_statuses)
    return [each.start_time.timestamp() + patience for each in attempts if not (each.pod_node_name or each.finish_time)]


def _is_out_of_bounds(spec: TaskRole, role: RoleStatus) -> bool:
    return bool(role.task_number and role.task_number != _within(spec, role.task_number))


def _within(spec: TaskRole, size: int) -> int:
    return min(max(size, spec.min_task_number or 1), spec.task_number)


def _with_sizes(inputs: Inputs, status: FrameworkStatus, sizes: dict[str, int | UnsetType]) -> FrameworkStatus:
    def resized(role: RoleStatus) -> RoleStatus:
        size, tasks = sizes[role.name], role.task_statuses
        has_no_pods = status.gang and status.gang.phase is GangPhase.WAITING and role.is_member
        return replace(role, task_number=size, task_statuses=tasks[:size] if size and has_no_pods else tasks)

    status = with_each_role(status, lambda role: resized(role) if role.name in sizes else role)
    return rescale.follow_spec(inputs.at(status), status, purpose=f"a size of {sizes}")
