"""`spec.recovery`: an agent runs each task's command, reports on it, and can run it again.

wrapping.py            how the agent gets into a pod                  (provide)
watched.py             each task, with what its agent has said
failures.py, blame.py  failures that agents report, and whose it was  (observe, judge)
own_exits.py           ends that are the agent's own doing            (observe, judge)
hangs.py, suspects.py  silence, and the stack that stands out         (observe, judge)
restarts.py            a retry that keeps the pods                    (judge, advance)
keeping.py, filing.py  which pods stay, and what is kept of the run   (advance)
leftovers.py           when all pods go, in case they are the cause   (advance)
progress.py            the step                                       (advance)
waiting.py             what it says meanwhile                         (explain)
"""

from collections.abc import Iterable

from framework_controller.api.spec import FrameworkSpec
from framework_controller.api.status import FrameworkStatus
from framework_controller.pods.template import Json
from framework_controller.reconcile.features.recovery import (
    failures,
    hangs,
    own_exits,
    progress,
    restarts,
    waiting,
    wrapping,
)
from framework_controller.reconcile.model.blocker import Blocker
from framework_controller.reconcile.model.feature import ConfigMapEntry, Feature, Member
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.timing import Recheck
from framework_controller.reconcile.model.verdict import Verdict


class Recovery(Feature):
    def applies(self, spec: FrameworkSpec) -> bool:
        return spec.recovery is not None

    def observe(self, inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
        return hangs.observe(inputs, failures.observe(inputs, own_exits.observe(inputs, status)))

    def intercept(
        self, inputs: Inputs, status: FrameworkStatus, verdict: Verdict | None
    ) -> tuple[FrameworkStatus, Verdict | None]:
        if isinstance(verdict, hangs.Hung):
            status = hangs.with_diagnosis(inputs, status, verdict)
        elif verdict and not status.attempt_status.is_stopping:
            status = failures.with_trigger(inputs, status, verdict.outcome)
        return restarts.intercept(inputs, status, verdict)

    def advance(self, inputs: Inputs, status: FrameworkStatus, verdict: Verdict | None) -> FrameworkStatus:
        return restarts.advance(inputs, progress.renewed(inputs, status))

    def is_at_work(self, inputs: Inputs, status: FrameworkStatus) -> bool:
        return not progress.awaits_first_step(inputs, status)

    def change_pod(self, inputs: Inputs, member: Member, pod: Json) -> None:
        wrapping.add_agent(inputs, member, pod)

    def config_map_entries(self, inputs: Inputs, stored: FrameworkStatus | None) -> Iterable[ConfigMapEntry]:
        return wrapping.entries(inputs.endpoint) if inputs.endpoint else ()

    def requests(self, inputs: Inputs, status: FrameworkStatus) -> Iterable[Recheck]:
        moments = (each.next_moment(inputs, status) for each in (failures, hangs, restarts, progress))
        return [Recheck(moment) for moment in moments if moment and moment > inputs.now]

    def blockers(self, inputs: Inputs, status: FrameworkStatus) -> Iterable[Blocker]:
        return waiting.blockers(inputs, status)
