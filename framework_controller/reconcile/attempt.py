"""One attempt of a Framework: its ConfigMap, its tasks, and its outcome."""

from collections.abc import Callable

from msgspec.structs import replace

from framework_controller.api import codes, names
from framework_controller.api.core import ConfigMap
from framework_controller.api.spec import ExecutionType
from framework_controller.api.status import (
    CHILDLESS_STATES,
    FrameworkAttempt,
    FrameworkOutcome,
    FrameworkStatus,
    RoleStatus,
    State,
    TaskOutcome,
    TaskStatus,
)
from framework_controller.reconcile import completion, controls, evidence, launch, lifecycle, rescale, task
from framework_controller.reconcile.children import Presence
from framework_controller.reconcile.gang import placement
from framework_controller.reconcile.lifecycle import end, move, with_attempt
from framework_controller.reconcile.turn import Turn

_STOPPED = codes.STOPPED.outcome(FrameworkOutcome, "The Framework was asked to stop")
_DELETED = codes.CONFIG_MAP_DELETED.outcome(FrameworkOutcome, "The attempt's ConfigMap was deleted by someone else")
_NEVER_SEEN = codes.CONFIG_MAP_NEVER_SEEN.outcome(
    FrameworkOutcome, "The attempt's ConfigMap was created, but the watch never showed it"
)
_ATTEMPT_ENDED = codes.ATTEMPT_ENDED.outcome(TaskOutcome, "Stopped because the Framework's attempt ended")

_ACTIVE_STATES = (State.PREPARING, State.RUNNING)


def new_attempt(turn: Turn, number: int) -> FrameworkAttempt:
    return FrameworkAttempt(
        id=number,
        start_time=turn.stamp,
        config_map_name=names.config_map_name(turn.framework.metadata.name),
        task_role_statuses=rescale.follow_spec(turn, ()),
    )


def run(turn: Turn, status: FrameworkStatus) -> FrameworkStatus:
    """Take the attempt as far as it can go now, which is AttemptCompleted at most."""
    specs = {role.name: role.task for role in turn.framework.spec.task_roles}
    status = _observe_config_map(turn, status)
    owner = status.attempt_status
    status = _each_task(status, lambda role, each: task.observe(turn, owner, role.name, each, specs.get(role.name)))
    status = placement.follow_outcome(turn, _decide(turn, status))
    owner = status.attempt_status
    if ending := owner.completion_status is not None:
        status = _each_task(status, lambda _, each: end(turn, each, _ATTEMPT_ENDED))
        specs.clear()
    status = _each_task(status, lambda role, each: task.advance(turn, owner, role, each, specs.get(role.name)))
    status = with_attempt(status, task_role_statuses=rescale.drop_scaled_away(turn, status.attempt_status.roles))
    status = evidence.collect(turn, status)
    attempt = status.attempt_status
    has_strays = _delete_stray_pods(turn, attempt)

    if ending:
        # Pods are deleted directly and first: the garbage collector is slow, and only the backstop.
        if has_strays or any(each.state is not State.COMPLETED for each in attempt.tasks):
            return status
        config_maps = turn.observed.config_maps
        status = lifecycle.dispose(turn, status, config_maps, attempt.config_map_name, attempt.config_map_uid, None)
        return placement.follow_outcome(turn, status)
    if status.state is State.CREATION_PENDING and not (has_strays or attempt.config_map_uid):
        launch.config_map(turn, status)
    elif status.state in _ACTIVE_STATES and _config_map_is_present(turn, attempt):
        status = launch.tasks(turn, status)
    return status


def needed_uids(status: FrameworkStatus) -> set[str | None]:
    """The children that the status still waits for. What is known of any others can be forgotten."""
    attempt = status.attempt_status
    if status.state in CHILDLESS_STATES:
        return set()
    pods = {each.attempt_status.pod_uid for each in attempt.tasks if each.state not in CHILDLESS_STATES}
    return pods | {attempt.config_map_uid}


def _observe_config_map(turn: Turn, status: FrameworkStatus) -> FrameworkStatus:
    attempt = status.attempt_status

    def is_ours(config_map: ConfigMap) -> bool:
        owned = config_map.metadata.controlled_by(turn.framework.metadata.uid)
        return owned and config_map.metadata.annotations.get(names.FRAMEWORK_ATTEMPT_ID) == str(attempt.id)

    config_maps, uid = turn.observed.config_maps, attempt.config_map_uid
    if uid is None:
        adoptable = config_maps.adoptable(attempt.config_map_name, is_ours)
        if (uid := adoptable.uid if adoptable else _config_map_of_pods(turn, attempt)) is None:
            return status
        status = with_attempt(status, config_map_uid=uid, instance_uid=names.instance_uid(attempt.id, uid))
    sighting = lifecycle.locate(turn, config_maps, attempt.config_map_name, uid, is_ours)
    if sighting is None or attempt.completion_status:
        return status
    if sighting.first_ending or sighting.presence is Presence.GONE:
        return end(turn, status, _DELETED)
    if lifecycle.awaits_watch(status, sighting):
        return lifecycle.await_watch(turn, status, _NEVER_SEEN)
    return status if status.state in _ACTIVE_STATES else move(turn, status, State.PREPARING)


def _config_map_of_pods(turn: Turn, attempt: FrameworkAttempt) -> str | None:
    """Pods are made before their ConfigMap's UID is stored, so after a restart they may be its only trace."""
    ours = {names.FRAMEWORK_UID: turn.framework.metadata.uid, names.FRAMEWORK_ATTEMPT_ID: str(attempt.id)}
    notes = (sighting.latest.metadata.annotations for sighting in turn.observed.pods if sighting.latest)
    return next((each.get(names.CONFIGMAP_UID) for each in notes if ours.items() <= each.items()), None)


def _decide(turn: Turn, status: FrameworkStatus) -> FrameworkStatus:
    """Rescale, then judge, so that an edit of both a role's size and its policy is judged as one."""
    framework = turn.framework
    if status.attempt_status.completion_status:
        return status
    if framework.spec_problem:
        return end(turn, status, codes.POD_INVALID.outcome(FrameworkOutcome, f"Invalid {framework.spec_problem}"))
    if framework.spec.execution_type is ExecutionType.STOP:
        return end(turn, status, _STOPPED)
    status = with_attempt(status, task_role_statuses=rescale.follow_spec(turn, status.attempt_status.roles))
    if status.state in _ACTIVE_STATES:
        if any(each.state is State.RUNNING for each in status.attempt_status.tasks):
            status = move(turn, status, State.RUNNING)
        if not _config_map_is_present(turn, status.attempt_status):
            return status  # it may have taken the pods with it
        status = placement.yield_if_disturbed(turn, status)
        if outcome := completion.judge(framework.spec, status.attempt_status.roles):
            status = end(turn, status, outcome)
    # Work that is done wins over every limit.
    for step in (controls.enforce, placement.advance, controls.note_admission):
        if status.attempt_status.completion_status is None:
            status = step(turn, status)
    return status


def _config_map_is_present(turn: Turn, attempt: FrameworkAttempt) -> bool:
    sighting = turn.observed.config_maps.find(attempt.config_map_name, attempt.config_map_uid or "")
    return sighting is not None and sighting.present


def _delete_stray_pods(turn: Turn, attempt: FrameworkAttempt) -> bool:
    recorded = {each.attempt_status.pod_uid for each in attempt.tasks}
    timeouts = {role.name: role.pod_graceful_deletion_timeout_sec for role in attempt.roles}
    found = False
    for sighting in turn.observed.pods:
        if sighting.uid in recorded or not sighting.present or sighting.latest is None:
            continue
        metadata = sighting.latest.metadata
        was_kept = metadata.controlled_by(turn.framework.metadata.uid)
        if (was_kept or metadata.controlled_by(attempt.config_map_uid)) and metadata.annotations.get(
            names.POD_NAME
        ) == metadata.name:
            timeout = timeouts.get(metadata.annotations.get(names.TASKROLE_NAME, ""))
            lifecycle.delete_stray(turn, turn.observed.pods, sighting, timeout)
            found = True
    return found


def _each_task(status: FrameworkStatus, step: Callable[[RoleStatus, TaskStatus], TaskStatus]) -> FrameworkStatus:
    roles = tuple(
        replace(role, task_statuses=tuple(step(role, each) for each in role.task_statuses))
        for role in status.attempt_status.roles
    )
    return with_attempt(status, task_role_statuses=roles)
