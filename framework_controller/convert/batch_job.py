"""The spec of Kubernetes' own Job, which stands alone or within a JobSet, as one role."""

import enum
import re

from framework_controller.api.spec import MAX_TASKS
from framework_controller.convert import downward, templates
from framework_controller.convert.draft import given
from framework_controller.convert.fields import Fields
from framework_controller.convert.role import Role
from framework_controller.documents.manifest import Json

DEFAULT_BACKOFF_LIMIT = 6

_INDEX = "batch.kubernetes.io/job-completion-index"
_UIDS = ("controller-uid", "batch.kubernetes.io/controller-uid")
_COUNTERPARTS = dict.fromkeys(_UIDS, "FC_TASKROLE_UID") | {
    "batch.kubernetes.io/job-index-failure-count": "FC_TASK_ATTEMPT_ID"
}
_MOST_INDEXES = 64
_INTERVAL = re.compile(r"\s*([0-9]{1,5})(?:-([0-9]{1,5}))?\s*")


class Cause(enum.Enum):
    """What can make a Job fail."""

    FAILURE = enum.auto()
    DISRUPTION = enum.auto()
    FATAL_FAILURE = enum.auto()
    DEADLINE = enum.auto()


def read_role(name: str, job: Fields) -> Role:
    at_once = job.number("parallelism", 0)
    at_once = 1 if at_once is None else at_once
    size = job.number("completions", 0, MAX_TASKS)
    size = (job.number("parallelism", 0, MAX_TASKS) or 1) if size is None else size
    if at_once < size:
        job.warn("parallelism", f"cannot be kept: all {size} pods now run at once, not {at_once} at a time")
    job.choice("podReplacementPolicy", ("Failed", "TerminatingOrFailed"))
    for key in ("selector", "manualSelector"):
        job.skip(key)
    return Role(name, size, templates.read(job), job)


def is_indexed(job: Fields) -> bool:
    """Unless it says otherwise, as in a JobSet."""
    return job.choice("completionMode", ("Indexed", "NonIndexed")) != "NonIndexed"


def keep_identity(role: Role, job_name: str) -> None:
    labels = role.part(dict, "metadata", "labels")
    for key in _UIDS:  # of a Job that was read back from a cluster
        labels.pop(key, None)
    role.add_labels({"job-name": job_name, "batch.kubernetes.io/job-name": job_name})
    if is_indexed(role.source):
        role.add_labels({_INDEX: "{{FC_TASK_INDEX}}"})
        role.add_annotations({_INDEX: "{{FC_TASK_INDEX}}"})
        role.set_variables({"JOB_COMPLETION_INDEX": "{{FC_TASK_INDEX}}"}, role.all_containers)
    downward.redirect(role, _COUNTERPARTS)


def read_restarts(role: Role, default_policy: str) -> None:
    job = role.source
    policy = role.pod["restartPolicy"] = role.pod.get("restartPolicy") or default_policy
    if policy not in ("Never", "OnFailure"):
        job.fail(("template", "spec", "restartPolicy"), f"is {str(policy)[:40]!r}; write Never or OnFailure")
    total, each = job.number("backoffLimit", 0), job.number("backoffLimitPerIndex", 0)
    limit = min((count for count in (total, each) if count is not None), default=DEFAULT_BACKOFF_LIMIT)
    limit_restarts(role, limit)
    if total and role.size > 1 and (each is None or total < each * role.size):
        job.warn("backoffLimit", "now bounds each task's retries, not their sum")
    if each is not None and job.number("maxFailedIndexes", 0) != 0 and role.size > 1:
        key = "maxFailedIndexes" if "maxFailedIndexes" in job else "backoffLimitPerIndex"
        job.warn(key, "no longer lets the other pods finish: the first index that fails for good stops them")
    for rule in job.section("podFailurePolicy").items("rules"):
        _read_failure_rule(role, rule, limit)


def limit_restarts(role: Role, limit: int) -> None:
    """A Job replaces a pod that has gone, unless it may not retry at all."""
    if role.pod["restartPolicy"] == "OnFailure":
        role.options |= given(maxContainerRestarts=limit, retryPolicy={"retryDisruptions": True} if limit else None)
    elif limit:
        role.options["retryPolicy"] = {"maxRetryCount": limit}


def own_success(role: Role) -> Json:
    """The completion policy for a Job that succeeds before all its pods have. Empty for any other."""
    rules = role.source.section("successPolicy").items("rules")
    if (rule := next(rules, None)) is None:
        return {}
    if second := next(rules, None):
        second.fail(None, "cannot work: a role has one condition of success; keep one rule")
    count, text = rule.number("succeededCount", 1, role.size), rule.take("succeededIndexes", str)
    indexes = _indexes(rule, text, role.size) if text else list(range(role.size))
    if len(indexes) == role.size:
        return {"minSucceededTaskCount": count or role.size}
    if count not in (None, len(indexes)) or len(indexes) > _MOST_INDEXES:
        rule.fail(None, f"cannot work: write succeededCount alone, or up to {_MOST_INDEXES} succeededIndexes alone")
    return {"succeededTaskIndexes": indexes}


def _indexes(rule: Fields, text: str, size: int) -> list[int]:
    found: list[int] = []
    for interval in text.split(",", size):
        match = _INTERVAL.fullmatch(interval)
        first, last = (int(match[1]), int(match[2] or match[1])) if match else (0, size)
        if not (found[-1] if found else -1) < first <= last < size:
            rule.fail("succeededIndexes", f"must be rising indexes below {size}, as in 0,2-3")
        found += range(first, last + 1)
    return found


def failure_reasons(role: Role) -> dict[Cause, str]:
    """The reason in the Job's condition `Failed`, for each cause that this Job can fail of."""
    job = role.source
    usual = "BackoffLimitExceeded"
    if "backoffLimitPerIndex" in job:
        usual = "MaxFailedIndexesExceeded" if "maxFailedIndexes" in job else "FailedIndexes"
    reasons = {Cause.FAILURE: usual} | ({Cause.DEADLINE: "DeadlineExceeded"} if "activeDeadlineSeconds" in job else {})
    on_disruption = None
    for rule in job.section("podFailurePolicy").items("rules"):
        action, is_for_disruptions = _failure_rule(rule)
        if is_for_disruptions:
            on_disruption = on_disruption or action
        elif action == "FailJob":
            reasons[Cause.FATAL_FAILURE] = "PodFailurePolicy"
    if on_disruption != "Ignore":
        reasons[Cause.DISRUPTION] = "PodFailurePolicy" if on_disruption == "FailJob" else usual
    return reasons


def _failure_rule(rule: Fields) -> tuple[str | None, bool]:
    """Its action, and whether it is for disruptions alone."""
    conditions = [(each.take("type", str), each.take("status", str, "True")) for each in rule.items("onPodConditions")]
    rule.skip("onExitCodes")
    action = rule.choice("action", ("FailJob", "FailIndex", "Ignore", "Count"))
    return action, conditions == [("DisruptionTarget", "True")]


def _read_failure_rule(role: Role, rule: Fields, limit: int) -> None:
    action, is_for_disruptions = _failure_rule(rule)
    if action == "Ignore" and is_for_disruptions:
        role.options["retryPolicy"] = role.options.get("retryPolicy", {}) | {"retryDisruptions": True}
    elif action == "Ignore" or (action != "Count" and limit):
        rule.warn(None, f"({action}) is left out: such a failure counts like any other, and has {limit} retries")
