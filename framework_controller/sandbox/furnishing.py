"""The objects that a fresh sandbox holds, so that a manifest runs in it as it is."""

from framework_controller.api import names
from framework_controller.kube.blocking import Json
from framework_controller.sandbox.layout import NODE_SHARED

BARRIER_ACCOUNT = "frameworkbarrier"
SHARED_CLAIM = "shared"
GPU = "nvidia.com/gpu"
GPU_DRIVER = "gpu.sandbox.localhost"  # and their class

_RBAC = "rbac.authorization.k8s.io"


def barrier_account(namespace: str) -> list[Json]:
    metadata = {"name": BARRIER_ACCOUNT, "namespace": namespace}
    rule = {"apiGroups": [names.GROUP], "resources": [names.PLURAL], "verbs": ["get", "list", "watch"]}
    return [
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata},
        {"apiVersion": f"{_RBAC}/v1", "kind": "Role", "metadata": metadata, "rules": [rule]},
        {
            "apiVersion": f"{_RBAC}/v1",
            "kind": "RoleBinding",
            "metadata": metadata,
            "roleRef": {"apiGroup": _RBAC, "kind": "Role", "name": BARRIER_ACCOUNT},
            "subjects": [{"kind": "ServiceAccount", **metadata}],
        },
    ]


def user_roles() -> list[Json]:
    """The chart's, by which the stock roles `view`, `edit` and `admin` cover Frameworks."""
    reading, writing = ["get", "list", "watch"], ["create", "update", "patch", "delete", "deletecollection"]
    return [
        _aggregated_role(["view"], {names.PLURAL: reading, "frameworkusages": reading}),
        _aggregated_role(["edit", "admin"], {names.PLURAL: reading + writing}),
    ]


def _aggregated_role(into: list[str], verbs: dict[str, list[str]]) -> Json:
    labels = {f"{_RBAC}/aggregate-to-{each}": "true" for each in into}
    rules = [{"apiGroups": [names.GROUP], "resources": [resource], "verbs": own} for resource, own in verbs.items()]
    metadata = {"name": f"sandbox-frameworks-{into[0]}", "labels": labels}
    return {"apiVersion": f"{_RBAC}/v1", "kind": "ClusterRole", "metadata": metadata, "rules": rules}


def shared_claim(namespace: str) -> list[Json]:
    """A claim on the directory that all nodes share."""
    claim, volume = {"name": SHARED_CLAIM, "namespace": namespace}, f"{SHARED_CLAIM}-{namespace}"
    size, modes = {"storage": "1Ti"}, ["ReadWriteMany"]
    return [
        {
            "apiVersion": "v1",
            "kind": "PersistentVolume",
            "metadata": {"name": volume},
            "spec": {"capacity": size, "accessModes": modes, "hostPath": {"path": str(NODE_SHARED)}},
        },
        {
            "apiVersion": "v1",
            "kind": "PersistentVolumeClaim",
            "metadata": claim,
            "spec": {"accessModes": modes, "resources": {"requests": size}, "volumeName": volume},
        },
    ]


def gpu_class() -> Json:
    spec = {"selectors": [{"cel": {"expression": f'device.driver == "{GPU_DRIVER}"'}}], "extendedResourceName": GPU}
    return {"apiVersion": "resource.k8s.io/v1", "kind": "DeviceClass", "metadata": {"name": GPU_DRIVER}, "spec": spec}


def gpu_slice(node: str, count: int) -> Json:
    details = {"attributes": {"productName": {"string": "Pretend"}}, "capacity": {"memory": {"value": "80Gi"}}}
    spec = {
        "driver": GPU_DRIVER,
        "nodeName": node,
        "pool": {"name": node, "generation": 1, "resourceSliceCount": 1},
        "devices": [{"name": f"gpu-{number}", **details} for number in range(count)],
    }
    return {"apiVersion": "resource.k8s.io/v1", "kind": "ResourceSlice", "metadata": {"name": node}, "spec": spec}
