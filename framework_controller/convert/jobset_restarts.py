"""A JobSet's `failurePolicy`. It tells failures apart by Job and by reason, and a Framework tells only disruptions."""

from collections.abc import Iterator
from dataclasses import dataclass

from framework_controller.api.spec import RETRY_EVERY_FAILURE
from framework_controller.convert import batch_job, replicated_jobs
from framework_controller.convert.draft import Draft, given
from framework_controller.convert.fields import Fields
from framework_controller.convert.replicated_jobs import ReplicatedJobs

_ACTIONS = (
    *("FailJobSet", "RestartJobSet", "RestartJobSetAndIgnoreMaxRestarts"),
    *("RestartJob", "RestartJobAndIgnoreMaxRestarts"),
)


@dataclass(frozen=True)
class _Rule:
    source: Fields
    restarts: int
    roles: frozenset[str]
    reasons: list[str]  # empty for every reason
    reads_messages: bool = False


def read(draft: Draft, policy: Fields, jobs: ReplicatedJobs) -> None:
    if policy.choice("restartStrategy", ("Recreate", "BlockingRecreate", "InPlaceRestart")) == "InPlaceRestart":
        policy.fail(
            "restartStrategy",
            "cannot work: its agent waits for a JobSet; remove both, and set recovery.inPlace in the Framework",
        )
    rules = list(_rules(draft, policy, jobs))
    # For each way in which a Job can fail, the first rule that matches decides.
    decided = [
        (cause, next(rule for rule in rules if _matches(rule, role.name, reason)))
        for role in draft.roles
        if role.size
        for cause, reason in batch_job.failure_reasons(role).items()
    ]
    usual = {rule.restarts for cause, rule in decided if cause is batch_job.Cause.FAILURE}
    retries = usual.pop() if len(usual) == 1 else rules[-1].restarts
    retries_disruptions = any(
        _is_more(rule.restarts, retries) for cause, rule in decided if cause is batch_job.Cause.DISRUPTION
    )
    for cause, rule in decided:
        if cause is batch_job.Cause.DISRUPTION and retries_disruptions:
            if rule.restarts != RETRY_EVERY_FAILURE:
                rule.source.warn(None, "no longer limits the restarts after a disruption, such as a drain")
        elif rule.restarts != retries:
            _warn_of_loss(rule, retries)
    for rule in rules:
        if rule.reads_messages and rule.restarts != retries:
            _warn_of_loss(rule, retries)
    if retry_policy := given(maxRetryCount=retries or None, retryDisruptions=retries_disruptions or None):
        draft.spec["retryPolicy"] = retry_policy


def _rules(draft: Draft, policy: Fields, jobs: ReplicatedJobs) -> Iterator[_Rule]:
    """Those that can be reached. The last one is for every failure."""
    limit, everyone = policy.number("maxRestarts", 0) or 0, frozenset(role.name for role in draft.roles)
    is_decided = False
    for source in policy.items("rules"):
        action = source.choice("action", _ACTIONS) or source.fail("action", f"is missing; write {', '.join(_ACTIONS)}")
        source.skip("name")
        rule = _Rule(
            source,
            restarts=0 if action == "FailJobSet" else RETRY_EVERY_FAILURE if "Ignore" in action else limit,
            roles=frozenset(role.name for role in replicated_jobs.targets(draft, source, jobs)),
            reasons=[each.lower() for each in source.texts("onJobFailureReasons")],
            reads_messages=bool(source.texts("onJobFailureMessagePatterns")),
        )
        if not is_decided:
            if "JobSet" not in action and len(draft.roles) > 1:
                source.warn("action", f"{action} now restarts every role")
            is_decided = rule.roles == everyone and not (rule.reasons or rule.reads_messages)
            yield rule
    if not is_decided:
        yield _Rule(policy, limit, everyone, [])


def _matches(rule: _Rule, role: str, reason: str) -> bool:
    return role in rule.roles and not rule.reads_messages and (not rule.reasons or reason.lower() in rule.reasons)


def _is_more(restarts: int, than: int) -> bool:
    return than != RETRY_EVERY_FAILURE and (restarts == RETRY_EVERY_FAILURE or restarts > than)


def _warn_of_loss(rule: _Rule, retries: int) -> None:
    outcome = {0: "fails it", RETRY_EVERY_FAILURE: "restarts it"}.get(retries, f"has up to {retries} restarts")
    rule.source.warn(None, f"cannot be kept: the job tells no such failure from another, and each {outcome}")
