"""How the children in the cache stand to those that a status names."""

from enum import Enum, auto

from framework_controller.api import names
from framework_controller.api.core import Pod
from framework_controller.api.status import FrameworkAttempt, FrameworkStatus, State
from framework_controller.reconcile.model import facts
from framework_controller.reconcile.model.children import AnyChild, Cached, Children, Presence
from framework_controller.reconcile.model.expectations import is_live_pod
from framework_controller.reconcile.model.inputs import Inputs

_BEING_CREATED = (State.CREATION_PENDING, State.CREATION_REQUESTED)


class ConfigMapIs(Enum):
    NOT_CREATED = auto()
    AWAITED = auto()  # created, and the watch has yet to show it
    PRESENT = auto()
    UNCONFIRMED = auto()  # missing from the cache, so the API server is asked
    DELETED = auto()


class Leftover(Enum):
    """What keeps an attempt that has its outcome from being complete."""

    UNCONFIRMED = auto()  # its child is missing from the cache, so the API server is asked
    CHILD = auto()
    STRAY = auto()  # a live pod of the same name
    UNANSWERED_CREATE = auto()


def awaits_watch(state: State, cached: Cached[AnyChild]) -> bool:
    return cached.presence is Presence.REPLIED and state in _BEING_CREATED


def is_unconfirmed(cached: Cached[AnyChild] | None) -> bool:
    """For a child whose UID the status has."""
    return cached is None or cached.presence is Presence.LOST


def config_map_is(inputs: Inputs, status: FrameworkStatus) -> ConfigMapIs:
    attempt = status.attempt_status
    if attempt.config_map_uid is None:
        return ConfigMapIs.NOT_CREATED
    cached = inputs.children.config_maps.find(attempt.config_map_name, attempt.config_map_uid)
    if cached and (cached.first_ending or cached.presence is Presence.GONE):
        return ConfigMapIs.DELETED
    if cached is None or is_unconfirmed(cached):
        return ConfigMapIs.UNCONFIRMED
    return ConfigMapIs.AWAITED if awaits_watch(status.state, cached) else ConfigMapIs.PRESENT


def leftover(inputs: Inputs, children: Children[AnyChild], name: str, uid: str | None) -> Leftover | None:
    if uid is not None:
        cached = children.find(name, uid)
        if cached is None or is_unconfirmed(cached):
            return Leftover.UNCONFIRMED
        if cached.present and not (isinstance(cached.latest, Pod) and is_kept(inputs, cached.latest)):
            return Leftover.CHILD
    if any(is_live_pod(each.existing, inputs.framework.metadata.uid) for each in children.named(name)):
        return Leftover.STRAY
    return Leftover.UNANSWERED_CREATE if name in inputs.expectations.unanswered else None


def is_kept(inputs: Inputs, pod: Pod) -> bool:
    """With `keepPods`, a finished pod passes from the ConfigMap to the Framework, and so outlasts its attempt."""
    return pod.finished and not pod.metadata.deleting and pod.metadata.controlled_by(inputs.framework.metadata.uid)


def stray_pods(inputs: Inputs, attempt: FrameworkAttempt) -> list[Cached[Pod]]:
    """Our pods that no task names: kept from an earlier attempt, or made by a create that had been given up on."""
    if not inputs.children.pods:
        return []
    recorded = set().union(*(inputs.of_each(role, facts.pod_uid) for role in attempt.roles))
    owners = inputs.framework.metadata.uid, attempt.config_map_uid
    return [
        cached
        for cached in inputs.children.pods
        if cached.uid not in recorded
        and (pod := cached.existing)
        and any(map(pod.metadata.controlled_by, owners))
        and pod.metadata.annotations.get(names.POD_NAME) == cached.name
    ]
