"""Stage 2. Decide whether the attempt ends, and with which outcome. It changes nothing."""

from dataclasses import dataclass

from framework_controller.api.status import FrameworkStatus, State
from framework_controller.reconcile.features import prerequisites
from framework_controller.reconcile.features.elastic import sizes
from framework_controller.reconcile.features.gang import rules as gang
from framework_controller.reconcile.features.gang.kueue import admission as kueue
from framework_controller.reconcile.features.ordering import dependencies
from framework_controller.reconcile.features.recovery import hangs, own_exits, restarts
from framework_controller.reconcile.judge import completion, limits, preconditions
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.timing import Recheck, earliest
from framework_controller.reconcile.model.verdict import Postpone, Test, Verdict


@dataclass(frozen=True)
class Rule:
    name: str
    test: Test
    # It is asked also while an attempt ends or awaits its retry, and then its verdict is for the next attempt.
    ends_framework: bool = False


# In order of precedence: the first verdict wins. Work that is done comes before every limit.
RULES = (
    Rule("the ConfigMap is lost", preconditions.config_map_lost),
    Rule("the spec is invalid", preconditions.invalid_spec),
    Rule("Stop", limits.stop, ends_framework=True),
    Rule("a Framework of `after` can no longer succeed", prerequisites.unmet_for_good),
    Rule("the ConfigMap is unconfirmed", preconditions.config_map_unconfirmed),
    Rule("a gang loses a pod before admission", gang.lost_pod),
    Rule("a gang can never be whole", gang.broken),
    Rule("an agent ends between two runs", own_exits.interrupted),
    Rule("completion", completion.completion),
    Rule("a dependency can no longer be met", dependencies.unmet_for_good),
    Rule("deadline", limits.deadline, ends_framework=True),
    Rule("suspension", limits.suspension),
    Rule("a gang is preempted", gang.preempted),
    Rule("Kueue evicts a gang", kueue.evicted),
    Rule("a hang", hangs.hang),
    Rule("an elastic role changes its size", sizes.resize),
    Rule("a restart in place takes too long", restarts.overdue),
    Rule("start timeout", limits.start_timeout),
    Rule("a gang no longer wants its turn", gang.withdrawn),
    Rule("a gang lands on a reserved node", gang.intrusion),
    Rule("a gang finds no room", gang.no_room),
    Rule("a gang's retried task finds no node", gang.stranded_member),
    Rule("a gang waits while it holds GPUs", gang.waits_with_gpus),
)


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict | None = None
    wake_at: float | None = None


def judge(inputs: Inputs, status: FrameworkStatus) -> Judgement:
    if status.state is State.COMPLETED:
        return Judgement()
    has_ended = status.attempt_status.completion_status is not None
    rechecks = []
    for rule in RULES:
        if has_ended and not rule.ends_framework:
            continue
        answer = rule.test(inputs, status)
        if isinstance(answer, Verdict):
            return Judgement(answer)
        if isinstance(answer, Postpone):
            break
        if isinstance(answer, Recheck):
            rechecks.append(answer.at)
    return Judgement(wake_at=earliest(rechecks))
