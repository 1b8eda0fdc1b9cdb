"""What a job's bad nodes mean for the queue: which of its pods want another node, and which nodes it keeps off."""

from collections import Counter
from dataclasses import replace

from msgspec import UNSET

from framework_controller.api import moves
from framework_controller.api.node_status import NodeFaults
from framework_controller.api.spec import FrameworkSpec
from framework_controller.api.status import CHILDLESS_STATES, Assignment, FrameworkStatus
from framework_controller.scheduler import shapes, shortages
from framework_controller.scheduler.capacity import Capacity
from framework_controller.scheduler.gang import Gang, nodes_of


def leaving(spec: FrameworkSpec, status: FrameworkStatus) -> Assignment:
    found = {
        role.name: dict(counts)
        for role in status.attempt_status.roles
        if (
            counts := Counter(
                task.attempt_status.pod_node_name or ""
                for task in role.task_statuses
                if (signal := task.attempt_status.node_signal) and signal.is_due and task.state not in CHILDLESS_STATES
            )
        )
    }
    return {role: counts for role, counts in found.items() if moves.may_move(spec, role)}


def is_on_the_move(spec: FrameworkSpec, status: FrameworkStatus) -> bool:
    """Or about to make pods while it keeps off some node."""
    faults, attempt = status.node_faults or NodeFaults(), status.attempt_status
    if faults.barred and (
        attempt.completion_status or not all(t.attempt_status.pod_node_name for t in attempt.present_tasks)
    ):
        return True
    return any(each.moved_to is UNSET for each in faults.latest) or bool(leaving(spec, status))


def with_bars(gang: Gang, status: FrameworkStatus, capacity: Capacity) -> Gang:
    """It goes back to a node only if it could never run without. An elastic gang would rather shrink."""
    after_faults = status.node_faults.barred if status.node_faults else frozenset()
    if not (after_faults or gang.leaving):
        return gang
    kept_off = _kept_off(gang, after_faults | nodes_of(gang.leaving))
    least = {span.role: span.least for span in gang.spans}
    smallest = tuple(role._replace(pods=min(role.pods, least.get(role.name, role.pods))) for role in kept_off.roles)
    if after_faults and not capacity.can_grow and shortages.misfit(smallest, capacity.index):
        return _kept_off(gang, nodes_of(gang.leaving))
    return replace(kept_off, barred=after_faults)


def _kept_off(gang: Gang, nodes: frozenset[str]) -> Gang:
    return replace(
        gang,
        roles=tuple(each._replace(shape=shapes.barring(each.shape, nodes)) for each in gang.roles),
        spans=tuple(each._replace(shape=shapes.barring(each.shape, nodes)) for each in gang.spans),
        additions=tuple(each._replace(shape=shapes.barring(each.shape, nodes)) for each in gang.additions),
    )
