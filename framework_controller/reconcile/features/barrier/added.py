"""The barrier that `discovery.barrier` adds.

It never talks to the API server. Once every task has an address, the controller puts the Framework into the attempt's
ConfigMap, which the barrier has mounted. So it runs under any service account, and nobody gains a permission.
"""

import gzip
import hashlib
from typing import Any

from framework_controller.api import barrier, quantity
from framework_controller.api.addresses import is_full, tasks_in_spec, usable_address
from framework_controller.api.core import ContainerState, Pod
from framework_controller.api.framework import Framework
from framework_controller.api.status import FrameworkAttempt, FrameworkStatus, State
from framework_controller.pods.template import Json, add_volume, objects, part
from framework_controller.reconcile.model.feature import ConfigMapEntry, Need
from framework_controller.reconcile.model.inputs import Settings

_FEED_DIRECTORY = "/mnt/frameworkbarrier-feed"
_ADDRESSES_KEY = ".addresses"
_LEAST = {"cpu": "100m", "memory": "128Mi"}
_SETTINGS = ("BARRIER_CHECK_TIMEOUT_SEC",)


def add(spec: Json, settings: Settings, attempt: FrameworkAttempt) -> None:
    if secret := settings.barrier_image_pull_secret:
        secrets = objects(spec, "imagePullSecrets", "spec.")
        secrets += [{"name": secret}] if {"name": secret} not in secrets else []
    mains = objects(spec, "containers", "spec.")
    first, path = next(iter(mains), {}), "spec.containers[0]."
    security = {
        "runAsNonRoot": True,
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    }
    # Some policies demand a profile and others refuse any, so it has what lets the pod's own container in.
    if isinstance(own := first.get("securityContext"), dict) and "seccompProfile" in own:
        security["seccompProfile"] = own["seccompProfile"]
    if part(spec, "securityContext", dict, "spec.").get("runAsUser") == 0:
        security["runAsUser"] = 65532
    variables = [each for each in objects(first, "env", path) if each.get("name") in _SETTINGS]
    container = {
        "name": barrier.ADDED_CONTAINER,
        "image": settings.barrier_image,
        "env": [*variables, {"name": barrier.FEED_VARIABLE, "value": f"{_FEED_DIRECTORY}/{barrier.FEED_KEY}"}],
        "resources": _resources(mains),
        "securityContext": security,
        "volumeMounts": [{"name": "frameworkbarrier-feed", "mountPath": _FEED_DIRECTORY}],
    }
    objects(spec, "initContainers", "spec.").append(container)  # last, so that the others' work overlaps the wait
    add_volume(spec, {"name": "frameworkbarrier", "emptyDir": {}}, barrier.DIRECTORY)
    spec["volumes"].append({"name": "frameworkbarrier-feed", "configMap": {"name": attempt.config_map_name}})


def _resources(mains: list[Json]) -> Json:
    """The largest that any container asks for, but enough to run in. It sets only what they set.

    An init container's share is reused by the others, so this adds little, suits quotas and keeps the QoS class.
    """
    result: Json = {}
    for name, least in _LEAST.items():
        amounts = [least]
        for key in ("requests", "limits"):  # in this order, so that a limit is never below the request
            if asked := [amount for each in mains if (amount := _asked(each, key, name)) is not None]:
                amounts += asked
                result.setdefault(key, {})[name] = max(amounts, key=lambda amount: quantity.parse(amount) or 0)
    return result


def _asked(container: Json, key: str, name: str) -> Any:
    resources = container.get("resources")
    amounts = resources.get(key) if isinstance(resources, dict) else None
    return amounts.get(name) if isinstance(amounts, dict) else None


def feed(framework: Framework, stored: FrameworkStatus) -> ConfigMapEntry:
    """The whole Framework, which is sent again only when the key beside it says that the addresses have changed."""

    def content() -> bytes:
        return gzip.compress(framework.document(stored), compresslevel=5, mtime=0)

    return ConfigMapEntry(_ADDRESSES_KEY, _fingerprint(framework, stored), _need, (barrier.FEED_KEY, content))


def _fingerprint(framework: Framework, stored: FrameworkStatus) -> str | None:
    """None unless every task has an address."""
    if not is_full(stored.addressed_tasks):
        return None
    digest = hashlib.sha256()
    has_names = framework.spec.discovery and framework.spec.discovery.has_names
    for role, _, task in tasks_in_spec(framework.spec, stored):
        if not (task and (address := usable_address(task))):
            return None
        # A barrier that waits for a peer's name must learn that this peer has completed.
        is_over = " completed" if has_names and task.state is State.COMPLETED else ""
        digest.update(f"{role} {task.attempt_status.pod_uid} {address}{is_over}\n".encode())
    return digest.hexdigest()[:16]


def _need(pod: Pod) -> Need:
    state = next((each.state for each in pod.containers if each.name == barrier.ADDED_CONTAINER), ContainerState())
    return Need.NONE if state.terminated else Need.NOW if state.running else Need.LATER
