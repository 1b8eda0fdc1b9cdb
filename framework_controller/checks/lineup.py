"""Mistakes in `dependsOn` and `minTaskNumber`."""

from collections.abc import Iterator

from framework_controller.api import effective, stages, wrappable
from framework_controller.api.spec import FrameworkSpec, Recovery, RoleState, TaskRole
from framework_controller.checks.problem import Problem, suggestion
from framework_controller.documents.yaml_reader import FieldPath

_POLICY = "frameworkAttemptCompletionPolicy"

Roles = list[tuple[FieldPath, TaskRole]]


def check(spec: FrameworkSpec, roles: Roles) -> Iterator[Problem]:
    """`roles` are those that are well-formed."""
    for path, role in roles:
        yield from _elastic(spec, role, path)
    paths = {role.name: path for path, role in roles}
    unknown = [
        Problem((*path, "dependsOn", position, "role"), f"names no role{suggestion(need.role, paths)}")
        for path, role in roles
        for position, need in enumerate(role.depends_on or ())
        if need.role not in paths
    ]
    if unknown:
        yield from unknown
    elif cycle := stages.cycle([role for _, role in roles]):
        yield Problem((*paths[cycle[0]], "dependsOn"), cycle[1])
    else:
        yield from _order(roles)


def _elastic(spec: FrameworkSpec, role: TaskRole, path: FieldPath) -> Iterator[Problem]:
    if not (least := role.min_task_number):
        return
    where = (*path, "minTaskNumber")
    if least > role.task_number:
        yield Problem(where, f"is {least}, and must be at most taskNumber, {role.task_number}")
    if any(index >= least for index in role.framework_attempt_completion_policy.succeeded_task_indexes or ()):
        yield Problem((*path, _POLICY, "succeededTaskIndexes"), f"must all be below minTaskNumber, {least}")
    if spec.gang and not spec.has_builtin_gang:
        text = f"is for the built-in queue; under {spec.gang.provider} the role always has taskNumber tasks"
        yield Problem(where, text, is_error=False)
    elif not (spec.recovery or effective.has_own_rendezvous(role)) and (
        limit := wrappable.limit(FrameworkSpec(recovery=Recovery(in_place=True)), role.task)
    ):
        yield Problem(where, f"will replace every pod at each change, since the role {limit}", is_error=False)


def _order(roles: Roles) -> Iterator[Problem]:
    awaited = {name for _, role in roles for name in stages.awaited(role, RoleState.SUCCEEDED)}
    for path, role in roles:
        pod = role.task.pod.get("spec")
        restarts = isinstance(pod, dict) and pod.get("restartPolicy") == "Always"
        if role.name in awaited and (restarts or role.task.retry_policy.max_retry_count == -2):
            yield Problem(path, "runs again after a success, so the roles that wait for its success never start")
    services = {name for _, role in roles for name in stages.awaited(role, RoleState.READY)} - awaited
    has_policy = any(role.framework_attempt_completion_policy.can_succeed for _, role in roles)
    for path, role in () if has_policy else roles:
        if role.name in services:
            text = "must end by itself, or the job never does; to stop it, give another role minSucceededTaskCount"
            yield Problem(path, text, is_error=False)
