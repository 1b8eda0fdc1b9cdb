"""Stage 2. Decide whether the attempt saves, ends, restarts in place, resizes, or begins its next stage.

It changes nothing.
"""

from dataclasses import dataclass

from framework_controller.api.status import FrameworkStatus, State
from framework_controller.reconcile import elastic, prerequisites
from framework_controller.reconcile.admission import rules as gang
from framework_controller.reconcile.agents import leases
from framework_controller.reconcile.judge import completion, holds, limits, preconditions
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.timing import Recheck, earliest
from framework_controller.reconcile.model.verdict import Answer, Postpone, Test, Verdict
from framework_controller.reconcile.ordering import dependencies, succession
from framework_controller.reconcile.restart import phases, saves
from framework_controller.reconcile.restart import rules as restart
from framework_controller.reconcile.restart.phases import RESTARTING, RunPhase

# Once an attempt has ended, or while it awaits its retry, a verdict is for the next attempt.
_ALWAYS = frozenset(RunPhase)
_UNTIL_THE_END = _ALWAYS - {RunPhase.ENDED}
_UNTIL_THE_RUN_ENDS = _UNTIL_THE_END - {RunPhase.STOPPING}
_WHILE_TASKS_COUNT = _UNTIL_THE_RUN_ENDS - {RunPhase.SAVING}


@dataclass(frozen=True)
class Rule:
    name: str
    test: Test
    asked_in: frozenset[RunPhase] = _UNTIL_THE_END


# In order of precedence: the first verdict wins. Work that is done comes before every limit.
RULES = (
    Rule("the ConfigMap is lost", preconditions.config_map_lost),
    Rule("the spec is invalid", preconditions.invalid_spec),
    Rule("a hold ends", holds.hold_ends, frozenset({RunPhase.STOPPING})),
    Rule("Stop", limits.stop, _ALWAYS),
    Rule("a Framework of `after` can no longer succeed", prerequisites.unmet_for_good),
    Rule("the ConfigMap is unconfirmed", preconditions.config_map_unconfirmed),
    Rule("a node has fallen silent", leases.verdicts_wait, _UNTIL_THE_RUN_ENDS),
    Rule("a save is under way", saves.under_way, frozenset({RunPhase.SAVING})),
    Rule("a gang loses a pod before admission", gang.lost_pod),
    Rule("a gang can never be whole", gang.broken),
    Rule("an agent ends between two runs", restart.interrupted, _WHILE_TASKS_COUNT - {RunPhase.HUNG}),
    Rule("completion", saves.first(completion.completion), _WHILE_TASKS_COUNT),
    Rule("a dependency can no longer be met", dependencies.unmet_for_good, _WHILE_TASKS_COUNT),
    Rule("deadline", saves.first(limits.deadline), _ALWAYS),
    Rule("suspension", saves.first(limits.suspension)),
    Rule("a gang is preempted", saves.first(gang.preempted)),
    Rule("a hang", restart.hang, frozenset({RunPhase.HUNG})),
    Rule("an elastic role changes its size", saves.first(elastic.resize_with_restart), _UNTIL_THE_RUN_ENDS),
    Rule("a save is over", restart.saved, frozenset({RunPhase.SAVING})),
    Rule("an update", saves.first(restart.requested), _WHILE_TASKS_COUNT),
    Rule("a run goes badly", saves.first(restart.degraded), frozenset({RunPhase.RUNNING})),
    Rule("a restart in place takes too long", restart.overdue, RESTARTING),
    Rule("start timeout", limits.start_timeout),
    Rule("a gang no longer wants its turn", gang.withdrawn),
    Rule("a gang's try fails", gang.failed_try),
    Rule("a gang's retried task finds no node", gang.stranded_member),
    Rule("a gang waits while it holds GPUs", gang.waits_with_gpus),
    Rule("an elastic role changes its size without a restart", elastic.resize_without_restart),
    Rule("the next stage is due", succession.stage_is_due, frozenset({RunPhase.RUNNING})),
)


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict | None = None
    wake_at: float | None = None


def judge(inputs: Inputs, status: FrameworkStatus) -> Judgement:
    if status.state is State.COMPLETED:
        return Judgement()
    phase, rechecks = phases.of(status), []
    for rule in RULES:
        answer: Answer = rule.test(inputs, status) if phase in rule.asked_in else None
        if isinstance(answer, Postpone):
            break
        if isinstance(answer, Recheck):
            rechecks.append(answer.at)
        elif answer:
            return Judgement(answer)
    return Judgement(wake_at=earliest(rechecks))
