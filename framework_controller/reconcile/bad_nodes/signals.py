"""A signal from the cluster is noted in the task's status. The queue then looks for room, and the task moves."""

from collections.abc import Iterator

from msgspec import UNSET
from msgspec.structs import replace

from framework_controller import times
from framework_controller.api import codes, moves, nodes
from framework_controller.api.backoff import doubled
from framework_controller.api.node_status import NodeSignal
from framework_controller.api.signals import Action, Alarm
from framework_controller.api.spec import Recovery
from framework_controller.api.status import Activity, FrameworkStatus, RoleStatus, TaskOutcome, TaskStatus
from framework_controller.reconcile import admission
from framework_controller.reconcile.agents import watched
from framework_controller.reconcile.agents.watched import Watched
from framework_controller.reconcile.bad_nodes import claims, faults
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.statuses import with_attempt, with_each_unsteady_task
from framework_controller.reconcile.restart import phases

_FREE_MOVES = 2


def observe(inputs: Inputs, status: FrameworkStatus) -> FrameworkStatus:
    alarms: dict[str, Alarm] = {}
    is_due = (due := due_at(inputs, status)) is not None and inputs.now >= due

    def noted(role: RoleStatus, task: TaskStatus) -> TaskStatus:
        own = task.attempt_status
        cached = inputs.children.pods.find(own.pod_name, own.pod_uid) if own.pod_node_name else None
        alarm = cached and cached.latest and nodes.alarm_for(cached.latest, inputs.nodes)
        if alarm:
            alarms[task.instance_uid] = alarm
        if own.completion_status or not (alarm or own.node_signal):
            return task
        known = own.node_signal or NodeSignal(text="", since=inputs.stamp)
        signal = replace(known, text=alarm.text, is_due=known.is_due or is_due) if alarm else UNSET
        return task if signal == own.node_signal else with_attempt(task, node_signal=signal)

    status = with_each_unsteady_task(inputs, status, noted)
    if not alarms:
        return status
    warned = [
        (each, alarm) for each in watched.unsteady(inputs, status) if (alarm := alarms.get(each.task.instance_uid))
    ]
    outcomes = []
    for each, alarm in warned:
        if _leaves(inputs, status, each, alarm):
            node = inputs.nodes.get(name := each.task.attempt_status.pod_node_name or "")
            outcomes.append((each, codes.NODE_UNHEALTHY.outcome(TaskOutcome, f"The node {name} {alarm.text}")))
            # A node's own signal keeps the job away for as long as it lasts. That of a device goes with the pod.
            bar_sec = 0 if node and alarm in (node.alarm, nodes.CORDON) else times.FAULTY_NODE_BARRED_SEC
            status = faults.added(inputs, status, each, codes.NODE_UNHEALTHY.number, alarm.text, bar_sec)
    return faults.with_outcomes(inputs, status, outcomes) if outcomes else status


def moments(inputs: Inputs, status: FrameworkStatus) -> Iterator[float]:
    if due := due_at(inputs, status):
        yield due


def due_at(inputs: Inputs, status: FrameworkStatus) -> float | None:
    """Signals that come in quick succession, or go from node to node, must not keep the job restarting."""
    tasks = (each.attempt_status for each in inputs.steady.all_unsteady(status.attempt_status))
    noted = [own.node_signal.since.timestamp() for own in tasks if own.node_signal and not own.completion_status]
    if not noted:
        return None
    settled = min(noted) + times.SIGNAL_SETTLES_SEC
    if phases.of(status) in phases.RESTARTING:
        return settled
    past = {each.time.timestamp() for each in faults.of(status).latest if each.code == codes.NODE_UNHEALTHY.number}
    recent = [each for each in past if each > min(noted) - times.MOVES_FORGOTTEN_SEC]
    if len(recent) < _FREE_MOVES:
        return settled
    pause = doubled(times.FIRST_MOVE_BACKOFF_SEC, len(recent) - _FREE_MOVES, times.LONGEST_MOVE_BACKOFF_SEC)
    return max(settled, max(recent) + pause)


def _has_room(inputs: Inputs, status: FrameworkStatus, node: str) -> bool:
    grant = inputs.grant
    if grant.barred is not None:
        return bool(grant.allocation and node in grant.allocation.may_move)
    # The queue does not count the nodes, so any other sound one has to do.
    used = {task.attempt_status.pod_node_name for task in status.attempt_status.tasks}
    return any(
        not (each.trouble or each.is_closed or each.is_cordoned or name in used) for name, each in inputs.nodes.items()
    )


def _leaves(inputs: Inputs, status: FrameworkStatus, each: Watched, alarm: Alarm) -> bool:
    spec = inputs.framework.spec
    if each.task.deletion_pending:
        return False
    if each.is_open and admission.is_placing_behind_gate(inputs, status):
        return True  # nothing has started
    if not moves.may_move(spec, each.role):
        return False
    if outcome := each.task.attempt_status.completion_status:
        is_open_to_doubt = claims.is_plain_failure(outcome) or outcome.code == codes.POD_DELETED.number
        return is_open_to_doubt and watched.is_news(inputs, each.role, each.task)
    if alarm.action is Action.EVICT or _makes_no_steps(inputs, status):
        return True
    # The queue goes by the stored status.
    stored = inputs.framework.status and inputs.framework.status.attempt_status.task(each.role, each.task.index)
    signal = stored and stored.attempt_status.node_signal
    return bool(signal and signal.is_due) and _has_room(inputs, status, each.task.attempt_status.pod_node_name or "")


def _makes_no_steps(inputs: Inputs, status: FrameworkStatus) -> bool:
    """A job that tells no steps is taken to be at work."""
    progress, detects_hangs = status.progress, (inputs.framework.spec.recovery or Recovery()).detects_hangs
    if detects_hangs or not (progress and progress.step is not None and status.activity is Activity.RUNNING):
        return bool(status.attempt_status.hang)
    return inputs.now >= max(progress.time, status.attempt_status.run_start).timestamp() + times.NO_STEP_SEC
