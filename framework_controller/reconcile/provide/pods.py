"""Create the pods that tasks lack, with all that the features add."""

from collections.abc import Iterator, Sequence

from framework_controller.api import admitted, names, wrappable
from framework_controller.api.spec import TaskRole
from framework_controller.api.status import FrameworkStatus, RoleStatus, State
from framework_controller.pods import manifests
from framework_controller.pods.template import BadTemplate, Json, objects
from framework_controller.reconcile import admission
from framework_controller.reconcile.model.actions import Create, RefusePod, TaskAttemptId, creation_key, role_key
from framework_controller.reconcile.model.children import Kind
from framework_controller.reconcile.model.feature import Feature, Member
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.timing import Recheck

_Needs = Iterator[Create | RefusePod | Recheck]


def creations(
    inputs: Inputs, status: FrameworkStatus, roles: Sequence[RoleStatus], active: Sequence[Feature]
) -> _Needs:
    specs = {role.name: role for role in inputs.framework.spec.task_roles}
    for role in roles:
        if role.name in specs:
            yield from _of_role(inputs, status, role, specs[role.name], active)


def _of_role(
    inputs: Inputs, status: FrameworkStatus, role: RoleStatus, spec: TaskRole, active: Sequence[Feature]
) -> _Needs:
    pending = [task for task in inputs.steady.unsteady(role) if task.state is State.CREATION_PENDING]
    queued = set(admitted.waiting_indexes(status, spec) if pending else ())
    if not (pending := [task for task in pending if task.index not in queued]):
        return
    backoffs = inputs.expectations.backoffs
    if (shared := backoffs.get(role_key(role.name))) and inputs.now < shared.until:
        yield Recheck(shared.until)
        return
    # Until the server has accepted one of its pods, ask for just one, so that a bad template costs little.
    is_proven = shared is None and any(task.attempt_status.pod_uid for task in role.task_statuses)
    nodes = admission.chosen_nodes(inputs, status, role, spec)
    for task in pending:
        attempt = task.attempt_status
        if attempt.pod_uid or inputs.children.pods.is_taken(attempt.pod_name):
            continue
        if (own := backoffs.get(creation_key(attempt.pod_name))) and inputs.now < own.until:
            yield Recheck(own.until)
            continue
        attempt_id = TaskAttemptId(task.instance_uid, attempt.id)
        try:
            manifest = _build(inputs, Member(status, role, task, spec.task, nodes.get(task.index)), active)
        except BadTemplate as error:
            yield RefusePod(attempt_id, str(error))
            return
        yield Create(Kind.POD, attempt.pod_name, manifest, role.name, attempt_id)
        if not is_proven:
            return


def _build(inputs: Inputs, member: Member, active: Sequence[Feature]) -> Json:
    attempt, spec = member.status.attempt_status, member.spec
    pod = manifests.draft_pod(inputs.framework.metadata, attempt, member.role, member.task, spec.pod)
    if spec.main_container:
        _mark_main_container(pod, spec.main_container)
    for feature in active:
        feature.change_pod(inputs, member, pod)
    admission.change_pod(inputs, member, pod)  # last, since its gate must hold the containers that features add
    _keep_entrypoint(pod)
    return manifests.finish_pod(pod)


def _keep_entrypoint(pod: Json) -> None:
    """The command, with all that was put in front of it, becomes the arguments of the image's entrypoint."""
    if name := pod["metadata"]["annotations"].get(names.ENTRYPOINT_ANNOTATION):
        for container in objects(pod["spec"], "containers", "spec."):
            own = container.get("args") or []
            if container.get("name") == name and wrappable.has_command(container) and isinstance(own, list):
                container["args"] = container.pop("command") + own


def _mark_main_container(pod: Json, name: str) -> None:
    present = [str(container.get("name")) for container in objects(pod["spec"], "containers", "spec.")]
    if name not in present:
        raise BadTemplate(f"task.mainContainer is {name!r}, but the pod's containers are {', '.join(present)}")
    pod["metadata"]["annotations"][names.MAIN_CONTAINER_ANNOTATION] = name
