"""Why barriers hold their pods: a peer has no address, or a hand-written barrier may not read its Framework."""

from collections.abc import Iterator
from typing import NamedTuple

from framework_controller import times
from framework_controller.api import barrier
from framework_controller.api.addresses import tasks_in_spec, usable_address
from framework_controller.api.names import some
from framework_controller.api.status import FrameworkStatus, State
from framework_controller.reconcile.model.actions import ReviewAccess
from framework_controller.reconcile.model.blocker import Blocker
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.timing import Recheck


class _Held(NamedTuple):
    task: str
    overdue_at: float
    account: str | None  # of a hand-written barrier; an added one needs no permission


def reviews(inputs: Inputs, status: FrameworkStatus) -> Iterator[ReviewAccess | Recheck]:
    overdue: dict[str, float] = {}
    for held in _held_tasks(inputs, status):
        if held.account:
            overdue[held.account] = min(held.overdue_at, overdue.get(held.account, held.overdue_at))
    for account, due in overdue.items():
        if last := inputs.expectations.reviews.get(account):
            if last.allowed:
                continue
            due = max(due, last.at + times.BARRIER_REVIEW_SEC)
        yield Recheck(due) if inputs.now < due else ReviewAccess(account)


def blockers(inputs: Inputs, status: FrameworkStatus) -> Iterator[Blocker]:
    namespace, for_peers = inputs.framework.metadata.namespace, []
    for held in _held_tasks(inputs, status):
        review = inputs.expectations.reviews.get(held.account or "")
        if review and review.allowed is False:
            remedy = barrier.missing_permission(f"{barrier.ACCOUNT_PREFIX}{namespace}:{held.account}", "get", namespace)
            text = f"the barrier's account {remedy}"
            yield Blocker("BarrierForbidden", text, subject=held.task, shown_from=held.overdue_at)
        else:
            for_peers.append(held.overdue_at)
    if not for_peers:
        return
    tasks = tasks_in_spec(inputs.framework.spec, status)
    if missing := [f"{role}-{index}" for role, index, task in tasks if not usable_address(task)]:
        text = f"the barrier waits for {some(missing, 5)}"
        yield Blocker("WaitingForPeers", text, stalls=False, shown_from=min(for_peers))


def _held_tasks(inputs: Inputs, status: FrameworkStatus) -> Iterator[_Held]:
    hand_written = {role.name: barrier.hand_written(role.task.pod) for role in inputs.framework.spec.task_roles}
    for role in status.attempt_status.roles:
        for task in role.task_statuses:
            if task.state is not State.PREPARING or not (pod := inputs.children.pod_of(task)):
                continue
            for container in pod.status.init_container_statuses:
                started = container.state.running and container.state.running.started_at
                is_hand_written = container.name in hand_written.get(role.name, ())
                if started and (is_hand_written or container.name == barrier.ADDED_CONTAINER):
                    account = (pod.spec.service_account_name or "default") if is_hand_written else None
                    yield _Held(f"{role.name}-{task.index}", started.timestamp() + times.SLOW_BARRIER_SEC, account)
