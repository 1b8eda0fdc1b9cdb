"""What a Framework says while it recovers, and why it could not."""

from collections.abc import Iterator

from framework_controller.agent.protocol import Phase
from framework_controller.api import patterns, wrappable
from framework_controller.api.names import some
from framework_controller.api.spec import Recovery
from framework_controller.api.status import FrameworkStatus, Restart
from framework_controller.reconcile.blockers.endings import ending
from framework_controller.reconcile.features.recovery import restarts, watched, wrapping
from framework_controller.reconcile.model.blocker import Blocker, clock_time, one_line
from framework_controller.reconcile.model.inputs import Inputs

_SLOW_SEC = 3  # most restarts are over sooner, and a change of words costs a write


def blockers(inputs: Inputs, status: FrameworkStatus) -> Iterator[Blocker]:
    attempt = status.attempt_status
    if attempt.restart:
        yield from _of_restart(inputs, status, attempt.restart)
    elif attempt.hang:
        text = f"no task has shown progress since {clock_time(attempt.hang.since.timestamp())}; collecting stacks"
        yield Blocker("HangDetected", text, stalls=False, warns=True)
    for text in _limits(inputs, status):
        yield Blocker("RecoveryLimited", one_line(text), stalls=False, warns=True)
    for each in watched.unconnected(inputs, status):
        if each.is_open and each.has_agent and each.phase is not Phase.ENDING and (due := each.overdue_at(inputs)):
            cause = (
                "its connection is lost"
                if each.heard
                else "the image may lack Python 3.8, or the pod may not reach the controller; see the pod's log"
            )
            text = f"no word from its agent, so hangs go unnoticed and a retry replaces the pod: {cause}"
            yield Blocker("AgentMissing", text, stalls=False, warns=True, subject=each.name, shown_from=due)


def _of_restart(inputs: Inputs, status: FrameworkStatus, restart: Restart) -> Iterator[Blocker]:
    attempt, since = status.attempt_status, restart.since.timestamp()
    if attempt.is_stopping:
        delay = f" at {clock_time(since + restart.delay_sec)}" if restart.delay_sec else ""
        yield Blocker("Restarting", f"restarting in place{delay} after {ending(attempt)}", stalls=False)
        awaited, what = restarts.not_stopped(inputs, status), "to stop"
    else:
        yield Blocker("Restarting", f"restarting in place after {restart.completion_status.summary}", stalls=False)
        awaited, what = restarts.not_started(inputs, status), "to get an address"
    if awaited:
        text = f"waiting for {some((each.name for each in awaited), 3)} {what}"
        yield Blocker("RestartWaiting", text, stalls=False, shown_from=since + _SLOW_SEC)


def _limits(inputs: Inputs, status: FrameworkStatus) -> Iterator[str]:
    spec = inputs.framework.spec
    recovery = spec.recovery or Recovery()
    if not inputs.endpoint:
        yield "spec.recovery has no effect: the controller serves no agents; see its flag --agent-address"
        return
    if recovery.progress_pattern and (problem := patterns.problem(recovery.progress_pattern)):
        yield f"any output counts as progress, since progressPattern {problem}"
    for role in spec.task_roles:
        if role.name in (status.roles_without_agent or ()):
            yield f"role {role.name} {wrappable.WITHOUT_AGENT}: its image has no {wrapping.SHELL}"
        elif role.task_number and (limit := wrappable.limit(recovery, role.task)):
            yield f"role {role.name} {limit}"
