"""Add the errors in the logs that were read to the evidence."""

from framework_controller.api.status import FrameworkStatus
from framework_controller.reconcile.model import evidence, logs
from framework_controller.reconcile.model.inputs import Inputs


def with_errors(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    attempt = status.attempt_status
    if not logs.blamed(attempt) or attempt.hang:  # after a hang, a log has only the stacks that were asked for
        return status
    read = ((each.uid, each.log_of(attempt.restart_count)) for each in inputs.children.pods if each.log)
    errors = {uid: log.error for uid, log in read if log and log.error}
    for role in attempt.roles if errors else ():
        for task in role.task_statuses:
            if error := errors.get(task.attempt_status.pod_uid or ""):
                status = evidence.with_error(status, role.name, task, error, inputs.stamp)
    return status
