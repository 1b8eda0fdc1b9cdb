"""When a Volcano Job succeeds, fails and restarts."""

from framework_controller.convert.draft import Draft, Role
from framework_controller.convert.fields import Fields

_FAILURES = ("PodFailed", "PodEvicted", "TaskFailed")
_EVENTS = (*_FAILURES, "TaskCompleted")
_ENDINGS = ("AbortJob", "TerminateJob")
_LOCAL_RESTARTS = ("RestartPod", "RestartTask")
_ACTIONS_FOR = dict.fromkeys(_FAILURES, ("RestartJob", *_ENDINGS, *_LOCAL_RESTARTS)) | {
    "TaskCompleted": ("CompleteJob",)
}

Actions = dict[str, str]  # by event


def read(draft: Draft, spec: Fields) -> None:
    retries = max((spec.number("maxRetry", 0) or 3) - 1, 0)  # it counts runs
    common = _actions(spec)
    by_role = {role.name: common | _actions(role.source) for role in draft.roles}
    _set_thresholds(draft, spec)
    for role in draft.roles:
        _apply(role, by_role[role.name], retries)

    restarts = {
        (name, event) for name, actions in by_role.items() for event in actions if actions[event] == "RestartJob"
    }
    if any(event != "PodEvicted" for _, event in restarts):
        draft.spec["retryPolicy"] = {"maxRetryCount": retries}
        if any(
            "RestartJob" not in (each.get("PodFailed"), each.get("TaskFailed")) or set(each.values()) & set(_ENDINGS)
            for each in by_role.values()
        ):
            spec.warn("policies", "differ by task or event, but now whatever fails the job restarts it")
    elif restarts:
        draft.spec["retryPolicy"] = {"fancyRetryPolicy": True}
        spec.warn("maxRetry", "does not bound restarts after PodEvicted: Transient failures are retried without count")


def _actions(holder: Fields) -> Actions:
    actions: Actions = {}
    for policy in holder.items("policies"):
        action = policy.take("action", str, "")
        events = [*map(str, policy.take("events", list, [])), *filter(None, [policy.take("event", str)])]
        if policy.number("exitCode", 0) is not None:
            if action not in ("RestartJob", *_LOCAL_RESTARTS):
                policy.warn("exitCode", f"cannot choose {action}, so the policy is left out")
                continue
            policy.warn("exitCode", f"cannot be singled out, so {action} follows every failure")
            events.append("PodFailed")
        for event in events:
            kept = [each for each in (_EVENTS if event == "*" else [event]) if action in _ACTIONS_FOR.get(each, ())]
            if not kept:
                policy.warn(None, f"({event}: {action}) has no equivalent, and is left out")
            actions = dict.fromkeys(kept, action) | actions  # the first policy for an event wins
        if action == "RestartTask":
            policy.warn("action", "RestartTask now restarts only the pod that failed")
    return actions


def _set_thresholds(draft: Draft, spec: Fields) -> None:
    """Volcano's job succeeds if minAvailable pods do."""
    own = {role.name: role.source.number("minAvailable", 0, role.size) for role in draft.roles}
    by_roles = sum(role.size if own[role.name] is None else own[role.name] or 0 for role in draft.roles)
    needed = spec.number("minAvailable", 0, draft.size) or by_roles
    if needed < draft.size:
        spec.warn("minAvailable", f"now bounds only failures, role by role: the gang is all {draft.size} pods")
    for role in draft.roles:
        least = own[role.name]
        spare = draft.size - needed if needed < by_roles else role.size - (role.size if least is None else least)
        if spare and role.size > 1:
            role.completion["minFailedTaskCount"] = min(spare + 1, role.size)
    if (enough := spec.number("minSuccess", 1)) and len(draft.roles) == 1:
        draft.roles[0].completion["minSucceededTaskCount"] = enough
    elif enough:
        spec.warn("minSuccess", "cannot count across tasks, and is left out; see minSucceededTaskCount")


def _apply(role: Role, actions: Actions, retries: int) -> None:
    if "TaskCompleted" in actions:
        role.completion.setdefault("minSucceededTaskCount", role.size)
    if set(actions.values()) & {"RestartJob", *_ENDINGS}:
        role.completion.pop("minFailedTaskCount", None)  # the first failure counts
    if set(actions.values()) & set(_LOCAL_RESTARTS):
        role.options["retryPolicy"] = {"maxRetryCount": retries}
    elif "PodEvicted" not in actions and role.template["spec"].get("restartPolicy") in ("OnFailure", "Always"):
        role.options["retryPolicy"] = {"fancyRetryPolicy": True}  # replaces a pod that is evicted or deleted
    if "TaskFailed" in actions and (limit := role.source.number("maxRetry", -1) or 3) > 0:
        role.options["maxContainerRestarts"] = limit
