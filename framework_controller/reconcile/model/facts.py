"""Small things that a stage asks of every task, through `inputs.of_each`. Each is given the name of the task's role."""

from framework_controller.api.addresses import usable_address
from framework_controller.api.core import Pod
from framework_controller.api.status import State, TaskStatus
from framework_controller.reconcile.model.children import Cached
from framework_controller.reconcile.model.inputs import Inputs


def pod_uid(inputs: Inputs, role: str, task: TaskStatus) -> str | None:
    return task.attempt_status.pod_uid


def has_address(inputs: Inputs, role: str, task: TaskStatus) -> bool:
    return usable_address(task) is not None


def is_ready(inputs: Inputs, role: str, task: TaskStatus) -> bool:
    pod = inputs.children.pod_of(task) if task.state is State.RUNNING else None
    return pod is not None and pod.has_condition("Ready")


def cached_pod(inputs: Inputs, role: str, task: TaskStatus) -> Cached[Pod] | None:
    is_over = task.state is State.COMPLETED
    return None if is_over else inputs.children.pods.find(task.attempt_status.pod_name, task.attempt_status.pod_uid)


def gated_pod(inputs: Inputs, role: str, task: TaskStatus) -> Pod | None:
    """Its pod, if that is still wanted and has scheduling gates."""
    pod = None if task.attempt_status.completion_status else inputs.children.pod_of(task)
    return pod if pod and pod.spec.scheduling_gates else None
