"""Rules by which the user ends an attempt. Their clocks are in the status, so they outlast the controller."""

from framework_controller.api import codes
from framework_controller.api.spec import ExecutionType
from framework_controller.api.status import FrameworkStatus, State, TaskStatus
from framework_controller.reconcile import waiting
from framework_controller.reconcile.blockers import tasks as task_blockers
from framework_controller.reconcile.model.blocker import line, shown
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.timing import Recheck
from framework_controller.reconcile.model.verdict import Answer, ends_with


def stop(inputs: Inputs, status: FrameworkStatus) -> Answer:
    if inputs.framework.spec.execution_type is not ExecutionType.STOP:
        return None
    return ends_with(codes.STOPPED, "The Framework was asked to stop")


def deadline(inputs: Inputs, status: FrameworkStatus) -> Answer:
    limit = inputs.framework.spec.active_deadline_sec
    if limit is None:
        return None
    if (left := limit - (status.active_sec or 0)) > 0:
        if status.active_since is None:
            return None
        if inputs.now < (due := status.active_since.timestamp() + left):
            return Recheck(due)
    return ends_with(codes.DEADLINE_EXCEEDED, f"The Framework was active for longer than activeDeadlineSec, {limit} s")


def suspension(inputs: Inputs, status: FrameworkStatus) -> Answer:
    """An attempt that has no ConfigMap yet is only held back."""
    if inputs.framework.spec.suspend and status.attempt_status.config_map_uid:
        return ends_with(codes.SUSPENDED, "The Framework was suspended")
    return None


def start_timeout(inputs: Inputs, status: FrameworkStatus) -> Answer:
    spec, admitted = inputs.framework.spec, status.attempt_status.admit_time
    if not (spec.start_timeout_sec and admitted):
        return None
    # A task that a later scale-up added must not bring down those that run.
    tasks = status.attempt_status.present_tasks
    late = [task for task in tasks if task.start_time <= admitted and not _has_started(task)]
    if not late:
        return None
    if inputs.now < (due := admitted.timestamp() + spec.start_timeout_sec):
        return Recheck(due)
    blockers = [*task_blockers.of_tasks(inputs, status), *waiting.blockers(inputs, status)]
    why = line(shown(blockers, inputs.now)) or f"{late[0].attempt_status.pod_name} is still starting"
    cause = f"{len(late)} of {spec.task_total} tasks had not started after {spec.start_timeout_sec} s: {why}"
    return ends_with(codes.START_TIMED_OUT, cause)


def _has_started(task: TaskStatus) -> bool:
    outcome = task.attempt_status.completion_status
    ran = task.run_time or task.has_run or (outcome and outcome.pod and outcome.pod.containers)
    return bool(ran) or task.deletion_pending or task.state is State.COMPLETED
