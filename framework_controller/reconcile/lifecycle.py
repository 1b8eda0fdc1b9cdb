"""The state machine that Frameworks and tasks share. The child is the ConfigMap or the pod.

    CreationPending -> CreationRequested -> Preparing <-> Running        no outcome yet
           |                  |                 |            |
           +------------------+--------+--------+------------+           `end`: the outcome is set, once
                                       v
                DeletionPending -> DeletionRequested -> Deleting         `dispose`: the child is removed
                                       v
                                AttemptCompleted -> Completed
                                       |
                                       +-> CreationPending of the next attempt

A turn may pass through several states. The outcome is stored before the child, its evidence, is deleted.
"""

from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeVar

from msgspec.structs import replace

from framework_controller.api import names
from framework_controller.api.core import Pod
from framework_controller.api.status import FrameworkStatus, Outcome, State, TaskStatus
from framework_controller.reconcile.children import AnyChild, Children, Presence, Sighting
from framework_controller.reconcile.plan import Delete, LookUp, Patch
from framework_controller.reconcile.turn import Turn

Holder = TypeVar("Holder", FrameworkStatus, TaskStatus)


def with_attempt(holder: Holder, **changes: Any) -> Holder:
    return replace(holder, attempt_status=replace(holder.attempt_status, **changes))


def move(turn: Turn, holder: Holder, state: State) -> Holder:
    if holder.state is state:
        return holder
    holder = replace(holder, state=state, transition_time=turn.stamp)
    if state is State.RUNNING and holder.attempt_status.run_time is None:
        return with_attempt(replace(holder, run_time=holder.run_time or turn.stamp), run_time=turn.stamp)
    if state is State.ATTEMPT_COMPLETED:
        return with_attempt(holder, completion_time=turn.stamp)
    if state is State.COMPLETED:
        retries = replace(holder.retry_policy_status, retry_delay_sec=None)
        return replace(holder, completion_time=turn.stamp, retry_policy_status=retries)
    return holder


def end(turn: Turn, holder: Holder, outcome: Outcome, finished_at: datetime | None = None) -> Holder:
    if holder.attempt_status.completion_status is not None:
        return holder
    turn.has_new_outcome = True
    turn.urgent |= not (outcome.succeeded and isinstance(holder, TaskStatus))  # nobody waits for one task's success
    holder = with_attempt(holder, completion_status=outcome, finish_time=finished_at or turn.stamp)
    return move(turn, holder, State.DELETION_PENDING)


def locate(
    turn: Turn, children: Children[AnyChild], name: str, uid: str | None, is_ours: Callable[[AnyChild], bool]
) -> Sighting[AnyChild] | None:
    """The recorded child, or one to adopt. Asks the server about a child that is out of sight."""
    sighting = children.find(name, uid) if uid else children.adoptable(name, is_ours)
    uid = sighting.uid if sighting else uid
    if uid and (sighting is None or sighting.presence is Presence.LOST):
        turn.act(LookUp(children.kind, name, uid))
    elif sighting and sighting.latest and sighting.presence is Presence.REPLIED:
        label = sighting.latest.metadata.labels.get(names.FRAMEWORK_NAME)
        if label != turn.framework.metadata.name:
            labels = {names.FRAMEWORK_NAME: turn.framework.metadata.name}
            turn.patch(Patch(children.kind, name, sighting.uid, "label", {"metadata": {"labels": labels}}))
    return sighting


def awaits_watch(holder: Holder, sighting: Sighting[AnyChild]) -> bool:
    return sighting.presence is Presence.REPLIED and holder.state in (State.CREATION_PENDING, State.CREATION_REQUESTED)


def await_watch(turn: Turn, holder: Holder, on_timeout: Outcome) -> Holder:
    holder = move(turn, holder, State.CREATION_REQUESTED)
    if turn.reached(holder.transition_time.timestamp() + turn.settings.creation_timeout_sec):
        return end(turn, holder, on_timeout)
    return holder


def may_create(turn: Turn, children: Children[AnyChild], name: str, group: str) -> bool:
    if turn.framework.metadata.deleting or not turn.has_room or children.is_taken(name):
        return False
    return turn.is_free(group) and turn.is_free(name)


def dispose(
    turn: Turn, holder: Holder, children: Children[AnyChild], name: str, uid: str | None, force_after_sec: int | None
) -> Holder:
    """Remove the child of an attempt that has its outcome."""
    if uid is not None:
        sighting = children.find(name, uid)
        if sighting is None or sighting.presence is Presence.LOST:
            return holder  # `locate` is asking the server
        if sighting.present and _guards_name(turn, children, sighting):
            return holder
        if sighting.present:
            return move(turn, holder, delete(turn, children, sighting, force_after_sec))
    if any(_is_live_pod(turn, each) for each in children.named(name)):
        return holder  # a stray, which is being removed
    if name not in children.doubts:
        return move(turn, holder, State.ATTEMPT_COMPLETED)
    if turn.reached(children.doubts[name]):
        turn.act(LookUp(children.kind, name, None))
    return holder


def _is_live_pod(turn: Turn, sighting: Sighting[AnyChild]) -> bool:
    pod = sighting.latest
    if not (sighting.present and isinstance(pod, Pod)) or pod.finished:
        return False
    return pod.metadata.annotations.get(names.FRAMEWORK_UID) == turn.framework.metadata.uid


def _guards_name(turn: Turn, children: Children[AnyChild], sighting: Sighting[AnyChild]) -> bool:
    """A finished pod stays while a create is in doubt. Once its name is free, that create would run it again."""
    finished = isinstance(sighting.latest, Pod) and sighting.latest.verdict is not None
    return finished and sighting.name in children.doubts and not turn.reached(children.doubts[sighting.name])


def delete(
    turn: Turn, children: Children[AnyChild], sighting: Sighting[AnyChild], force_after_sec: int | None
) -> State:
    began = sighting.latest.metadata.deletion_began if sighting.latest else None
    if began is not None:
        if force_after_sec is not None and not sighting.deletion_forced and turn.reached(began + force_after_sec):
            turn.act(Delete(children.kind, sighting.name, sighting.uid, force=True))
        return State.DELETING
    if sighting.deletion_asked:
        return State.DELETION_REQUESTED
    turn.act(Delete(children.kind, sighting.name, sighting.uid))
    return State.DELETION_PENDING


def delete_stray(
    turn: Turn, children: Children[AnyChild], sighting: Sighting[AnyChild], force_after_sec: int | None = None
) -> None:
    """Remove a child that the status does not know: a create that was given up on, and landed after all."""
    if delete(turn, children, sighting, force_after_sec) is State.DELETION_PENDING:
        turn.urgent = True  # the write's resourceVersion proves that this status is the latest
