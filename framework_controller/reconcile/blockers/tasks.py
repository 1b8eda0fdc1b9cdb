"""Why an attempt's tasks wait."""

from collections.abc import Iterator

from msgspec.structs import replace

from framework_controller.api import nodes
from framework_controller.api.status import FrameworkStatus, State, TaskStatus
from framework_controller.reconcile.blockers import pods, requests
from framework_controller.reconcile.model import retry
from framework_controller.reconcile.model.actions import creation_key, role_key
from framework_controller.reconcile.model.blocker import Blocker, clock_time, last_line
from framework_controller.reconcile.model.children import Kind
from framework_controller.reconcile.model.inputs import Inputs


def of_tasks(inputs: Inputs, status: FrameworkStatus) -> Iterator[Blocker]:
    for role in status.attempt_status.roles:
        yield from filter(None, inputs.of_each(role, of_task))


def not_created(inputs: Inputs, role: str, task: TaskStatus) -> Blocker | None:
    name, backoffs = task.attempt_status.pod_name, inputs.expectations.backoffs
    for cached in inputs.children.pods.named(name):
        if (pod := cached.existing) and pod.metadata.deleting:
            return pods.of_pod(pod, "", inputs.now)
    if inputs.children.pods.is_taken(name) or (backoffs and creation_key(name) in backoffs):
        return requests.name_taken(Kind.POD, name)
    if backoffs and (backoff := backoffs.get(role_key(role))) and backoff.is_lasting:
        return Blocker("QuotaExceeded" if backoff.error.is_over_quota else "PodCreationFailed", backoff.error.message)
    return None


def of_task(inputs: Inputs, role: str, task: TaskStatus) -> Blocker | None:
    blocker = None if task.state is State.COMPLETED else _of_task(inputs, role, task)
    return blocker and replace(blocker, subject=f"{role}-{task.index}")


def _of_task(inputs: Inputs, role: str, task: TaskStatus) -> Blocker | None:
    attempt = task.attempt_status
    if task.state is State.CREATION_PENDING:
        return not_created(inputs, role, task)
    if task.state is State.ATTEMPT_COMPLETED and (outcome := attempt.completion_status):
        after = f"{outcome.phrase} ({outcome.code}): {last_line(outcome.log_tail)}".removesuffix(": ")
        return Blocker("TaskRetryDelay", f"retry at {clock_time(retry.due_at(task))} after {after}", stalls=False)
    cached = inputs.children.pods.find(attempt.pod_name, attempt.pod_uid)
    if not (cached and (pod := cached.existing)) or (attempt.completion_status and not pod.metadata.deleting):
        return None
    if attempt.node_lost:
        return pods.on_lost_node(pod, nodes.trouble_of(pod, inputs.nodes))
    return pods.of_pod(pod, cached.warning, inputs.now)
