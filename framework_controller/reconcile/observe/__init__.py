"""Stage 1. Write into the status what the children and the spec show: UIDs, addresses, tasks and their outcomes.

It changes no state, and does not decide what becomes of the attempt.
"""

from dataclasses import dataclass

from framework_controller.api import names
from framework_controller.api.core import ConfigMap
from framework_controller.api.spec import ExecutionType
from framework_controller.api.status import CHILDLESS_STATES, FailedTask, FrameworkStatus, RoleStatus, TaskStatus
from framework_controller.reconcile import admission, bad_nodes, prerequisites
from framework_controller.reconcile.agents import leases
from framework_controller.reconcile.model import evidence, rescale
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.ownership import ConfigMapIs, config_map_is
from framework_controller.reconcile.model.statuses import (
    first_status,
    with_attempt,
    with_each_unsteady_task,
    with_run_time,
)
from framework_controller.reconcile.model.timing import earliest
from framework_controller.reconcile.observe import hardware, logs, tasks
from framework_controller.reconcile.restart import steps as restart


@dataclass(frozen=True)
class Observation:
    status: FrameworkStatus
    inputs: Inputs  # seeing that status
    wake_at: float | None = None


def observe(inputs: Inputs) -> Observation:
    framework = inputs.framework
    status = framework.status or first_status(inputs)
    if status.state in CHILDLESS_STATES:
        return Observation(status, inputs)
    if (counted := hardware.with_further_gpus(inputs, status)) is not status:
        inputs, status = inputs.at(counted), counted
    status = logs.with_errors(inputs, _with_tasks(inputs, _with_config_map(inputs, status)))
    status = leases.observe(inputs.seeing(status), status)
    inputs, attempt = inputs.seeing(status), status.attempt_status
    if attempt.completion_status is None:
        if attempt.run_time is None and any(map(tasks.is_running, attempt.tasks)):
            status = with_run_time(status, inputs.stamp)
        # Before any rule is asked, so that an edit of both a role's size and its policy is judged as one.
        if not framework.spec_problem and framework.spec.execution_type is not ExecutionType.STOP:
            status = rescale.follow_spec(inputs, status)
        status = prerequisites.observe(inputs, status)
        status = restart.observe(inputs, status)
        status = admission.observe(inputs, bad_nodes.observe(inputs.seeing(status), status))
        status = hardware.with_spread(inputs, status)
    else:
        status = bad_nodes.observe(inputs, status)
    inputs = inputs.seeing(status)
    return Observation(status, inputs, earliest(tasks.watch_deadlines(inputs, status)))


def _with_config_map(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    attempt, framework_uid = status.attempt_status, inputs.framework.metadata.uid
    if attempt.config_map_uid is not None:
        return status
    identity = {names.FRAMEWORK_UID: framework_uid, names.FRAMEWORK_ATTEMPT_ID: str(attempt.id)}

    def is_ours(config_map: ConfigMap) -> bool:
        owned = config_map.metadata.controlled_by(framework_uid)
        return owned and config_map.metadata.annotations.get(names.FRAMEWORK_ATTEMPT_ID) == str(attempt.id)

    if cached := inputs.children.config_maps.adoptable(attempt.config_map_name, is_ours):
        uid: str | None = cached.uid
    else:
        # Pods are made before their ConfigMap's UID is stored, so after a restart they may be its only trace.
        notes = (pod.latest.metadata.annotations for pod in inputs.children.pods if pod.latest)
        uid = next((each.get(names.CONFIGMAP_UID) for each in notes if identity.items() <= each.items()), None)
    return with_attempt(status, config_map_uid=uid, instance_uid=names.instance_uid(attempt.id, uid)) if uid else status


def _with_tasks(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    owner = status.attempt_status
    specs = {role.name: role.task for role in inputs.framework.spec.task_roles}
    # A pod that goes because its attempt has ended, or with its ConfigMap, was not deleted in particular.
    all_must_go = owner.completion_status is not None or config_map_is(inputs, status) is ConfigMapIs.DELETED
    failures: list[FailedTask] = []

    def observe_task(role: RoleStatus, task: TaskStatus) -> TaskStatus:
        if task.state in CHILDLESS_STATES:
            return task
        seen = tasks.observe(inputs, owner, task, specs.get(role.name), all_must_go)
        outcome = seen.attempt_status.completion_status
        if outcome and not outcome.succeeded and task.attempt_status.completion_status is None:
            cached = inputs.children.pods.find(seen.attempt_status.pod_name, seen.attempt_status.pod_uid)
            known = cached.ending if cached else None
            failures.append(evidence.of_failure(role.name, seen, outcome, inputs.stamp, known=known))
        return seen

    return evidence.with_failures(with_each_unsteady_task(inputs, status, observe_task), failures)
