"""Which tasks a reconcile can pass over, so that its cost follows what has changed and not the size of the job.

A task is steady if it is completed, or if its pod is pending or running just as the status says and no container has
crashed. No stage has anything to change or ask for such a task while its attempt goes on.

Nobody has to tell this of a change. Tasks and pods are immutable, so it compares what it has seen with what is there
now, mostly by identity. Those comparisons do cover every task, but in loops that run in C.

This is immutable too. Each reconcile is handed the last one's, and hands back a renewed one in its plan.

A stage changes the other tasks through `with_each_unsteady_task`, and looks at them through `inputs.steady.unsteady`.
For a value of every task, such as its address, it calls `inputs.of_each` with one of `pipeline.FACTS`.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, compress, count
from operator import attrgetter, eq, is_not, ne, or_
from typing import Any, NamedTuple, TypeVar

from framework_controller.api import names
from framework_controller.api.core import Pod
from framework_controller.api.framework import Framework
from framework_controller.api.nodes import NodeHealth, Nodes, alarm_for, trouble_of
from framework_controller.api.status import (
    CHILDLESS_STATES,
    FrameworkAttempt,
    FrameworkStatus,
    RoleStatus,
    State,
    TaskStatus,
)
from framework_controller.reconcile.model.children import Cached, Children, Presence

T = TypeVar("T")

_POD_PHASES = {State.PREPARING: "Pending", State.RUNNING: "Running"}
_NO_POD: Cached[Pod] = Cached("", "", Presence.GONE)
_look_at = attrgetter("latest", "presence", "first_ending", "warning")


# What to remember of each steady task, by some key. Each function is given the name of the task's role.
Facts = Mapping[Hashable, Callable[[str, TaskStatus], Any]]


class _Role(NamedTuple):
    """Its lists go by the tasks' positions. Only `tasks` says anything true of one that is not steady."""

    tasks: list[TaskStatus | None]  # None for one that is not steady
    pods: list[Cached[Pod]]
    looks: list[object]
    facts: dict[Hashable, list[Any]]
    seen: tuple[TaskStatus, ...] = ()  # the role's tasks as they were last seen, and which of those are unsteady
    unsteady: Sequence[int] = ()

    def unsteady_among(self, tasks: tuple[TaskStatus, ...]) -> Sequence[int]:
        if tasks is self.seen:
            return self.unsteady
        return [*compress(count(), map(is_not, tasks, self.tasks)), *range(len(self.tasks), len(tasks))]


@dataclass(frozen=True, slots=True)
class SteadyTasks:
    """Of one Framework. In a new one no task is steady, which gives the same plans more slowly."""

    _roles: Mapping[str, _Role] = field(default_factory=dict)
    _nodes: Mapping[str, NodeHealth | None] = field(default_factory=dict)  # those of the steady tasks, as they were
    _spec_version: object = None

    def renewed(self, framework: Framework, pods: Children[Pod], nodes: Nodes, facts: Facts) -> "SteadyTasks":
        status, spec_version = framework.status, (framework.metadata.uid, framework.spec_json)
        if status is None or status.state in CHILDLESS_STATES:
            return SteadyTasks()
        is_valid = spec_version == self._spec_version and all(
            map(eq, map(nodes.get, self._nodes), self._nodes.values())
        )
        last_roles, last_nodes = (self._roles, self._nodes) if is_valid else ({}, {})
        roles, used = {}, set()
        for role in status.attempt_status.roles:
            roles[role.name], own_nodes = _renewed(last_roles.get(role.name), role, pods, nodes, facts)
            used |= own_nodes
        added = {name: nodes.get(name) for name in used if name not in last_nodes}
        return SteadyTasks(roles, {**last_nodes, **added} if added else last_nodes, spec_version)

    def seeing(self, status: FrameworkStatus) -> "SteadyTasks":
        """The same, but quicker to answer for that status, in which a stage may have changed some tasks."""
        changed = {
            role.name: known._replace(seen=role.task_statuses, unsteady=known.unsteady_among(role.task_statuses))
            for role in status.attempt_status.roles
            if (known := self._roles.get(role.name)) and known.seen is not role.task_statuses
        }
        return SteadyTasks({**self._roles, **changed}, self._nodes, self._spec_version) if changed else self

    def unsteady_positions(self, role: RoleStatus) -> Sequence[int]:
        """The role may be a later one than the stored. A task that a stage has changed is no longer steady."""
        known = self._roles.get(role.name)
        return known.unsteady_among(role.task_statuses) if known else range(len(role.task_statuses))

    def unsteady(self, role: RoleStatus) -> Iterator[TaskStatus]:
        return map(role.task_statuses.__getitem__, self.unsteady_positions(role))

    def all_unsteady(self, attempt: FrameworkAttempt) -> Iterator[TaskStatus]:
        return chain.from_iterable(map(self.unsteady, attempt.roles))

    def of_each(self, role: RoleStatus, key: Hashable, work_out: Callable[[TaskStatus], T]) -> Sequence[T]:
        """A value for every task, in order. Those of the steady ones are the facts that were remembered under `key`."""
        tasks, known = role.task_statuses, self._roles.get(role.name)
        if known is None or len(known.tasks) != len(tasks):
            return list(map(work_out, tasks))
        return _with(known.facts[key], {each: work_out(tasks[each]) for each in known.unsteady_among(tasks)})


def _renewed(
    last: _Role | None, role: RoleStatus, pods: Children[Pod], nodes: Nodes, facts: Facts
) -> tuple[_Role, set[str]]:
    """And the nodes of the tasks that have become steady."""
    tasks, size = role.task_statuses, len(role.task_statuses)
    if last is None or len(last.tasks) != size:
        nothing: list[Any] = [None] * size
        last = _Role(nothing, [_NO_POD] * size, nothing, dict.fromkeys(facts, nothing))
    is_other_task, is_other_pod = map(is_not, tasks, last.tasks), map(ne, map(_look_at, last.pods), last.looks)
    changed = list(compress(count(), map(or_, is_other_task, is_other_pod)))
    steady = {each: cached for each in changed if (cached := _steady_pod(tasks[each], pods, nodes))}
    renewed = last._replace(
        tasks=_with(last.tasks, {each: tasks[each] if each in steady else None for each in changed}),
        seen=tasks,
        unsteady=[each for each in changed if each not in steady],
    )
    if not steady:
        return renewed, set()
    renewed = renewed._replace(
        pods=_with(last.pods, steady),
        looks=_with(last.looks, {each: _look_at(cached) for each, cached in steady.items()}),
        facts={
            key: _with(last.facts[key], {each: work_out(role.name, tasks[each]) for each in steady})
            for key, work_out in facts.items()
        },
    )
    return renewed, {cached.latest.spec.node_name for cached in steady.values() if cached.latest}


def _with(values: list[T], changes: Mapping[int, T]) -> list[T]:
    """It is copied only if it changes, and mostly it does not."""
    changed = values
    for position, value in changes.items():
        if changed[position] is not value:
            changed = values.copy() if changed is values else changed
            changed[position] = value
    return changed


def _steady_pod(task: TaskStatus, pods: Children[Pod], nodes: Nodes) -> Cached[Pod] | None:
    """None unless the task is steady. A completed one has a stand-in."""
    own, phase = task.attempt_status, _POD_PHASES.get(task.state)
    if phase is None or task.deletion_pending:
        return _NO_POD if task.state is State.COMPLETED and not task.deletion_pending else None
    cached = pods.find(own.pod_name, own.pod_uid)
    if not (cached and (pod := cached.latest) and cached.presence is Presence.WATCHED) or cached.first_ending:
        return None
    shown = pod.status.phase, pod.spec.node_name, pod.status.pod_ip, pod.status.host_ip
    if shown != (phase, own.pod_node_name, own.pod_ip, own.pod_host_ip) or (phase == "Running" and not own.run_time):
        return None
    is_marked = own.completion_status or own.node_lost or own.node_signal or own.lease
    may_be_outdated = not own.pod_node_name and names.BARRED_ANNOTATION in pod.metadata.annotations
    is_troubled = trouble_of(pod, nodes) or alarm_for(pod, nodes) or _has_crashed(pod)
    return None if is_marked or may_be_outdated or is_troubled else cached


def _has_crashed(pod: Pod) -> bool:
    """An init container ends with 0 as it should. A sidecar must not end at all."""
    return any(
        each.last_state.terminated
        or ((end := each.state.terminated) and (end.exit_code or each.name in pod.native_sidecars))
        for each in pod.containers
    )
