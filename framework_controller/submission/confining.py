"""`--user`, and what the pod security level `restricted` asks of a pod."""

import re

from framework_controller.access.session import Session, any_object
from framework_controller.documents.manifest import Json
from framework_controller.documents.merging import merged
from framework_controller.errors import UserError
from framework_controller.kube.errors import ApiError

USUAL_USER = "1000"
HOME = "/tmp"

# The image may have no such user, and PyTorch and pip then fail to find a name and a home.
VARIABLES = {"HOME": HOME, "USER": "trainer"}


def is_demanded(session: Session, image: str) -> bool:
    """It tries a plain pod, since the level may be the cluster's default, which no label shows."""
    pod = {"metadata": {"generateName": "trial-"}, "spec": {"containers": [{"name": "main", "image": image}]}}
    with any_object(session) as api:
        try:
            api.request("POST", f"/api/v1/namespaces/{session.namespace}/pods", pod, {"dryRun": "All"})
        except ApiError as error:
            return 'violates PodSecurity "restricted' in error.message
    return False


def _ids(user: str) -> tuple[int, int]:
    found = re.fullmatch("([0-9]{1,10})(?::([0-9]{1,10}))?", user)
    if not (found and int(found[1])):
        raise UserError(f"--user {user[:40]!r} must be UID or UID:GID, in numbers, and not root")
    return int(found[1]), int(found[2] or found[1])


def confine(spec: Json, user: str) -> None:
    """Whatever a pod template has set stays."""
    uid, gid = _ids(user)
    of_pod = {"runAsNonRoot": True, "runAsUser": uid, "runAsGroup": gid, "seccompProfile": {"type": "RuntimeDefault"}}
    spec["securityContext"] = merged(of_pod, spec.get("securityContext") or {})
    for container in (*spec.get("initContainers", ()), *spec["containers"]):
        confine_container(container)


def confine_container(container: Json) -> None:
    least = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    container["securityContext"] = merged(least, container.get("securityContext") or {})
