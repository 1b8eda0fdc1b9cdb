"""Snapshots on a volume. A short-lived pod mounts it, and takes the archive on its standard input."""

import contextlib
import io

from framework_controller.access import remote
from framework_controller.access.errors import FrameworkError
from framework_controller.access.session import Session, any_object
from framework_controller.api import names
from framework_controller.documents.manifest import Json
from framework_controller.kube import following
from framework_controller.kube.blocking import Client
from framework_controller.kube.channels import Streams
from framework_controller.kube.errors import ApiError
from framework_controller.submission import shipping
from framework_controller.submission.listener import Listener
from framework_controller.submission.roles import main_container, pod_spec, roles
from framework_controller.submission.snapshot import Snapshot

START_SEC = 300

_BLOCK = 1 << 16
_LIMITS = {"cpu": "500m", "memory": "128Mi"}
_LIKE_THE_JOBS = ("nodeSelector", "tolerations", "imagePullSecrets", "securityContext", "serviceAccountName")
_FATAL = ("ErrImagePull", "ErrImageNeverPull", "ImagePullBackOff", "InvalidImageName", "CreateContainerConfigError")
# The archive gets its name only once it is whole. If the submit is cut off, the pod's end removes the rest.
_WAIT = """trap 'rm -f "$0"; exit' TERM; while :; do sleep 1; done"""
_RECEIVE = """\
umask 022; mkdir -p "${0%/*}" && cat >"$0" && echo "$2  $0" | sha256sum -c >/dev/null && mv "$0" "$1" && exit
rm -f "$0"; exit 1
"""


def upload(
    session: Session, framework: Json, owner: Json, snapshot: Snapshot, seconds: int, listener: Listener
) -> None:
    source = shipping.source_of(framework)
    assert source
    final = f"/claim/{source.path_on_claim}"
    partial, name = f"{final}.{owner['uid']}", names.label(owner["name"], f"-upload-{owner['uid'][:5]}")
    pods = f"/api/v1/namespaces/{session.namespace}/pods"

    def read() -> bytes:
        listener.progress("Uploading", snapshot.archive.tell(), snapshot.size)
        return snapshot.archive.read(_BLOCK)

    with any_object(session) as api:
        metadata = {"name": name, "ownerReferences": [owner]}
        api.request("POST", pods, {"metadata": metadata, "spec": _pod(framework, source, partial, seconds)})
        try:
            listener.note(f"Starting the pod {name}, to reach the claim {source.claim}")
            _await_start(api, pods, name)
            snapshot.archive.seek(0)
            target, said = remote.Target(name, name, "upload"), io.BytesIO()
            with remote.opened(session) as pod:
                if not pod.execute(target, ["test", "-f", final], Streams(said.write, said.write)):
                    return
                command = ["sh", "-c", _RECEIVE, partial, final, source.digest]
                if pod.execute(target, command, Streams(said.write, said.write, read)):
                    cause = said.getvalue().decode(errors="replace")[:500]
                    raise FrameworkError(f"cannot write the code to the claim {source.claim}: {cause}")
        finally:
            with contextlib.suppress(ApiError):
                api.request("DELETE", f"{pods}/{name}")


def _pod(framework: Json, source: shipping.Source, partial: str, seconds: int) -> Json:
    role = roles(framework)[0]
    like_the_job = shipping.helper(main_container(role))
    container = like_the_job | {"name": "upload", "image": source.image, "command": ["sh", "-c", _WAIT, partial]}
    container["resources"] = {"limits": _LIMITS}
    return {key: value for key, value in pod_spec(role).items() if key in _LIKE_THE_JOBS} | {
        "containers": [container | {"volumeMounts": [{"name": "claim", "mountPath": "/claim"}]}],
        "volumes": [{"name": "claim", "persistentVolumeClaim": {"claimName": source.claim}}],
        "restartPolicy": "Never",
        "activeDeadlineSeconds": seconds,
        "terminationGracePeriodSeconds": 5,
        "automountServiceAccountToken": False,
    }


def _await_start(api: Client, pods: str, name: str) -> None:
    why = "it was deleted"
    for pod in following.follow(api, pods, {"fieldSelector": f"metadata.name={name}"}, START_SEC):
        if pod is None:
            break
        status = pod["status"]
        if status["phase"] == "Running":
            return
        waiting: Json = next((each["state"].get("waiting", {}) for each in status.get("containerStatuses", ())), {})
        told = (each.get("message") for each in (waiting, status, *status.get("conditions", ())))
        why = next(filter(None, told), f"it is still {waiting.get('reason') or status['phase']}")
        if waiting.get("reason") in _FATAL or status["phase"] != "Pending":
            break
    raise FrameworkError(f"the pod {name}, which uploads the code, did not start: {why}")
