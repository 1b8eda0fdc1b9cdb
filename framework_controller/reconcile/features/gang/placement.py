"""How far a gang has got with placing its pods, and what stands in its way."""

from collections.abc import Iterator

from msgspec import UNSET
from msgspec.structs import replace

from framework_controller.api.grant import member_total
from framework_controller.api.status import BlockedBy, FrameworkStatus, GangPhase, GangStatus, State, TaskStatus
from framework_controller.reconcile.blockers import pods, tasks
from framework_controller.reconcile.model.blocker import one_line
from framework_controller.reconcile.model.inputs import Inputs

# How long a gang may go without progress: if it has been refused what it lacks, and if it has had no answer.
REFUSED_PATIENCE_SEC = 3
SILENT_PATIENCE_SEC = 15


def phase(status: FrameworkStatus) -> GangPhase:
    return status.gang.phase if status.gang else GangPhase.WAITING


def observe(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    gang = status.gang
    if not gang:
        return replace(status, gang=GangStatus(phase=GangPhase.WAITING, since=inputs.stamp))
    if gang.phase is not GangPhase.PLACING:
        return status
    is_builtin, stored = inputs.framework.spec.has_builtin_gang, inputs.framework.status
    gang = recounted(inputs, status, gang)
    if stored and _progress(status) > _progress(stored):
        gang = replace(gang, progress_time=inputs.stamp)
    if is_builtin:
        alone_since = (gang.alone_since or inputs.stamp) if inputs.grant.is_alone else UNSET
        gang = _with_blockage(inputs, status, replace(gang, alone_since=alone_since))
    return replace(status, gang=gang)


def recounted(inputs: Inputs, status: FrameworkStatus, gang: GangStatus) -> GangStatus:
    return replace(gang, placed_tasks=sum(_is_placed(inputs, task) for _, task in members(status)))


def members(status: FrameworkStatus) -> Iterator[tuple[str, TaskStatus]]:
    """Each task of the gang, with its role."""
    return ((role.name, task) for role in status.attempt_status.roles if role.is_member for task in role.task_statuses)


def is_whole(inputs: Inputs, status: FrameworkStatus, gang: GangStatus) -> bool:
    return 0 < gang.placed_tasks == member_total(inputs.framework, status)


def tally(inputs: Inputs, status: FrameworkStatus, gang: GangStatus) -> str:
    return f"{gang.placed_tasks} of {member_total(inputs.framework, status)} pods placed"


def last_progress(gang: GangStatus) -> float:
    return (gang.progress_time or gang.since).timestamp()


def has_pods(status: FrameworkStatus) -> bool:
    return any(task.attempt_status.pod_uid for _, task in members(status))


def blocked_at(inputs: Inputs, gang: GangStatus) -> float:
    """When a gang that has no pod counts as unable to create any, whatever the cause."""
    is_refused = any(backoff.is_lasting for backoff in inputs.expectations.backoffs.values())
    return last_progress(gang) + (REFUSED_PATIENCE_SEC if is_refused else SILENT_PATIENCE_SEC)


def obstacle(inputs: Inputs, status: FrameworkStatus) -> str | None:
    """Why the tasks without a node have none, once the server or the scheduler has said so of every one."""
    first = None
    for role, task in members(status):
        if task.deletion_pending or task.state is State.COMPLETED:
            continue
        if task.attempt_status.pod_node_name:
            if _awaits_kubelet(inputs, task):
                return None
            continue
        if pod := inputs.children.pod_of(task):
            why = pods.scheduler_refusal(pod)
        else:
            blocker = tasks.not_created(inputs, role, task)
            why = blocker.text if blocker and blocker.shown_from <= inputs.now else None
        if why is None:
            return None
        first = first or why
    return first and one_line(first)


def silence(inputs: Inputs, status: FrameworkStatus) -> str:
    """Who has not answered, when nobody has refused anything."""
    node = next(
        (each.attempt_status.pod_node_name for _, each in members(status) if _awaits_kubelet(inputs, each)),
        None,
    )
    return f"the node {node} has not answered" if node else "the scheduler has not answered"


def _with_blockage(inputs: Inputs, status: FrameworkStatus, gang: GangStatus) -> GangStatus:
    if has_pods(status):
        # Its time to place begins only now.
        return replace(gang, blocked_by=UNSET, since=inputs.stamp) if gang.blocked_by else gang
    if not gang.blocked_by and inputs.now < blocked_at(inputs, gang):
        return gang
    errors = [backoff.error for backoff in inputs.expectations.backoffs.values()]
    if not errors:  # after a restart, the stored cause holds until a request says otherwise
        return replace(gang, blocked_by=gang.blocked_by or BlockedBy.OTHER)
    return replace(gang, blocked_by=BlockedBy.QUOTA if any(each.is_over_quota for each in errors) else BlockedBy.OTHER)


def _is_placed(inputs: Inputs, task: TaskStatus) -> bool:
    attempt = task.attempt_status
    if not attempt.pod_node_name or task.deletion_pending:
        return False
    # Behind the gate nothing runs, so a pod that has failed there was turned away by its node.
    has_failed = attempt.completion_status is not None and not attempt.completion_status.succeeded
    return not (inputs.framework.spec.has_gate and (has_failed or _awaits_kubelet(inputs, task)))


def _awaits_kubelet(inputs: Inputs, task: TaskStatus) -> bool:
    """The scheduler binds pods to a dead node for most of a minute. A live kubelet reports its address at once."""
    attempt = task.attempt_status
    node = inputs.nodes.get(attempt.pod_node_name or "")
    return bool(node and node.has_kubelet and (node.trouble or not attempt.pod_host_ip))


def _progress(status: FrameworkStatus) -> int:
    attempts = [task.attempt_status for task in status.attempt_status.tasks]
    return sum(bool(each.pod_uid) + bool(each.pod_node_name) + bool(each.pod_host_ip) for each in attempts)
