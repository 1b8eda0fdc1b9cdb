"""Each task of the current stage, with its pod and what that pod's agent has said."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from framework_controller import times
from framework_controller.agent.protocol import Phase
from framework_controller.api import names
from framework_controller.api.core import Pod
from framework_controller.api.status import FrameworkStatus, RoleStatus, TaskStatus
from framework_controller.reconcile.model import facts
from framework_controller.reconcile.model.agents import Heard
from framework_controller.reconcile.model.inputs import Inputs


@dataclass(slots=True)
class Watched:
    role: str
    task: TaskStatus
    pod: Pod | None  # as it was last seen, also if it has gone
    heard: Heard | None  # of any run
    current: Heard | None  # of the current run

    @property
    def name(self) -> str:
        return f"{self.role}-{self.task.index}"

    @property
    def is_open(self) -> bool:
        return self.task.attempt_status.completion_status is None

    @property
    def phase(self) -> Phase | None:
        return self.current.report.phase if self.current else None

    @property
    def has_agent(self) -> bool:
        return self.pod is not None and names.AGENT_ANNOTATION in self.pod.metadata.annotations

    def overdue_at(self, inputs: Inputs) -> float | None:
        """From when its agent counts as missing. None while it is connected, or its container has not started."""
        started = self.task.attempt_status.run_time
        since = self.heard.lost_at if self.heard else started.timestamp() if started else None
        return since and max(since, listening_since(inputs)) + times.AGENT_CALL_SEC

    def is_missing(self, inputs: Inputs) -> bool:
        return (due := self.overdue_at(inputs)) is not None and inputs.now >= due


def watch(inputs: Inputs, status: FrameworkStatus, role: RoleStatus, task: TaskStatus) -> Watched:
    cached = inputs.children.pods.find(task.attempt_status.pod_name, task.attempt_status.pod_uid)
    heard = cached.agent if cached else None
    is_current = heard and heard.report.restart_count == status.attempt_status.restart_count
    return Watched(role.name, task, cached.latest if cached else None, heard, heard if is_current else None)


def everyone(inputs: Inputs, status: FrameworkStatus) -> Iterator[Watched]:
    for role in status.attempt_status.present_roles:
        for task in role.task_statuses:
            yield watch(inputs, status, role, task)


def unsteady(inputs: Inputs, status: FrameworkStatus) -> Iterator[Watched]:
    for role in status.attempt_status.present_roles:
        for task in inputs.steady.unsteady(role):
            yield watch(inputs, status, role, task)


def retiring(inputs: Inputs, status: FrameworkStatus) -> Iterator[Watched]:
    """Those that have ended just now, and their role's stage with them."""
    for role in (each for each in status.attempt_status.roles if not each.is_present):
        for task in inputs.steady.unsteady(role):
            if is_news(inputs, role.name, task):
                yield watch(inputs, status, role, task)


def with_failure_reported(inputs: Inputs, status: FrameworkStatus) -> Iterator[Watched]:
    return _whose_agent(inputs, status, lambda heard: heard and heard.report.failure)


def unconnected(inputs: Inputs, status: FrameworkStatus) -> Iterator[Watched]:
    return _whose_agent(inputs, status, lambda heard: not heard or heard.lost_at)


def testifying(inputs: Inputs, status: FrameworkStatus) -> Iterator[Watched]:
    return _whose_agent(inputs, status, lambda heard: heard and heard.report.testimonies)


def with_findings(inputs: Inputs, status: FrameworkStatus) -> Iterator[Watched]:
    return _whose_agent(
        inputs, status, lambda h: h and (h.report.lost_loss or h.report.slowdown or h.report.collectives)
    )


def checked(inputs: Inputs, status: FrameworkStatus) -> Iterator[Watched]:
    return _whose_agent(inputs, status, lambda heard: heard and heard.report.is_checked)


def _whose_agent(inputs: Inputs, status: FrameworkStatus, test: Callable[[Heard | None], object]) -> Iterator[Watched]:
    """Among the tasks that are not completed and have a pod. It is far quicker than sifting `everyone`."""
    for role in status.attempt_status.present_roles:
        pods = inputs.of_each(role, facts.cached_pod)
        for task, cached in zip(role.task_statuses, pods, strict=True):
            if cached and test(cached.agent):
                yield watch(inputs, status, role, task)


def listening_since(inputs: Inputs) -> float:
    return inputs.endpoint.since if inputs.endpoint else 0


def first_calls_due_at(inputs: Inputs) -> float:
    """By then the agents that called the last leader have called this one."""
    return listening_since(inputs) + times.AGENT_CALL_SEC


def awaited_until(inputs: Inputs, status: FrameworkStatus) -> float:
    """Until when a new leader may lack the word of agents that called the last one. 0 once it has all of them."""
    if inputs.now >= (due := first_calls_due_at(inputs)):
        return 0
    unheard = (each for each in unconnected(inputs, status) if each.has_agent and each.is_open and not each.heard)
    starts = (each.task.attempt_status.run_time for each in unheard)
    return due if any(start and start.timestamp() < listening_since(inputs) for start in starts) else 0


def is_news(inputs: Inputs, role: str, task: TaskStatus) -> bool:
    """Whether the task's outcome is not stored yet."""
    stored = inputs.framework.status
    before = stored and stored.attempt_status.task(role, task.index)
    return task.attempt_status.completion_status is not None and not (
        before and before.attempt_status.completion_status
    )
