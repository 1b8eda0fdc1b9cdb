"""The barrier that `discovery.barrier` adds.

It never talks to the API server. Once every task has an address, the controller puts the Framework into the attempt's
ConfigMap, which the barrier has mounted. So it runs under any service account, and nobody gains a permission.
"""

import gzip
import hashlib

from framework_controller.api import barrier
from framework_controller.api.addresses import is_full, tasks_in_spec, usable_address
from framework_controller.api.framework import Framework
from framework_controller.api.status import FrameworkAttempt
from framework_controller.reconcile.template import Json, add_volume, objects, part
from framework_controller.reconcile.turn import Turn

_FEED_DIRECTORY = "/mnt/frameworkbarrier-feed"
_SETTINGS = ("BARRIER_CHECK_TIMEOUT_SEC",)


def is_wanted(framework: Framework) -> bool:
    return framework.spec.discovery is not None and framework.spec.discovery.barrier


def add(turn: Turn, spec: Json, attempt: FrameworkAttempt) -> None:
    first = next(iter(objects(spec, "containers", "spec.")), {})
    path = "spec.containers[0]."
    security = {
        "runAsNonRoot": True,
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    if part(spec, "securityContext", dict, "spec.").get("runAsUser") == 0:
        security["runAsUser"] = 65532
    # An init container's share is reused by the others, so this adds nothing, suits quotas and keeps the QoS class.
    resources = {
        key: {name: amount for name, amount in amounts.items() if name in ("cpu", "memory")}
        for key, amounts in part(first, "resources", dict, path).items()
        if key in ("requests", "limits") and isinstance(amounts, dict)
    }
    variables = [each for each in objects(first, "env", path) if each.get("name") in _SETTINGS]
    container = {
        "name": barrier.ADDED_CONTAINER,
        "image": turn.settings.barrier_image,
        "env": [*variables, {"name": barrier.FEED_VARIABLE, "value": f"{_FEED_DIRECTORY}/{barrier.FEED_KEY}"}],
        "resources": resources,
        "securityContext": security,
        "volumeMounts": [{"name": "frameworkbarrier-feed", "mountPath": _FEED_DIRECTORY}],
    }
    objects(spec, "initContainers", "spec.").append(container)  # last, so that the others' work overlaps the wait
    add_volume(spec, {"name": "frameworkbarrier", "emptyDir": {}}, barrier.DIRECTORY)
    spec["volumes"].append({"name": "frameworkbarrier-feed", "configMap": {"name": attempt.config_map_name}})


def fingerprint(framework: Framework) -> str | None:
    """Of the stored addresses, if every task has one."""
    if not (framework.status and is_full(framework.status.addressed_tasks)):
        return None
    digest = hashlib.sha256()
    for role, _, task in tasks_in_spec(framework.spec, framework.status):
        if not (task and (address := usable_address(task))):
            return None
        digest.update(f"{role} {task.attempt_status.pod_uid} {address}\n".encode())
    return digest.hexdigest()[:16]


def feed(framework: Framework) -> bytes:
    return gzip.compress(framework.document(framework.status), compresslevel=5, mtime=0)
