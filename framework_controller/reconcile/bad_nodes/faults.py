"""`status.nodeFaults`: the bad nodes that a job has met, where its tasks went, and which nodes it keeps off."""

from collections.abc import Callable, Iterator
from datetime import timedelta

from msgspec import UNSET
from msgspec.structs import replace

from framework_controller import times
from framework_controller.api import codes, moves
from framework_controller.api.backoff import doubled
from framework_controller.api.node_status import NodeFault, NodeFaults
from framework_controller.api.runs import RunId
from framework_controller.api.status import FrameworkStatus, GangPhase, RoleStatus, TaskOutcome, TaskStatus
from framework_controller.reconcile.agents import leases, watched
from framework_controller.reconcile.agents.watched import Watched
from framework_controller.reconcile.blockers.pods import scheduler_refusal
from framework_controller.reconcile.model import bars, evidence
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.statuses import with_attempt, with_each_unsteady_task, with_outcome

_KEPT = 64  # a rack's nodes must fit
_LONGEST_EVIDENCE = 300
# How containerd, and the kubelet, end a container that they no longer find. No job can choose these reasons.
_VANISHED = {(255, "Unknown"), (137, "ContainerStatusUnknown")}
_REBOOTED = "has lost the task's container, as after a reboot"
_REOPENED = codes.NODES_REOPENED.outcome(TaskOutcome, "It found no node, and may now use one that it had kept off")


def of(status: FrameworkStatus) -> NodeFaults:
    return status.node_faults or NodeFaults()


def fresh_ends(
    inputs: Inputs, status: FrameworkStatus, test: Callable[[TaskOutcome], bool]
) -> list[tuple[Watched, TaskOutcome]]:
    """The tasks that have ended on a node, with an outcome that passes the test and is not stored yet."""
    return [
        (watched.watch(inputs, status, role, task), outcome)
        for role in status.attempt_status.present_roles
        for task in inputs.steady.unsteady(role)
        if (outcome := task.attempt_status.completion_status) and test(outcome)
        if task.attempt_status.pod_node_name and watched.is_news(inputs, role.name, task)
    ]


def added(
    inputs: Inputs, status: FrameworkStatus, each: Watched, code: int, words: str, bar_sec: int
) -> FrameworkStatus:
    """Several tasks on one node make one entry."""
    node, run, known = each.task.attempt_status.pod_node_name or "", str(RunId.of(status.attempt_status)), of(status)
    earlier = [fault for fault in known.latest if fault.node_name == node]
    if any(fault.run == run and fault.moved_to is UNSET for fault in earlier):
        return status
    seconds = doubled(bar_sec, len(earlier), 86400) if inputs.nodes else min(bar_sec, times.UNSEEN_NODE_BARRED_SEC)
    fault = NodeFault(
        node_name=node,
        task=each.name,
        run=run,
        time=inputs.stamp,
        code=code,
        evidence=words[:_LONGEST_EVIDENCE],
        barred_until=inputs.stamp + timedelta(seconds=seconds) if seconds else UNSET,
    )
    return replace(status, node_faults=replace(known, latest=(*known.latest, fault)[-_KEPT:]))


def with_outcomes(
    inputs: Inputs, status: FrameworkStatus, outcomes: list[tuple[Watched, TaskOutcome]]
) -> FrameworkStatus:
    """Each task has no outcome, or one that is not stored yet. It keeps its last words."""
    changed, entries, failed = {}, [], status.attempt_status.failed_tasks
    for each, outcome in outcomes:
        if own := each.task.attempt_status.completion_status:
            task = with_attempt(each.task, completion_status=replace(outcome, pod=own.pod))
            key, renamed = (
                (each.name, task.attempt_status.finish_time),
                {"code": outcome.code, "phrase": outcome.phrase},
            )
            failed = tuple(
                replace(e, **renamed, lost_peer=UNSET) if (e.name, e.finish_time) == key else e for e in failed
            )
        else:
            task = with_outcome(each.task, outcome, inputs.stamp)
            entries.append(evidence.of_failure(each.role, task, outcome, inputs.stamp))
        changed[task.instance_uid] = task
    status = with_each_unsteady_task(inputs, status, lambda _, task: changed.get(task.instance_uid, task))
    return evidence.with_failures(with_attempt(status, failed_tasks=failed), entries)


def with_lost_nodes(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    stored = inputs.framework.status
    for each in watched.unsteady(inputs, status) if stored and inputs.framework.spec.recovery else ():
        lease = each.task.attempt_status.lease
        before = lease and lease.has_expired and stored and stored.attempt_status.task(each.role, each.task.index)
        if before and before.attempt_status.lease != lease:
            cause, seconds = leases.cause(each.task), times.LOST_NODE_BARRED_SEC
            status = added(inputs, status, each, codes.NODE_LOST.number, cause, seconds)
    return status


def with_rebooted_nodes(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    """A node that comes back before it was left behind reports an exit code that no command gave."""
    outcomes = []
    for each, _ in fresh_ends(inputs, status, _has_vanished):
        if moves.may_move(inputs.framework.spec, each.role):
            node = each.task.attempt_status.pod_node_name
            status = added(inputs, status, each, codes.NODE_LOST.number, _REBOOTED, times.LOST_NODE_BARRED_SEC)
            outcomes.append((each, codes.NODE_LOST.outcome(TaskOutcome, f"The node {node} {_REBOOTED}")))
    return with_outcomes(inputs, status, outcomes) if outcomes else status


def brought_up_to_date(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    if not (known := status.node_faults):
        return status
    latest = tuple(_with_destination(status, _with_bar_lifted(inputs, fault)) for fault in known.latest)
    return status if latest == known.latest else replace(status, node_faults=replace(known, latest=latest))


def with_outdated_pods_ended(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    """A pod's affinity cannot be edited. So one that waits for a node is made anew once it may use more of them."""
    if not (inputs.nodes or status.node_faults) or (status.gang and status.gang.phase is not GangPhase.ADMITTED):
        return status

    def renewed(role: RoleStatus, task: TaskStatus) -> TaskStatus:
        pod = None if task.attempt_status.pod_node_name else inputs.children.pod_of(task)
        if not (pod and (kept_off := bars.of_pod(pod)) and scheduler_refusal(pod)):
            return task
        reopened = (inputs.nodes.get(node) for node in kept_off - bars.required(inputs, status))
        is_outdated = any(not (node.trouble or node.is_closed) if node else not inputs.nodes for node in reopened)
        return with_outcome(task, _REOPENED, inputs.stamp) if is_outdated else task

    return with_each_unsteady_task(inputs, status, renewed)


def moments(status: FrameworkStatus) -> Iterator[float]:
    return (each.barred_until.timestamp() for each in of(status).latest if each.barred_until)


def _has_vanished(outcome: TaskOutcome) -> bool:
    """A pod that has a reason of its own, such as its deadline, was ended on purpose."""
    if not outcome.pod or outcome.pod.reason:
        return False
    ends = {(each.code, each.reason) for each in outcome.pod.containers if each.code}
    return ends <= _VANISHED and any(code == outcome.code for code, _ in ends)


def _with_bar_lifted(inputs: Inputs, fault: NodeFault) -> NodeFault:
    if not fault.barred_until:
        return fault
    is_cleared = (node := inputs.nodes.get(fault.node_name)) and node.cleared_at >= fault.time.timestamp()
    return replace(fault, barred_until=UNSET) if is_cleared or inputs.stamp >= fault.barred_until else fault


def _with_destination(status: FrameworkStatus, fault: NodeFault) -> NodeFault:
    """It is empty for a task that an elastic job has done without."""
    if fault.moved_to is not UNSET:
        return fault
    role, _, index = fault.task.rpartition("-")
    if not (task := status.attempt_status.task(role, int(index))):
        return replace(fault, moved_to="")
    own = task.attempt_status
    outcome = own.completion_status  # a short run may succeed before it was seen at work
    has_moved = own.pod_node_name and (outcome.succeeded if outcome else own.run_time)
    return replace(fault, moved_to=own.pod_node_name) if has_moved else fault
