"""`update`: new code for a job that has not ended.

The snapshot is stored for later pods and put into those that run. Only then does one write change the job, so a
failure before it leaves the old code running.
"""

import copy
import json
import uuid
from collections.abc import Callable
from pathlib import Path

from framework_controller.access import remote
from framework_controller.access.errors import FrameworkError, translated
from framework_controller.access.remote import Target
from framework_controller.access.session import Session, any_object
from framework_controller.agent.protocol import UPDATES_FOLDER
from framework_controller.api import code, names
from framework_controller.documents.manifest import Json
from framework_controller.errors import UserError
from framework_controller.jobs.job import Job, framework_of
from framework_controller.kube.channels import Streams
from framework_controller.kube.errors import ApiError
from framework_controller.submission import launch, lookup, shipping
from framework_controller.submission.listener import Listener
from framework_controller.submission.roles import main_container, roles
from framework_controller.submission.snapshot import Snapshot, packed
from framework_controller.submission.submitting import ship

_BLOCK = 1 << 16
_SLOWEST_BYTES_PER_SEC = 50_000
_LEAST_SEC = 60
_RECEIVE = """\
mkdir -p "$1" && cd "$1" && cat >"$2.part" && [ "$(wc -c <"$2.part")" -eq "$3" ] && mv "$2.part" "$2" && exit
rm -f "$1/$2.part"; exit 1
"""


def update(session: Session, name: str, folder: str | Path, listener: Listener) -> Job:
    job = _unfinished(session, name)
    if not (old := shipping.source_of(job.document)):
        raise UserError(f"{name} was not submitted with --code, so it has no folder to replace")
    with packed(str(folder), not old.claim, listener) as snapshot:
        new = copy.deepcopy(job.document)
        ship(session, new, snapshot, old.image, old.claim, None)
        new["metadata"]["annotations"][names.RESTART_ANNOTATION] = uuid.uuid4().hex
        launch.store_code(session, [new], snapshot, listener)
        if keeps_pods(job):
            _put_into_pods(session, job, snapshot)
        return _write(session, job, new)


def keeps_pods(job: Job) -> bool:
    recovery = framework_of(job).spec.recovery
    return bool(recovery and recovery.in_place)


def _unfinished(session: Session, name: str) -> Job:
    job = lookup.one_job(session, name)
    status = framework_of(job).status
    if job.completed or (status and status.attempt_status.completion_status and not status.activity):
        raise UserError(f"{name} has ended; `frameworkctl rerun {name} --code DIR` runs it again")
    return job


def _put_into_pods(session: Session, job: Job, snapshot: Snapshot) -> None:
    containers = {role["name"]: main_container(role) for role in roles(job.document)}
    seconds = _LEAST_SEC + snapshot.size * len(job.tasks) / _SLOWEST_BYTES_PER_SEC
    with remote.opened(session) as pods:
        for role, container in containers.items():
            tasks = [each for each in job.tasks if each.role == role and each.status == "Running"]
            said = [bytearray() for _ in tasks]
            calls = [
                (
                    Target(task.name, task.pod_name, container["name"]),
                    Streams(own.extend, own.extend, _reader(snapshot)),
                )
                for task, own in zip(tasks, said, strict=True)
            ]
            place = f"{code.folder_of(container)}/{UPDATES_FOLDER}"
            command = ["sh", "-c", _RECEIVE, "sh", place, snapshot.digest, str(snapshot.size)]
            for task, result, own in zip(tasks, pods.execute_all(calls, command, seconds), said, strict=True):
                if result:
                    words = own.decode(errors="replace").strip()[:300] or "the upload was cut short"
                    cause = result if isinstance(result, FrameworkError) else f"{task.name}: {words}"
                    raise FrameworkError(f"{cause}; {job.name} keeps its old code")


def _reader(snapshot: Snapshot) -> Callable[[], bytes]:
    """Each pod has its own position in the one file."""
    blocks = (snapshot.read_at(offset, _BLOCK) for offset in range(0, snapshot.size, _BLOCK))
    return lambda: next(blocks, b"")


def _write(session: Session, job: Job, new: Json) -> Job:
    """The status changes all the time, so this asks only that the spec is as it was read."""
    metadata = job.document["metadata"]
    own = (code.ANNOTATION, names.RESTART_ANNOTATION, names.COMMIT_ANNOTATION)
    patch = [
        *({"op": "test", "path": f"/metadata/{key}", "value": metadata[key]} for key in ("uid", "generation")),
        {"op": "replace", "path": "/spec/taskRoles", "value": new["spec"]["taskRoles"]},
    ]
    for key in own:
        path, value = f"/metadata/annotations/{key.replace('/', '~1')}", new["metadata"]["annotations"].get(key)
        if value or key in metadata["annotations"]:
            patch.append({"op": "add", "path": path, "value": value} if value else {"op": "remove", "path": path})
    path, headers = names.framework_path(session.namespace, job.name), {"Content-Type": "application/json-patch+json"}
    with any_object(session) as api, translated(session.namespace, job.name):
        try:
            return Job(json.loads(api.request("PATCH", path, patch, None, headers)))
        except ApiError as error:
            if _unfinished(session, job.name).document["metadata"]["generation"] == metadata["generation"]:
                raise
            raise FrameworkError(f"{job.name} was edited meanwhile, and keeps its old code; try again") from error
