"""Why one pod waits. The texts leave out what flickers, such as back-off times, since each change costs a write."""

import functools
import math
import re

from framework_controller import times
from framework_controller.api import names
from framework_controller.api.core import ContainerStatus, Pod
from framework_controller.reconcile.model.blocker import Blocker, last_line

_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError")
_ORDINARY_WAITS = ("", "ContainerCreating", "PodInitializing")
_BACK_OFF = re.compile(r'^Back-off pulling image "[^"]*": (ErrImagePull: )?')
_SCHEDULER_ASIDES = re.compile(r"( no new claims to deallocate,)? preemption: .*")


def of_pod(pod: Pod, warning: str, now: float) -> Blocker | None:
    """`warning` is the latest Event about its volumes or its network."""
    if pod.metadata.deleting:
        return _stuck_terminating(pod)
    if not pod.spec.node_name and pod.status.phase == "Pending":
        return _unplaced(pod)
    if warning and pod.status.phase == "Pending" and not pod.has_condition("PodReadyToStartContainers"):
        return Blocker("PodSetupFailed", warning)
    for container in pod.containers:
        if (found := _of_container(container)) and now < found.shown_until:
            return found
    return None


def on_lost_node(pod: Pod, trouble: str) -> Blocker:
    consequence = "its pod cannot end" if pod.metadata.deleting else "its pod may no longer run"
    return Blocker("NodeLost", f"the node {pod.spec.node_name} {trouble}, so {consequence}")


def scheduler_refusal(pod: Pod) -> str | None:
    scheduled = pod.condition("PodScheduled")
    if scheduled is None or scheduled.status != "False":
        return None
    if gates := ", ".join(each.name for each in pod.spec.scheduling_gates):
        return f"it is held by the scheduling gates {gates}"
    return _without_asides(scheduled.message or scheduled.reason)


@functools.lru_cache(maxsize=64)  # a role's pods are refused in the same words
def _without_asides(message: str) -> str:
    return _SCHEDULER_ASIDES.sub("", message)


def _unplaced(pod: Pod) -> Blocker | None:
    if refusal := scheduler_refusal(pod):
        return Blocker("Unschedulable", f"no node: {refusal}")
    if not (created := pod.metadata.creation_timestamp):
        return None
    text = f'the scheduler "{pod.spec.scheduler_name}" has not answered; is it running?'
    return Blocker("SchedulerSilent", text, shown_from=created.timestamp() + times.SCHEDULER_SILENT_SEC)


def _stuck_terminating(pod: Pod) -> Blocker | None:
    metadata = pod.metadata
    if metadata.deletion_timestamp is None:
        return None
    if metadata.finalizers:
        culprit = f"its finalizer {', '.join(metadata.finalizers)} holds it"
    else:
        culprit = f"the node {pod.spec.node_name} has not confirmed its end"
    text = f"pod {metadata.name} is stuck terminating: {culprit}"
    return Blocker(
        "PodStuckTerminating", text, shown_from=metadata.deletion_timestamp.timestamp() + times.STUCK_TERMINATING_SEC
    )


def _of_container(container: ContainerStatus) -> Blocker | None:
    state, name = container.state, f"container {container.name}"
    waiting = state.waiting
    if waiting and waiting.reason in _PULL_FAILURES:
        return Blocker("ImagePullFailed", f"{name} has no image: {_BACK_OFF.sub('', waiting.message)}")
    if waiting and waiting.reason not in (*_ORDINARY_WAITS, "CrashLoopBackOff"):
        if names.GATE_KEY_PREFIX in waiting.message or names.ORDER_KEY_PREFIX in waiting.message:  # as it should
            return None
        return Blocker("ContainerConfigError", f"{name} cannot start: {waiting.message or waiting.reason}")
    crash = state.terminated or container.last_state.terminated
    if not (crash and crash.exit_code and (container.restart_count or waiting)):
        return None
    started = state.running and state.running.started_at
    words = f": {last_line(crash.message)}" if crash.message.strip() else ""
    text = f"{name} keeps crashing, with exit code {crash.exit_code} ({crash.reason}){words}"
    return Blocker(
        "CrashLoop", text, shown_until=started.timestamp() + times.CRASH_LOOP_OVER_SEC if started else math.inf
    )
