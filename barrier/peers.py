"""Whether the barrier may pass, and with which addresses."""

from itertools import islice

from framework_controller.api.addresses import tasks_in_spec, usable_address
from framework_controller.api.framework import Framework

_NAMED_AT_MOST = 20


def reason_to_wait(framework: Framework, own_pod_uid: str | None) -> str | None:
    if framework.status is None:
        return "the Framework has no status: is the controller running?"
    tasks = list(tasks_in_spec(framework.spec, framework.status))
    missing = [f"{role}-{index}" for role, index, task in tasks if usable_address(task) is None]
    if missing:
        more = f" and {len(missing) - _NAMED_AT_MOST} more" if len(missing) > _NAMED_AT_MOST else ""
        return (
            f"{len(missing)} of {len(tasks)} tasks have no address: {', '.join(islice(missing, _NAMED_AT_MOST))}{more}"
        )
    # Otherwise the addresses may be those of an earlier attempt.
    if own_pod_uid and not any(task and task.attempt_status.pod_uid == own_pod_uid for _, _, task in tasks):
        return "this pod is not among the tasks in the Framework's status"
    return None


def addresses(framework: Framework) -> dict[str, list[str]]:
    """By role, in task order."""
    by_role: dict[str, list[str]] = {role.name: [] for role in framework.spec.task_roles}
    for role, _, task in tasks_in_spec(framework.spec, framework.status):
        by_role[role].append(usable_address(task) or "")
    return by_role
