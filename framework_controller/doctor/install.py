"""What can be told without running a job."""

import contextlib
import json
import re
import time
from collections.abc import Iterator
from importlib import metadata

from framework_controller.access.errors import FrameworkError
from framework_controller.access.session import Session, any_object, controller_absent_since
from framework_controller.api import crd, names, presence
from framework_controller.documents.manifest import Json
from framework_controller.kube.errors import ApiError

_OLDEST_KUBERNETES = 1, 30
_UPGRADE = "apply the manifests of this version, as docs/operations.md shows"
_NEEDED = (
    *((verb, names.GROUP, names.PLURAL) for verb in ("create", "list", "watch", "patch", "delete")),
    *((verb, "", "secrets") for verb in ("create", "list")),
    ("get", "", "pods/log"),
    ("create", "", "pods/exec"),
)


def connection(session: Session) -> str:
    with any_object(session) as api:
        version = api.get("/version")["gitVersion"]
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_KUBERNETES:
        raise FrameworkError(
            f"Kubernetes is {version}; upgrade it to {'.'.join(map(str, _OLDEST_KUBERNETES))} or later"
        )
    return f"Kubernetes {version} answers"


def definitions(session: Session) -> str:
    """By the server's published schema, since few users may read a CRD."""
    with any_object(session) as api:
        served = {each["name"] for each in api.get(f"/apis/{names.API_VERSION}")["resources"]}
        if f"{names.PLURAL}/status" not in served:
            raise FrameworkError(
                "the CRD is FrameworkController's, or missing; docs/migration.md shows how to replace it"
            )
        try:
            schemas = api.get(f"/openapi/v3/apis/{names.API_VERSION}")["components"]["schemas"]
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            return "the CRD is installed, but its version cannot be seen"
    theirs: Json = next((each for name, each in schemas.items() if name.endswith(f".{names.KIND}")), {})
    ours = crd.definition()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    known = set(_fields(theirs))
    if lacking := [each for each in _fields(ours) if each.startswith("spec") and each not in known]:
        raise FrameworkError(f"the CRD is older than this frameworkctl, and lacks {names.some(lacking, 2)}; {_UPGRADE}")
    return "the CRD has all that this frameworkctl writes"


def leader(session: Session) -> str:
    if since := controller_absent_since(session):
        raise FrameworkError(
            f"no controller has been at work for {time.time() - since:.0f} s; see why its pods are down, with "
            "`kubectl get pods -A -l app.kubernetes.io/name=framework-controller`"
        )
    ours = metadata.version("framework-controller")
    with any_object(session) as api:
        for namespace in (presence.OF_THE_CLUSTER, session.namespace):
            with contextlib.suppress(ApiError):
                notes = api.get(presence.path(namespace))["metadata"].get("annotations", {})
                if theirs := notes.get(presence.VERSION_ANNOTATION):
                    return f"version {theirs!r:.40} is at work, and this frameworkctl is {ours!r}"
    return "no controller's Lease is overdue"


def permissions(session: Session) -> str:
    with any_object(session) as api:

        def is_allowed(verb: str, group: str, resource: str) -> bool:
            main, _, part = resource.partition("/")
            wish = {"namespace": session.namespace, "verb": verb, "group": group, "resource": main, "subresource": part}
            path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
            return bool(
                json.loads(api.request("POST", path, {"spec": {"resourceAttributes": wish}}))["status"]["allowed"]
            )

        lacking = [f"{verb} {resource}" for verb, group, resource in _NEEDED if not is_allowed(verb, group, resource)]
    if lacking:
        raise FrameworkError(
            f"you may not {names.some(lacking, 3)} in {session.namespace}; ask an admin for the role `edit` there, "
            "or choose another namespace with -n"
        )
    return f"you may run jobs in {session.namespace}"


def _fields(schema: Json, path: str = "") -> Iterator[str]:
    for name, inner in schema.get("items", schema).get("properties", {}).items():
        yield path + name
        yield from _fields(inner, f"{path}{name}.")
