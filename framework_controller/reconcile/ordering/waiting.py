"""What roles that have not started are waiting for."""

from collections.abc import Iterator

from framework_controller.api.names import some
from framework_controller.api.status import FrameworkStatus, RolePhase
from framework_controller.reconcile.model.blocker import Blocker
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.ordering import readiness, succession
from framework_controller.reconcile.ordering.dependencies import fates


def blockers(inputs: Inputs, status: FrameworkStatus, is_restarting: bool) -> Iterator[Blocker]:
    attempt, roles = status.attempt_status, fates(inputs, status)
    waiting = [each.spec for each in roles.values() if each.role.phase in (RolePhase.LATER, RolePhase.AWAITS_READY)]
    for spec in waiting:
        if gone := [each.role for each in spec.depends_on or () if each.role not in roles]:
            yield Blocker("UnknownRole", f"waits for {gone[0]}, which is no role; add it", subject=spec.name)
    if attempt.admit_time is None or is_restarting or not roles:
        return
    for name, each in roles.items():
        if each.role.phase is RolePhase.AWAITS_READY and (tasks := readiness.unready(inputs, attempt, each, roles)):
            yield Blocker("WaitingForRole", f"waits for {some(tasks, 3)} to be Ready", stalls=False, subject=name)
    if not (waiters := some((each.spec.name for each in succession.next_stage(roles)[1] if each.tasks), 3)):
        return
    if missing := succession.missing_successes(roles):
        yield Blocker("WaitingForStage", f"{waiters}: waits for {some(missing, 3)} to succeed", stalls=False)
    elif others := succession.in_the_way(inputs, roles):
        is_at_work = any(roles[name].role.phase not in (RolePhase.OVER, RolePhase.AWAITS_READY) for name in others)
        hint = ", and free its GPUs; a success policy in that stage would stop it" * is_at_work
        yield Blocker("WaitingForStage", f"{waiters}: waits for {some(others, 3)} to end{hint}", stalls=False)
