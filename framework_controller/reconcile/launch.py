"""Create what an attempt lacks: its ConfigMap, then its Service and PodGroup, then its pods."""

from msgspec.structs import replace

from framework_controller.api import codes
from framework_controller.api.spec import TaskSpec
from framework_controller.api.status import FrameworkStatus, RoleStatus, State, TaskOutcome
from framework_controller.reconcile import lifecycle, manifests, pods, signals
from framework_controller.reconcile.children import Kind
from framework_controller.reconcile.discovery import barrier, dns
from framework_controller.reconcile.gang import placement, providers
from framework_controller.reconcile.lifecycle import end, with_attempt
from framework_controller.reconcile.plan import CONFIG_MAP_GROUP, Create, role_group
from framework_controller.reconcile.template import BadTemplate
from framework_controller.reconcile.turn import Turn


def config_map(turn: Turn, status: FrameworkStatus) -> None:
    attempt = status.attempt_status
    name = attempt.config_map_name
    wanted = not turn.framework.spec.is_held and placement.may_create(turn, status)
    if wanted and lifecycle.may_create(turn, turn.observed.config_maps, name, CONFIG_MAP_GROUP):
        manifest = manifests.config_map(turn.framework.metadata, attempt) | {"data": signals.initial_data(turn)}
        turn.act(Create(Kind.CONFIG_MAP, name, manifest, CONFIG_MAP_GROUP))


def tasks(turn: Turn, status: FrameworkStatus) -> FrameworkStatus:
    framework, attempt = turn.framework, status.attempt_status
    signals.send(turn, attempt)
    turn.companions = [each for each in (dns.service(turn), providers.pod_group(framework, attempt)) if each]
    stale = [each for each in turn.companions if turn.observed.ensured.get(each.key) != each]
    for companion in stale:
        if not framework.metadata.deleting and turn.is_free(companion.key):
            turn.act(companion)
    if stale or (barrier.is_wanted(framework) and not turn.settings.barrier_image):
        return status
    specs = {role.name: role.task for role in framework.spec.task_roles}
    roles = (_role(turn, status, role, specs[role.name]) if role.name in specs else role for role in attempt.roles)
    return with_attempt(status, task_role_statuses=tuple(roles))


def _role(turn: Turn, status: FrameworkStatus, role: RoleStatus, spec: TaskSpec) -> RoleStatus:
    """Until the server has accepted one of its pods, ask for just one, so that a bad template costs little."""
    group = role_group(role.name)
    proven = group not in turn.observed.holds and any(task.attempt_status.pod_uid for task in role.task_statuses)
    for position, task in enumerate(role.task_statuses):
        attempt = task.attempt_status
        if task.state is not State.CREATION_PENDING:
            continue
        if not turn.has_room:
            break
        if not lifecycle.may_create(turn, turn.observed.pods, attempt.pod_name, group):
            continue
        try:
            manifest = pods.build(turn, status, role, task, spec)
        except BadTemplate as error:
            failed = end(turn, task, codes.POD_INVALID.outcome(TaskOutcome, f"Failed to create the pod: {error}"))
            others = role.task_statuses
            return replace(role, task_statuses=(*others[:position], failed, *others[position + 1 :]))
        turn.act(Create(Kind.POD, attempt.pod_name, manifest, group, (task.instance_uid, attempt.id)))
        if not proven:
            break
    return role
