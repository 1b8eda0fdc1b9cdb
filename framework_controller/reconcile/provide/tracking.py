"""Keep the children that the status names in sight."""

from collections.abc import Iterator

from framework_controller.api import names
from framework_controller.api.status import CHILDLESS_STATES, FrameworkAttempt
from framework_controller.reconcile.model.actions import LookUp, Patch
from framework_controller.reconcile.model.children import AnyChild, Children, Presence
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.ownership import is_unconfirmed


def of_recorded_children(inputs: Inputs, attempt: FrameworkAttempt) -> Iterator[LookUp | Patch]:
    config_maps, pods = inputs.children.config_maps, inputs.children.pods
    if attempt.config_map_uid and (
        need := _track(inputs, config_maps, attempt.config_map_name, attempt.config_map_uid)
    ):
        yield need
    for task in inputs.steady.all_unsteady(attempt):
        own = task.attempt_status
        if (
            own.pod_uid
            and task.state not in CHILDLESS_STATES
            and (need := _track(inputs, pods, own.pod_name, own.pod_uid))
        ):
            yield need


def _track(inputs: Inputs, children: Children[AnyChild], name: str, uid: str) -> LookUp | Patch | None:
    """Ask about one that the cache lacks. If it has only lost the label that the watch selects, put that back."""
    cached = children.find(name, uid)
    if cached is None or is_unconfirmed(cached):
        return LookUp(children.kind, name, uid)
    if cached.presence is Presence.REPLIED and cached.latest:
        label = {names.FRAMEWORK_NAME: inputs.framework.metadata.name}
        if not label.items() <= cached.latest.metadata.labels.items():
            return Patch(children.kind, name, uid, "label", {"metadata": {"labels": label}})
    return None
