"""The objects that a fresh sandbox holds, so that a manifest runs in it as it is."""

from framework_controller.api import names
from framework_controller.kube.blocking import Json
from framework_controller.sandbox import images
from framework_controller.sandbox.layout import NODE_HOST, NODE_SHARED, NODE_WORKSPACE

BARRIER_ACCOUNT = "frameworkbarrier"
SHARED_CLAIM = "shared"

_RBAC = "rbac.authorization.k8s.io"
_CONTAINER_FIELDS = ("containers", "initContainers")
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
        *(_never_pull(field) for field in _CONTAINER_FIELDS),
        *_mount("sandbox-python", str(NODE_HOST), images.HOST_MOUNT, (images.PYTHON, images.BARRIER, images.GIT)),
        *_mount("sandbox-workspace", str(NODE_WORKSPACE), images.WORKSPACE_MOUNT, (images.PYTHON,)),
    ]
    pods = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    policy = {
        "matchConstraints": {"resourceRules": [pods]},
        "reinvocationPolicy": "Never",
        # JSON patches, since the other kind fails on a pod that sets one variable twice.
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": each}} for each in mutations],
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
    return _for_each(field, "true", f"JSONPatch{{op: 'add', path: {_item(field, 'imagePullPolicy')}, value: 'Never'}}")


def _mount(volume: str, source: str, target: str, repositories: tuple[str, ...]) -> list[str]:
    spellings = [
        f"{registry}{name}{tag}" for name in repositories for registry in ("", "docker.io/") for tag in ("", ":latest")
    ]
    uses_image = f"c.?image.orValue('') in {spellings}"
    any_uses = " || ".join(f"object.spec.?{field}.orValue([]).exists(c, {uses_image})" for field in _CONTAINER_FIELDS)
    host_path = f"Object.spec.volumes{{name: '{volume}', hostPath: Object.spec.volumes.hostPath{{path: '{source}'}}}}"
    mount = f"Object.spec.containers.volumeMounts{{name: '{volume}', mountPath: '{target}', readOnly: true}}"
    add_volume = _append("object.spec.volumes", "'/spec/volumes'", host_path)
    return [
        f"{any_uses} ? [{add_volume}] : []",
        *(
            _for_each(field, uses_image, _append("c.volumeMounts", _item(field, "volumeMounts"), mount))
            for field in _CONTAINER_FIELDS
        ),
    ]


def _for_each(field: str, condition: str, patch: str) -> str:
    """A patch for each container `c`, at position `i`, that meets the condition."""
    return f"object.spec.?{field}.orValue([]).transformList(i, c, {condition}, {patch})"


def _item(field: str, key: str) -> str:
    return f"'/spec/{field}/' + string(i) + '/{key}'"


def _append(existing: str, path: str, value: str) -> str:
    to_list = f"JSONPatch{{op: 'add', path: {path} + '/-', value: {value}}}"
    as_list = f"JSONPatch{{op: 'add', path: {path}, value: [{value}]}}"
    return f"(has({existing}) ? {to_list} : {as_list})"
