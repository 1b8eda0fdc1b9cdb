"""What a Framework says if it could not recover as it has asked to."""

from collections.abc import Iterator

from framework_controller.agent.protocol import Phase
from framework_controller.api import patterns, wrappable
from framework_controller.api.spec import Recovery
from framework_controller.api.status import FrameworkStatus
from framework_controller.reconcile.agents import settings, watched
from framework_controller.reconcile.model.blocker import Blocker, one_line
from framework_controller.reconcile.model.inputs import Inputs


def blockers(inputs: Inputs, status: FrameworkStatus) -> Iterator[Blocker]:
    if not inputs.framework.spec.recovery:
        return
    if degraded := status.attempt_status.degraded:
        yield Blocker(degraded.reason, degraded.text, stalls=False, warns=True, subject=degraded.task)
    for text in _limits(inputs, status):
        yield Blocker("RecoveryLimited", one_line(text), stalls=False, warns=True)
    for each in watched.unconnected(inputs, status):
        if each.is_open and each.has_agent and each.phase is not Phase.ENDING and (due := each.overdue_at(inputs)):
            cause = (
                "its connection is lost"
                if each.heard
                else "the image may lack Python 3.8, or the pod may not reach the controller; see the pod's log"
            )
            text = f"no word from its agent, so {wrappable.loss(inputs.framework.spec, 'the pod')}: {cause}"
            yield Blocker("AgentMissing", text, stalls=False, warns=True, subject=each.name, shown_from=due)


def _limits(inputs: Inputs, status: FrameworkStatus) -> Iterator[str]:
    spec = inputs.framework.spec
    recovery = spec.recovery or Recovery()
    if not inputs.endpoint:
        asked = "spec.logs" if spec.log_claim else "spec.metrics" if spec.metrics else "spec.recovery"
        yield f"{asked} has no effect: the controller serves no agents; see its flag --agent-address"
        return
    if recovery.progress_pattern and (problem := patterns.problem(recovery.progress_pattern)):
        yield f"any output counts as progress, since progressPattern {problem}"
    if recovery.checkpoint_pattern and (problem := patterns.problem(recovery.checkpoint_pattern)):
        yield f"no checkpoint is noticed, since checkpointPattern {problem}"
    for name, pattern in (spec.metrics or {}).items():
        if problem := patterns.problem_of_metric(name, pattern):
            yield f"the metric {name[:63]} is not read, since it {problem}"
    for role in spec.task_roles:
        if role.name in (status.roles_without_agent or ()):
            yield f"role {role.name} {wrappable.without_agent(spec)}: its image has no {settings.SHELL}"
        elif role.task_number and (limit := wrappable.limit(spec, role.task)):
            yield f"role {role.name} {limit}"
