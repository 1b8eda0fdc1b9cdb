"""Whether a run may have failed of what an earlier one left in its pods, such as a lock file or a full disk.

A plain retry would have had new pods. So such a run is followed by one in new pods, which costs no retry.
"""

import re
from collections.abc import Sequence

from framework_controller import times
from framework_controller.agent.lastwords import headline
from framework_controller.api import codes
from framework_controller.api.culprit import culprit
from framework_controller.api.status import FailedTask, FrameworkOutcome, FrameworkStatus
from framework_controller.reconcile.agents import watched
from framework_controller.reconcile.model.blocker import last_line
from framework_controller.reconcile.model.inputs import Inputs

_NUMBERS = re.compile(r"\d+")
_NOT_OF_LEFTOVERS = {each.number for each in (codes.CRASH_REPEATS, codes.LOSS_NOT_FINITE)}


def are_suspected(inputs: Inputs, status: FrameworkStatus, outcome: FrameworkOutcome, ends_job: bool) -> bool:
    attempt = status.attempt_status
    runs = [each for each in status.previous_attempts if each.id == attempt.id]
    if codes.is_disruption(outcome) or not (runs and (restarted := runs[-1].completion_time)):
        return False
    if runs[-1].was_held or runs[-1].completion_status.code == codes.RESTART_REQUESTED.number:
        return False  # the new code is the likelier cause
    if outcome.code in _NOT_OF_LEFTOVERS:
        return False
    trigger = outcome.trigger and attempt.task(outcome.trigger.task_role_name, outcome.trigger.task_index)
    if all(task.attempt_status.start_time >= restarted for task in ([trigger] if trigger else attempt.present_tasks)):
        return False  # it failed in a new pod
    failure = likeness(outcome, attempt.failed_tasks)
    if ends_job:  # only the very error that new pods gave too clears the old ones
        blamed = culprit(outcome, attempt.failed_tasks)
        in_new_pods = (each for each in status.previous_attempts if not each.restart_count)
        is_known = failure in (likeness(each.completion_status, each.failed_tasks) for each in in_new_pods)
        return not (blamed and blamed.error and is_known)
    has_stepped = any(each.current and each.current.report.has_stepped for each in watched.everyone(inputs, status))
    is_early = not has_stepped and bool(attempt.hang or inputs.now < attempt.run_start.timestamp() + times.START_UP_SEC)
    return is_early and failure != likeness(runs[-1].completion_status, runs[-1].failed_tasks)


def likeness(outcome: FrameworkOutcome, failed_tasks: Sequence[FailedTask]) -> tuple[int, str]:
    blamed = culprit(outcome, failed_tasks)
    words = "" if not blamed else headline(blamed.error) if blamed.error else last_line(blamed.log_tail)
    return outcome.code, _NUMBERS.sub("", words)
