"""How far a gang has got with placing its pods, and what stands in its way."""

from collections.abc import Iterator

from msgspec import UNSET
from msgspec.structs import replace

from framework_controller.api.grant import member_total
from framework_controller.api.status import FrameworkStatus, GangPhase, GangStatus, State, TaskStatus
from framework_controller.reconcile.blockers import pods, tasks
from framework_controller.reconcile.model.blocker import one_line
from framework_controller.reconcile.model.inputs import Inputs


def phase(status: FrameworkStatus) -> GangPhase:
    return status.gang.phase if status.gang else GangPhase.WAITING


def observe(inputs: Inputs, status: FrameworkStatus, gang: GangStatus) -> GangStatus:
    gang, stored = recounted(inputs, status, gang), inputs.framework.status
    return replace(gang, progress_time=inputs.stamp) if stored and _progress(status) > _progress(stored) else gang


def without_position(gang: GangStatus) -> GangStatus:
    return replace(gang, position=UNSET, estimated_start_time=UNSET, reserved_nodes=UNSET, nominated_nodes=UNSET)


def without_reservation(gang: GangStatus) -> GangStatus:
    return replace(gang, nodes=UNSET, turn_time=UNSET, pinned=UNSET, backfill=UNSET)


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


def promised_at(inputs: Inputs, status: FrameworkStatus) -> float:
    """When an autoscaler last said that a node is coming for one of its pods that has none. 0 if never."""
    attempts = (task.attempt_status for task in status.attempt_status.tasks)
    pods = (inputs.children.pods.find(each.pod_name, each.pod_uid) for each in attempts if not each.pod_node_name)
    return max((cached.node_promised_at for cached in pods if cached), default=0)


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
    sizes = {role.name: role.task_number for role in inputs.framework.spec.task_roles}
    for role, task in members(status):
        if task.deletion_pending and task.index < sizes.get(role, 0):
            return f"{role}-{task.index} waits for the task that had its index to go"
    node = next(
        (each.attempt_status.pod_node_name for _, each in members(status) if _awaits_kubelet(inputs, each)),
        None,
    )
    return f"the node {node} has not answered" if node else "the scheduler has not answered"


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
