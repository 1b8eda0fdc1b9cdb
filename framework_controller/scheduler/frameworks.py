"""From a Framework to the Gang that `decide` sees."""

import dataclasses
import math
from datetime import datetime

from msgspec.structs import replace

from framework_controller import times
from framework_controller.api import admitted, backoff, codes, growth, network, wrappable
from framework_controller.api import spec as api
from framework_controller.api.capacity import PriorityClass
from framework_controller.api.conflicts import Repulsion
from framework_controller.api.culprit import failed_nodes
from framework_controller.api.framework import Framework
from framework_controller.api.grant import wants_turn
from framework_controller.api.status import FrameworkStatus, GangPhase, GangStatus, RolePhase, RoleStatus, State
from framework_controller.scheduler import moving, shapes, shortages, spares, templates, turns
from framework_controller.scheduler.capacity import Capacity, owner
from framework_controller.scheduler.gang import Addition, Gang, GangState, Overdraft, Refusal, Role, Span
from framework_controller.scheduler.shapes import Shape, Surroundings
from framework_controller.scheduler.templates import Template

_ABOVE_ALL_CLASSES = 2**31
_LONGEST_GRACE_SEC = 2**31  # so that the estimates of other gangs are still dates
_MOST_REFUSALS = 3  # after these, a gang is not worth an eviction anywhere
_PATIENT_SHARE = 0.1  # of its time limit, is the most that a gang waits for closer nodes
_NODES_FAULT = (codes.YIELDED.number, codes.POD_REJECTED.number)  # packing would choose that node again and again


def gang_of(
    framework: Framework, status: FrameworkStatus | None, capacity: Capacity, offered: frozenset[str]
) -> Gang | None:
    """None if it neither wants room from the queue nor has any. `offered` is the resources that some node has."""
    spec, created = framework.spec, framework.metadata.creation_timestamp
    if not created or framework.status_problem:
        return None
    if spec.gang and spec.has_builtin_gang:
        # It has its place before it has a status, or a younger gang whose first write was quicker would pass it.
        stored = (status and status.gang) or GangStatus(phase=GangPhase.WAITING, since=created)
        gang = _as_stored(framework, status, spec.gang, stored, capacity, offered)
    else:
        gang = _as_guest(framework, status, capacity, offered) if status else None
    if gang and status:
        gang = moving.with_bars(gang, status, capacity)
    return _with_spare(gang, spec.gang, capacity) if gang and spec.gang else gang


def _as_guest(
    framework: Framework, status: FrameworkStatus, capacity: Capacity, offered: frozenset[str]
) -> Gang | None:
    """A job outside the queue is counted while it leaves a node, so that no two jobs move for the same free room."""
    if (
        (status.gang and status.gang.phase is not GangPhase.ADMITTED)
        or framework.is_completed
        or framework.spec.is_held
    ):
        return None
    if not moving.is_on_the_move(framework.spec, status):
        return None
    stored = GangStatus(phase=GangPhase.ADMITTED, since=status.start_time, nodes={"": {}})
    gang = _as_stored(framework, status, api.Gang(), stored, capacity, offered)
    return gang and dataclasses.replace(gang, is_guest=True, victim_class=_ABOVE_ALL_CLASSES, spans=(), queue="")


def _with_spare(gang: Gang, spec: api.Gang, capacity: Capacity) -> Gang:
    """A gang that could never fit together with its spare starts without."""
    if not (spec.spare_nodes and gang.roles) or gang.is_preemptible or gang.is_guest:
        return gang
    if not (spare := spares.wanted(gang.roles, spec.spare_nodes, capacity.index)):
        return gang
    is_awaited = gang.state is GangState.WAITING and not shortages.misfit((*gang.roles, spare), capacity.index)
    return dataclasses.replace(gang, spare=spare, roles=(*gang.roles, spare) if is_awaited else gang.roles)


def _as_stored(
    framework: Framework,
    status: FrameworkStatus | None,
    terms: api.Gang,
    stored: GangStatus,
    capacity: Capacity,
    offered: frozenset[str],
) -> Gang | None:
    spec, metadata = framework.spec, framework.metadata
    assert metadata.creation_timestamp
    if (state := _state(framework, status, stored)) is None:
        return None
    roles, spans, additions, labels, repulsions, grace = [], [], [], {}, list[Repulsion](), 0
    classes: list[tuple[bool, int, str]] = []  # of each role that has tasks: whether it lacks GPUs, and its class
    written = {role.name: role for role in framework.whole_spec.task_roles}
    statuses = {role.name: role for role in status.attempt_status.roles} if status else {}
    has_ended = bool(status and status.attempt_status.completion_status)
    carried = {name for name, role in statuses.items() if role.phase is RolePhase.RUNS_ON}
    confined = network.confined_roles(spec, status)
    level = spec.gang.topology.required if spec.gang and spec.gang.topology else ""
    for role in (each for each in spec.task_roles if each.task_number):
        template, shape, priority = _pod_of(framework, terms, role, capacity, offered, level * (role.name in confined))
        labels[role.name] = template.labels
        repulsions += template.repulsions
        needs_room = state is GangState.RUNNING or (state is not GangState.LEAVING and role.name not in carried)
        added = admitted.waiting_indexes(status, role) if state is GangState.RUNNING and not has_ended else []
        additions += [Addition(role.name, shape, tuple(added))] if added else []
        pods = admitted.size(stored, role) if has_ended else _pods_with_need(role, status) - len(added)
        if needs_room and pods > 0:
            if (least := role.min_task_number) and not has_ended:
                most = written[role.name].task_number
                if state in (GangState.WAITING, GangState.RETURNING):
                    spans.append(Span(role.name, shape, least, most, pods := least))
                else:
                    seats = _seats(statuses.get(role.name))
                    spans.append(Span(role.name, shape, least, most, role.task_number, seats))
            roles.append(Role(role.name, shape, pods))
            if state is GangState.RETURNING and pods > admitted.size(stored, role):
                state = GangState.WAITING  # it has been edited to need more than it had
        classes.append((not shape.gpus, *((priority.value, priority.preemption_policy) if priority else (0, ""))))
        grace = max(grace, min(template.spec.termination_grace_period_seconds, _LONGEST_GRACE_SEC))
    grace += wrappable.save_sec(spec)
    limit = math.inf if spec.active_deadline_sec is None else spec.active_deadline_sec
    spent = (status and status.active_sec) or 0
    left, overdraft = max(limit - spent, 0) + grace, None
    if status and stored.backfill and limit > stored.backfill.deadline_sec:
        promised = _end(state, status, stored, max(stored.backfill.deadline_sec - spent, 0) + grace, grace)
        overdraft = Overdraft(stored.backfill.time.timestamp(), promised - grace, promised)
    patience = min(capacity.topology_patience_sec, limit * _PATIENT_SHARE)
    slice_ends_at = turns.slice_end(terms, stored)
    vain_starts = turns.starts_in_vain(status) if status else 0
    protection_sec = turns.protection_sec(vain_starts, capacity.min_run_sec)
    ends_at = _end(state, status, stored, left, grace) if status else math.inf
    return Gang(
        id=owner(metadata.namespace, metadata.uid),
        roles=tuple(roles),
        state=state,
        namespace=metadata.namespace,
        queue=capacity.sharing.queue_of(terms.queue, metadata.namespace),
        team=capacity.sharing.team_of(metadata.namespace),
        priority=terms.priority,
        created=(_seconds(stored.requeue_time or metadata.creation_timestamp), f"{metadata.namespace}/{metadata.name}"),
        lowest_class=min((value for _, value, _ in classes), default=0),
        victim_class=min(classes)[1] if classes else _ABOVE_ALL_CLASSES,  # its pods are going anyway
        may_preempt=all(policy != "Never" for *_, policy in classes),
        is_preemptible=bool(terms.preemptible),
        run_sec=min(left, (terms.requeue_after_sec or math.inf) + grace) + times.PLACING_SEC,
        ends_at=ends_at if state is GangState.LEAVING else min(ends_at, slice_ends_at + grace),
        slice_ends_at=slice_ends_at,
        protection_sec=protection_sec,
        protected_until=turns.protected_until(stored, protection_sec),
        was_cut_short=vain_starts > 0,
        patient_until=_seconds(stored.loose_since) + patience if stored.loose_since else math.inf,
        unsaved_since=turns.unsaved_since(spec, status) if status else math.inf,
        nodes=stored.nodes or {},
        reserved=stored.reserved_nodes or {},
        nominated=stored.nominated_nodes or {},
        refusal=_refusal(stored),
        labels=labels,
        repulsions=tuple(repulsions),
        grace_sec=grace,
        avoided=_avoided(spec, status) if status else frozenset(),
        counts_until=_patience(status, terms, grace),
        backoff_until=_seconds(stored.rest_until),
        asks_for_nodes_from=_seconds(stored.stalled_until),
        keeps_pods=bool(carried),
        spans=tuple(spans),
        may_resize=bool(spans and status and growth.may_resize(status)),
        grows_from=_growth_time(state, status, stored) if spans else 0,
        additions=tuple(additions),
        deadline_sec=spec.active_deadline_sec,
        overdraft=overdraft,
        leaving=moving.leaving(spec, status) if status and state is GangState.RUNNING else {},
    )


def departed(gang: Gang, now: float) -> Gang:
    """Its Framework has gone, and its pods are going."""
    until = min(gang.counts_until, now + times.SETTLED_POD_SEC)
    return dataclasses.replace(
        gang, state=GangState.LEAVING, roles=(), spans=(), additions=(), spare=None, ends_at=now, counts_until=until
    )


def _pod_of(
    framework: Framework, gang: api.Gang, role: api.TaskRole, capacity: Capacity, offered: frozenset[str], within: str
) -> tuple[Template, Shape, PriorityClass | None]:
    """A pod of the role, as it will be once the API server has admitted it."""
    namespace = framework.metadata.namespace
    template = templates.read(namespace, framework.metadata.name, role.name, role.task.pod)
    pod = template.spec
    priority = capacity.classes.priority_of(pod.priority_class_name or gang.priority_class_name)
    template = template._replace(spec=replace(pod, priority_class_name=priority.metadata.name if priority else ""))
    is_stock = (gang.scheduler_name or pod.scheduler_name) in ("", "default-scheduler")
    surroundings = Surroundings(
        runtime=capacity.classes.runtime.get(pod.runtime_class_name),
        limit_ranges=capacity.limit_ranges.get(namespace, {}).values(),
        volumes=capacity.volumes,
        offered=None if is_stock else offered,
        inventory=capacity.inventory,
    )
    return template, shapes.shape_of(template, surroundings, within), priority


def _refusal(stored: GangStatus) -> Refusal | None:
    if not (refusal := stored.refusal):
        return None
    return Refusal(
        frozenset(refusal.nodes), refusal.count >= _MOST_REFUSALS, _seconds(refusal.time) + times.REFUSAL_SEC
    )


def _seats(role: RoleStatus | None) -> tuple[str, ...]:
    tasks = role.task_statuses if role else ()
    return tuple(task.attempt_status.pod_node_name or "" for task in tasks if not task.deletion_pending)


def _growth_time(state: GangState, status: FrameworkStatus | None, stored: GangStatus) -> float:
    if state is GangState.RUNNING and status:
        return growth.allowed_from(status)
    # After two tries that failed, the room that the queue sees is not to be trusted.
    return 0 if state is not GangState.PLACING and stored.rounds_lost < 2 else math.inf


def _state(framework: Framework, status: FrameworkStatus | None, stored: GangStatus) -> GangState | None:
    if status and status.state is State.COMPLETED:
        return None
    is_going = framework.metadata.deleting
    if status and status.attempt_status.completion_status:
        keeps_room = stored.nodes and not (framework.spec.is_held or is_going)
        return (
            GangState.RUNNING if keeps_room else None if status.state is State.ATTEMPT_COMPLETED else GangState.LEAVING
        )
    if stored.phase is GangPhase.WAITING:
        return None if not wants_turn(framework, status) else GangState.RETURNING if stored.nodes else GangState.WAITING
    save = status and status.attempt_status.save
    if is_going or stored.blocked_by or (save and save.completion_status.code in codes.GIVE_UP_ROOM):
        return GangState.LEAVING
    return GangState.PLACING if stored.phase is GangPhase.PLACING else GangState.RUNNING


def _pods_with_need(role: api.TaskRole, status: FrameworkStatus | None) -> int:
    """A task that is over needs no room, unless the whole job is about to run again."""
    if status is None or status.state is State.CREATION_PENDING:
        return role.task_number
    if status.attempt_status.restart:
        return role.task_number
    tasks = next((each.task_statuses for each in status.attempt_status.roles if each.name == role.name), ())
    return role.task_number - sum(t.state is State.COMPLETED or backoff.is_long(t) for t in tasks[: role.task_number])


def _end(state: GangState, status: FrameworkStatus, stored: GangStatus, left: float, grace: int) -> float:
    if state is GangState.LEAVING:
        save = status.attempt_status.save
        return (save.since.timestamp() if save else _finish(status)) + grace
    if status.active_since:
        return status.active_since.timestamp() + left
    return stored.since.timestamp() + left + times.PLACING_SEC


def _patience(status: FrameworkStatus | None, gang: api.Gang, grace: int) -> float:
    if not (status and status.attempt_status.completion_status):
        return math.inf
    return _finish(status) + grace + max(gang.placement_timeout_sec, times.STUCK_POD_SEC)


def _finish(status: FrameworkStatus) -> float:
    return (status.attempt_status.finish_time or status.transition_time).timestamp()


def _avoided(spec: api.FrameworkSpec, status: FrameworkStatus) -> frozenset[str]:
    of_tasks = (node for task in status.attempt_status.tasks for node in task.failed_nodes or ())
    at_fault = (each.node_name for each in status.previous_attempts if each.completion_status.code in _NODES_FAULT)
    bad = (each.node_name for each in status.latest_faults)
    return frozenset(
        (*of_tasks, *at_fault, *bad, *(failed_nodes(status) if spec.retry_policy.avoid_failed_nodes else ()))
    )


def _seconds(moment: datetime | None) -> float:
    return moment.timestamp() if moment else 0
