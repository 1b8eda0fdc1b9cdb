"""Reach a job's claims while none of its tasks runs. A short-lived pod mounts them, and runs commands."""

import contextlib
import io
import secrets
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from framework_controller.access import remote
from framework_controller.access.errors import FrameworkError
from framework_controller.access.remote import Remote, Target
from framework_controller.access.session import Session, any_object
from framework_controller.api import names, resources
from framework_controller.documents.manifest import Json
from framework_controller.kube import following
from framework_controller.kube.blocking import Client
from framework_controller.kube.channels import Streams
from framework_controller.kube.errors import ApiError
from framework_controller.submission import shipping
from framework_controller.submission.listener import Listener
from framework_controller.submission.roles import LIKE_THE_JOBS, main_container, pod_spec

_LIMITS = {"cpu": "500m", "memory": "128Mi"}
_FATAL = ("ErrImagePull", "ErrImageNeverPull", "ImagePullBackOff", "InvalidImageName", "CreateContainerConfigError")
_WAIT = """trap 'rm -f "$0"; exit' TERM; while :; do sleep 1; done"""


@dataclass(frozen=True)
class Visitor:
    role: Json  # the pod has its user, and may go where its pods may
    mounts: list[tuple[str, Json]]  # each a claim, and a container's mount without its name
    owner: Json | None
    image: str | None = None  # by default the role's, which its nodes have already
    start_sec: int = 300
    life_sec: int = 3600
    leftover: str = ""  # a file to remove at the end, also if the client is cut off


@dataclass(frozen=True)
class Visit:
    pods: Remote
    target: Target

    def shell(
        self,
        script: str,
        *arguments: str,
        stdin: Callable[[], bytes] | None = None,
        stdout: Callable[[bytes], object] | None = None,
    ) -> str:
        """The arguments are $1 and on. It returns what the script prints, unless `stdout` takes that."""
        said, errors = io.BytesIO(), io.BytesIO()
        streams = Streams(stdout or said.write, errors.write, stdin)
        if code := self.pods.execute(self.target, ["sh", "-c", script, "sh", *arguments], streams):
            raise FrameworkError(errors.getvalue().decode(errors="replace").strip()[:500] or f"exit code {code}")
        return said.getvalue().decode(errors="replace")


@contextlib.contextmanager
def opened(session: Session, job: str, visitor: Visitor, listener: Listener) -> Iterator[Visit]:
    name, pods = names.label(job, f"-visit-{secrets.token_hex(3)}"), f"/api/v1/namespaces/{session.namespace}/pods"
    claims = names.some(dict.fromkeys(claim for claim, _ in visitor.mounts), 3)
    with any_object(session) as api:
        metadata = {"name": name, "ownerReferences": [visitor.owner] if visitor.owner else []}
        api.request("POST", pods, {"metadata": metadata, "spec": _pod(visitor)})
        try:
            listener.note(f"Starting the pod {name}, to reach the claim {claims}")
            if why := _await_start(api, pods, name, visitor.start_sec):
                raise FrameworkError(f"the pod {name}, which is to reach the claim {claims}, did not start: {why}")
            with remote.opened(session) as entered:
                yield Visit(entered, Target(f"the claim {claims}", name, "visit"))
        finally:
            with contextlib.suppress(ApiError):
                api.request("DELETE", f"{pods}/{name}")


def _pod(visitor: Visitor) -> Json:
    main = main_container(visitor.role)
    volumes = {claim: f"claim-{number}" for number, (claim, _) in enumerate(visitor.mounts)}
    container = shipping.helper(main) | {
        "name": "visit",
        "image": visitor.image or main.get("image"),
        "command": ["sh", "-c", _WAIT, visitor.leftover],
        "resources": {"limits": _LIMITS},
        "volumeMounts": [mount | {"name": volumes[claim]} for claim, mount in visitor.mounts],
    }
    pod = {key: value for key, value in pod_spec(visitor.role).items() if key in LIKE_THE_JOBS}
    # Managed clusters give these to a pod that asks for the device, and this one does not.
    devices = [name for name in resources.of_pod(visitor.role["task"]["pod"]) if "/" in name]
    added = [{"key": name, "operator": "Exists", "effect": "NoSchedule"} for name in devices]
    return pod | {
        "tolerations": [*(pod.get("tolerations") or ()), *added],
        "containers": [container],
        "volumes": [{"name": name, "persistentVolumeClaim": {"claimName": claim}} for claim, name in volumes.items()],
        "restartPolicy": "Never",
        "activeDeadlineSeconds": visitor.life_sec,
        "terminationGracePeriodSeconds": 5,
        "automountServiceAccountToken": False,
    }


def _await_start(api: Client, pods: str, name: str, seconds: int) -> str:
    """Why it has not started, or nothing."""
    why = "it was deleted"
    for pod in following.follow(api, pods, {"fieldSelector": f"metadata.name={name}"}, seconds):
        if pod is None:
            break
        status = pod["status"]
        if status["phase"] == "Running":
            return ""
        states = (each["state"] for each in status.get("containerStatuses", ()))
        state: Json = next((each.get("waiting") or each.get("terminated", {}) for each in states), {})
        told = (each.get("message") for each in (state, status, *status.get("conditions", ())))
        why = next(filter(None, told), f"it is still {state.get('reason') or status['phase']}")
        if state.get("reason") in _FATAL or status["phase"] != "Pending" or _is_claim_missing(why):
            break
    return why


def _is_claim_missing(why: str) -> bool:
    return "persistentvolumeclaim" in why and "not found" in why  # the scheduler gives it no reason of its own
