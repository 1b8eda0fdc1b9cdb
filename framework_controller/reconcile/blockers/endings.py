"""How a run ended, in one line."""

from framework_controller.agent.lastwords import headline
from framework_controller.api import codes
from framework_controller.api.culprit import culprit, failed_for_good
from framework_controller.api.names import some
from framework_controller.api.status import FrameworkAttempt
from framework_controller.reconcile.model.blocker import last_line, one_line


def ending(attempt: FrameworkAttempt) -> str:
    outcome = attempt.run_outcome
    if outcome is None or outcome.succeeded:
        failed = failed_for_good(attempt)
        count = f"{len(failed)} of {sum(1 for _ in attempt.tasks)} tasks"
        return f"Succeeded, although {count} failed: {some(failed, 3)}" if failed else "Succeeded"
    task, blamed = attempt.triggering_task, culprit(outcome, attempt.failed_tasks)
    if outcome.code == codes.CRASH_REPEATS.number and blamed:
        return one_line(f"{outcome.summary}: {outcome.diagnostics}: {headline(blamed.error or '')}")
    own = task and task.attempt_status.completion_status
    if not task or attempt.hang or outcome.code == codes.DEPENDENCY_FAILED.number or not (own.pod if own else blamed):
        return f"{outcome.summary}: {one_line(outcome.diagnostics)}"
    where = outcome.summary + _on(task.attempt_status.pod_node_name)
    if not blamed:
        return f"{where}: {last_line(own.log_tail if own else '')}".removesuffix(": ")
    if attempt.task(blamed.task_role_name, blamed.task_index) is not task:
        where += f", which had lost a peer; the cause is in {blamed.name}{_on(blamed.node_name)}"
    words = one_line(headline(blamed.error)) if blamed.error else last_line(blamed.log_tail)
    return f"{where}: {words}".removesuffix(": ")


def _on(node: str | None) -> str:
    return f" on {node}" if node else ""
