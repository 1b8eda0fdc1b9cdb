"""The attempt's ConfigMap, through which pods are told things: that the gang is admitted, or where peers are.

A kubelet notices a change by itself in 10 to 90 s. Annotating a pod, here called a nudge, makes it look at once.
"""

import base64
from collections.abc import Iterator, Sequence

from framework_controller.api import names
from framework_controller.api.core import Pod
from framework_controller.api.status import FrameworkAttempt, FrameworkStatus, State
from framework_controller.pods import manifests
from framework_controller.pods.template import Json
from framework_controller.reconcile import admission, features
from framework_controller.reconcile.blockers import requests as request_blockers
from framework_controller.reconcile.model.actions import Create, Patch
from framework_controller.reconcile.model.blocker import Blocker
from framework_controller.reconcile.model.children import Kind, Presence
from framework_controller.reconcile.model.feature import ConfigMapEntry, Feature, Need
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.model.timing import Recheck

_NUDGES = 5  # a nudge may reach the kubelet before the change of the ConfigMap does


def creation(inputs: Inputs, status: FrameworkStatus) -> Iterator[Create | Blocker]:
    framework, attempt = inputs.framework, status.attempt_status
    if framework.spec.is_held or framework.metadata.deleting or admission.is_queued(inputs, status):
        return
    if inputs.children.config_maps.is_taken(attempt.config_map_name):
        yield request_blockers.name_taken(Kind.CONFIG_MAP, attempt.config_map_name)
        return
    entries = [entry for entry in _entries(inputs, None, features.of(framework)) if entry.value is not None]
    manifest = manifests.config_map(framework.metadata, attempt) | _content(entries)
    yield Create(Kind.CONFIG_MAP, attempt.config_map_name, manifest)


def updates(inputs: Inputs, attempt: FrameworkAttempt, active: Sequence[Feature]) -> Iterator[Patch | Recheck]:
    stored = inputs.framework.status
    cached = inputs.children.config_maps.find(attempt.config_map_name, attempt.config_map_uid)
    if not (cached and cached.latest and stored and stored.attempt_status.config_map_uid == cached.uid):
        return
    entries, data = _entries(inputs.at(stored), stored, active), cached.latest.data
    if changed := [entry for entry in entries if data.get(entry.key) != entry.value]:
        yield Patch(Kind.CONFIG_MAP, cached.name, cached.uid, "update", _content(changed))
        return
    awaited = [entry for entry in entries if entry.need and entry.value is not None]
    if awaited and cached.presence is Presence.WATCHED:
        for task in attempt.tasks_in(State.PREPARING):
            if (pod := inputs.children.pod_of(task)) and pod.spec.node_name:
                yield from _nudge(inputs, pod, awaited)


def _entries(inputs: Inputs, stored: FrameworkStatus | None, active: Sequence[Feature]) -> list[ConfigMapEntry]:
    of_features = (entry for feature in active for entry in feature.config_map_entries(inputs, stored))
    return [*of_features, *admission.config_map_entries(inputs, stored)]


def _content(changed: list[ConfigMapEntry]) -> Json:
    patch: Json = {"data": {entry.key: entry.value for entry in changed}}
    for entry in changed:
        if entry.attachment:
            key, content = entry.attachment
            encoded = None if entry.value is None else base64.b64encode(content()).decode()
            patch.setdefault("binaryData", {})[key] = encoded
    return patch


def _nudge(inputs: Inputs, pod: Pod, awaited: list[ConfigMapEntry]) -> Iterator[Patch | Recheck]:
    """Once for each change that the pod will need, and then at growing intervals while it is seen to wait."""
    need = max(entry.need(pod) for entry in awaited if entry.need)
    if need is Need.NONE:
        return
    news = " ".join(f"{entry.key}={entry.value}" for entry in awaited)
    if (last := inputs.expectations.nudges.get(pod.metadata.uid)) and last.news == news:
        if need is not Need.NOW or last.times >= _NUDGES:
            return
        if inputs.now < (due := last.at + (1 << last.times)):
            yield Recheck(due)
            return
    patch = {"metadata": {"annotations": {names.NUDGE_ANNOTATION: f"{inputs.now:.3f}"}}}
    yield Patch(Kind.POD, pod.metadata.name, pod.metadata.uid, "nudge", patch, news)
