"""Why one pod waits. The texts leave out what flickers, such as back-off times, since each change costs a write."""

import re

from framework_controller.api.core import ContainerStatus, Pod
from framework_controller.reconcile.explain.cause import Cause, last_line
from framework_controller.reconcile.gang import gate
from framework_controller.reconcile.turn import Turn

_OVERDUE_SEC = 3
_UNNOTICED_SEC = 30
_RECOVERED_SEC = 10

_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError")
_ORDINARY_WAITS = ("", "ContainerCreating", "PodInitializing")
_BACK_OFF = re.compile(r'^Back-off pulling image "[^"]*": (ErrImagePull: )?')
_SCHEDULER_ASIDES = re.compile(r"( no new claims to deallocate,)? preemption: .*")


def cause(turn: Turn, pod: Pod, warning: str) -> Cause | None:
    """`warning` is the latest Event about its volumes or its network."""
    if pod.metadata.deleting:
        return _stuck_terminating(turn, pod)
    if not pod.spec.node_name and pod.status.phase == "Pending":
        return _unplaced(turn, pod)
    if warning and pod.status.phase == "Pending" and not pod.has_condition("PodReadyToStartContainers"):
        return Cause("PodSetupFailed", warning)
    return next((found for container in pod.containers if (found := _of_container(turn, container))), None)


def scheduler_refusal(pod: Pod) -> str | None:
    scheduled = pod.condition("PodScheduled")
    if scheduled is None or scheduled.status != "False":
        return None
    return _SCHEDULER_ASIDES.sub("", scheduled.message or scheduled.reason)


def _unplaced(turn: Turn, pod: Pod) -> Cause | None:
    if refusal := scheduler_refusal(pod):
        return Cause("Unschedulable", f"no node: {refusal}")
    created = pod.metadata.creation_timestamp
    if created and turn.reached(created.timestamp() + _UNNOTICED_SEC):
        return Cause("SchedulerSilent", f'the scheduler "{pod.spec.scheduler_name}" has not answered; is it running?')
    return None


def _stuck_terminating(turn: Turn, pod: Pod) -> Cause | None:
    metadata = pod.metadata
    if not (metadata.deletion_timestamp and turn.reached(metadata.deletion_timestamp.timestamp() + _OVERDUE_SEC)):
        return None
    if metadata.finalizers:
        culprit = f"its finalizer {', '.join(metadata.finalizers)} holds it"
    else:
        culprit = f"the node {pod.spec.node_name} has not confirmed its end"
    return Cause("PodStuckTerminating", f"pod {metadata.name} is stuck terminating: {culprit}")


def _of_container(turn: Turn, container: ContainerStatus) -> Cause | None:
    state, name = container.state, f"container {container.name}"
    waiting = state.waiting
    if waiting and waiting.reason in _PULL_FAILURES:
        return Cause("ImagePullFailed", f"{name} has no image: {_BACK_OFF.sub('', waiting.message)}")
    if waiting and waiting.reason not in (*_ORDINARY_WAITS, "CrashLoopBackOff"):
        at_gate = gate.KEY_PREFIX in waiting.message
        return (
            None
            if at_gate
            else Cause("ContainerConfigError", f"{name} cannot start: {waiting.message or waiting.reason}")
        )
    crash = state.terminated or container.last_state.terminated
    if not (crash and crash.exit_code and (container.restart_count or waiting)):
        return None
    started = state.running and state.running.started_at
    if started and turn.reached(started.timestamp() + _RECOVERED_SEC):
        return None
    words = f": {last_line(crash.message)}" if crash.message.strip() else ""
    return Cause("CrashLoop", f"{name} keeps crashing, with exit code {crash.exit_code} ({crash.reason}){words}")
