"""Which tasks a reconcile can pass over, so that its cost follows what has changed and not the size of the job.

A task is steady if it is completed, or if its pod is pending or running just as the status says and no container has
crashed. No stage has anything to change or ask for such a task while its attempt goes on.

Nobody has to tell this of a change. Tasks and pods are immutable, so it compares what it has seen with what is there
now, mostly by identity. Those comparisons do cover every task, but in loops that run in C.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import chain, compress, count
from operator import attrgetter, is_not, ne, or_
from typing import Any, TypeVar

from framework_controller.api.core import Pod
from framework_controller.api.framework import Framework
from framework_controller.api.nodes import NodeHealth, Nodes, trouble_of
from framework_controller.api.status import CHILDLESS_STATES, FrameworkAttempt, RoleStatus, State, TaskStatus
from framework_controller.reconcile.model.children import Cached, Children, Presence

T = TypeVar("T")

_POD_PHASES = {State.PREPARING: "Pending", State.RUNNING: "Running"}
_NO_POD: Cached[Pod] = Cached("", "", Presence.GONE)
_look_at = attrgetter("latest", "presence", "first_ending", "warning")


class _Role:
    """Its lists go by the tasks' positions."""

    def __init__(self, size: int) -> None:
        self.tasks: list[TaskStatus | None] = [None] * size  # None for one that is not steady
        self.pods = [_NO_POD] * size
        self.looks = [_look_at(_NO_POD)] * size
        self.last_asked: tuple[object, list[int]] = (None, [])  # a role's tasks, and which of them are unsteady
        self.memos: dict[Hashable, tuple[list[Any], set[int]]] = {}  # the values, and which are out of date

    def changes(self, tasks: tuple[TaskStatus, ...]) -> list[int]:
        is_other_task, is_other_pod = map(is_not, tasks, self.tasks), map(ne, map(_look_at, self.pods), self.looks)
        return list(compress(count(), map(or_, is_other_task, is_other_pod)))


class SteadyTasks:
    """Of one Framework. Until `renew` is called none is steady, which gives the same plans more slowly."""

    __slots__ = ("_nodes", "_roles", "_spec_version")

    def __init__(self) -> None:
        self._roles: dict[str, _Role] = {}
        self._nodes: dict[str, NodeHealth | None] = {}  # those of the steady tasks, as they were
        self._spec_version: object = None

    def renew(self, framework: Framework, pods: Children[Pod], nodes: Nodes) -> None:
        """Before each reconcile."""
        status, spec_version = framework.status, (framework.metadata.uid, framework.spec_json)
        if status is None or status.state in CHILDLESS_STATES:
            self._roles, self._nodes, self._spec_version = {}, {}, None
            return
        if spec_version != self._spec_version or any(map(ne, map(nodes.get, self._nodes), self._nodes.values())):
            self._roles, self._nodes, self._spec_version = {}, {}, spec_version
        self._roles = {role.name: self._renewed(role, pods, nodes) for role in status.attempt_status.roles}

    def _renewed(self, role: RoleStatus, pods: Children[Pod], nodes: Nodes) -> _Role:
        tasks, known = role.task_statuses, self._roles.get(role.name)
        if known is None or len(known.tasks) != len(tasks):
            known = _Role(len(tasks))
        changes = known.changes(tasks)
        for position in changes:
            cached = _steady_pod(tasks[position], pods, nodes)
            known.tasks[position] = tasks[position] if cached else None
            known.pods[position], known.looks[position] = cached or _NO_POD, _look_at(cached or _NO_POD)
            if cached and cached.latest:
                self._nodes[cached.latest.spec.node_name] = nodes.get(cached.latest.spec.node_name)
        known.last_asked = tasks, [position for position in changes if known.tasks[position] is None]
        for _, outdated in known.memos.values():
            outdated.update(filter(known.tasks.__getitem__, changes))
        return known

    def unsteady_positions(self, role: RoleStatus) -> Sequence[int]:
        """The role may be a later one than the stored. A task that a stage has changed is no longer steady."""
        tasks, known = role.task_statuses, self._roles.get(role.name)
        if known is None:
            return range(len(tasks))
        if known.last_asked[0] is not tasks:
            positions = compress(count(), map(is_not, tasks, known.tasks))
            known.last_asked = tasks, [*positions, *range(len(known.tasks), len(tasks))]
        return known.last_asked[1]

    def unsteady(self, role: RoleStatus) -> Iterator[TaskStatus]:
        return map(role.task_statuses.__getitem__, self.unsteady_positions(role))

    def all_unsteady(self, attempt: FrameworkAttempt) -> Iterator[TaskStatus]:
        return chain.from_iterable(map(self.unsteady, attempt.roles))

    def of_each(self, role: RoleStatus, purpose: Hashable, work_out: Callable[[TaskStatus], T]) -> list[T]:
        """A value for every task, in order. That of a steady one is remembered under `purpose`.

        So it may depend only on the task, on its role's `task` in the spec and, unless it is completed, on its pod.
        """
        tasks, known = role.task_statuses, self._roles.get(role.name)
        if known is None or len(known.tasks) != len(tasks):
            return list(map(work_out, tasks))
        if purpose not in known.memos:
            known.memos[purpose] = [None] * len(tasks), set(compress(count(), known.tasks))
        remembered, outdated = known.memos[purpose]
        for position in outdated:
            if task := known.tasks[position]:
                remembered[position] = work_out(task)
        outdated.clear()
        values = remembered.copy()
        for position in self.unsteady_positions(role):
            values[position] = work_out(tasks[position])
        return values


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
    is_troubled = own.completion_status or own.node_lost or trouble_of(pod, nodes) or _has_crashed(pod)
    return None if is_troubled else cached


def _has_crashed(pod: Pod) -> bool:
    """An init container ends with 0 as it should. A sidecar must not end at all."""
    return any(
        each.last_state.terminated
        or ((end := each.state.terminated) and (end.exit_code or each.name in pod.native_sidecars))
        for each in pod.containers
    )
