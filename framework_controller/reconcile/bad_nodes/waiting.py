"""What a Framework says while it stays on a bad node, or waits for one."""

from collections.abc import Iterator

from framework_controller.agent.protocol import LEASE_PORT
from framework_controller.api import moves
from framework_controller.api.names import some
from framework_controller.api.status import CHILDLESS_STATES, FrameworkStatus, GangPhase
from framework_controller.reconcile.agents import leases, watched, witnesses
from framework_controller.reconcile.agents.watched import Watched
from framework_controller.reconcile.bad_nodes import faults, signals
from framework_controller.reconcile.model.blocker import Blocker, clock_time
from framework_controller.reconcile.model.inputs import Inputs


def blockers(inputs: Inputs, status: FrameworkStatus) -> Iterator[Blocker]:
    tasks = (each.attempt_status for each in inputs.steady.all_unsteady(status.attempt_status))
    if any(own.lease or own.node_lost or own.node_signal for own in tasks):
        yield from _of_tasks(inputs, status)
    if status.attempt_status.completion_status:
        return
    if faults.of(status).skips_check:
        yield Blocker(
            "NodeCheckSkipped", "it runs without the cluster's node check, which failed everywhere", False, True
        )
    if status.gang and status.gang.phase is GangPhase.WAITING and (status.gang.position or 1) == 1:
        closed = inputs.nodes.closed | (inputs.grant.barred or set())
        if closed and inputs.grant.explanation:
            text = f"it keeps off {some(sorted(closed), 3)}; `frameworkctl nodes` and `why` say why"
            yield Blocker("NodesAvoided", text, stalls=False)


def _of_tasks(inputs: Inputs, status: FrameworkStatus) -> Iterator[Blocker]:
    is_in_doubt, due = leases.is_in_doubt(inputs, status), signals.due_at(inputs, status)
    is_alone = len({task.attempt_status.pod_node_name for task in status.attempt_status.tasks}) == 1
    for each in watched.unsteady(inputs, status):
        own, node = each.task.attempt_status, each.task.attempt_status.pod_node_name
        if each.task.state in CHILDLESS_STATES or not each.pod or (own.lease and own.lease.has_expired):
            continue
        if own.lease and is_in_doubt:
            text = f"the node {node} has fallen silent, and is left behind once its agent's lease has run out"
            yield Blocker("NodeSilent", text, stalls=False, warns=True, subject=each.name)
        elif own.lease or own.node_lost:
            advice = f"If that machine is off, `kubectl delete node {node}` lets the job go on"
            text = f"{node} is waited for, since {_why_unproven(each, is_alone)}. {advice}"
            yield Blocker("NodeAwaited", text, stalls=bool(own.lease), subject=each.name)
        elif own.node_signal and each.is_open:
            why = _why_it_stays(inputs, status, each, due or 0)
            text = f"the node {node} {own.node_signal.text}, {why}"
            yield Blocker("NodeUnhealthy", text, stalls=False, warns=True, subject=each.name)


def _why_unproven(each: Watched, is_alone: bool) -> str:
    if not each.has_agent:
        return "only the agent of spec.recovery can show that a task there has stopped"
    if each.pod and not witnesses.can_hold(each.pod):
        return "its pod has a restartPolicy, or several containers and no mainContainer"
    if is_alone:
        return "the job has no other node to bear witness"
    if each.task.attempt_status.lease:
        return "too few of the job's other nodes bear witness"
    if each.heard and each.heard.report.pledge:
        return "its agent may still reach its peers"
    if not each.heard:
        return "neither its agent nor a witness has been heard"
    return f"its agent held no lease, for which the job's pods must reach each other's UDP port {LEASE_PORT}"


def _why_it_stays(inputs: Inputs, status: FrameworkStatus, each: Watched, due: float) -> str:
    if not moves.may_move(inputs.framework.spec, each.role):
        return "but the task stays, since the job allows no retry or names that node"
    if inputs.now < due:
        return f"so the task moves at {clock_time(due)}, if there is room"
    return "so the task moves as soon as there is room"
