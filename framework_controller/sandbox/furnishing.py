"""The objects that a fresh sandbox holds, so that a manifest runs in it as it is."""

from framework_controller.api import names
from framework_controller.kube.blocking import Json
from framework_controller.sandbox import images
from framework_controller.sandbox.layout import NODE_HOST, NODE_SHARED, NODE_WORKSPACE

BARRIER_ACCOUNT = "frameworkbarrier"
SHARED_CLAIM = "shared"

_RBAC = "rbac.authorization.k8s.io"
_ADMISSION = "admissionregistration.k8s.io/v1beta1"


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


def image_policy() -> list[Json]:
    """Pods never pull, as there is no registry, and those of the Python images get the environment mounted."""
    mutations = [
        *(_never_pull(field) for field in ("containers", "initContainers")),
        *_mount("sandbox-python", str(NODE_HOST), images.HOST_MOUNT, (images.PYTHON, images.BARRIER)),
        *_mount("sandbox-workspace", str(NODE_WORKSPACE), images.WORKSPACE_MOUNT, (images.PYTHON,)),
    ]
    pods = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    policy = {
        "matchConstraints": {"resourceRules": [pods]},
        "reinvocationPolicy": "Never",
        "mutations": [
            {"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": each}} for each in mutations
        ],
    }
    metadata = {"name": "sandbox-images"}
    return [
        {"apiVersion": _ADMISSION, "kind": "MutatingAdmissionPolicy", "metadata": metadata, "spec": policy},
        {
            "apiVersion": _ADMISSION,
            "kind": "MutatingAdmissionPolicyBinding",
            "metadata": metadata,
            "spec": {"policyName": metadata["name"]},
        },
    ]


def _never_pull(field: str) -> str:
    return _patch_containers(field, "true", "imagePullPolicy: 'Never'")


def _mount(volume: str, source: str, target: str, repositories: tuple[str, ...]) -> list[str]:
    spellings = [
        f"{registry}{name}{tag}" for name in repositories for registry in ("", "docker.io/") for tag in ("", ":latest")
    ]
    uses_image = f"c.?image.orValue('') in {spellings}"
    all_containers = "(object.spec.?containers.orValue([]) + object.spec.?initContainers.orValue([]))"
    host_path = f"Object.spec.volumes{{name: '{volume}', hostPath: Object.spec.volumes.hostPath{{path: '{source}'}}}}"
    mount = f"volumeMounts{{name: '{volume}', mountPath: '{target}', readOnly: true}}"
    with_volume = f"Object{{spec: Object.spec{{volumes: [{host_path}]}}}}"
    return [
        f"{all_containers}.exists(c, {uses_image}) ? {with_volume} : Object{{}}",
        *(
            _patch_containers(field, uses_image, f"volumeMounts: [Object.spec.{field}.{mount}]")
            for field in ("containers", "initContainers")
        ),
    ]


def _patch_containers(field: str, condition: str, change: str) -> str:
    patched = f"object.spec.{field}.filter(c, {condition}).map(c, Object.spec.{field}{{name: c.name, {change}}})"
    return f"has(object.spec.{field}) ? Object{{spec: Object.spec{{{field}: {patched}}}}} : Object{{}}"
