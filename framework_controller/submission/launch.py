"""Put Frameworks into the cluster with their code, all or none.

They are made first, and held. So whatever is uploaded has an owner from the start. If the submit fails, it deletes
them. If it dies, the controller does, once the time in their annotation is over.
"""

import contextlib
import json
import time
from concurrent.futures import ThreadPoolExecutor

from framework_controller.access.errors import FrameworkError, translated
from framework_controller.access.session import Session, any_object
from framework_controller.api import names
from framework_controller.api.code import Source
from framework_controller.documents.manifest import Json
from framework_controller.jobs.job import Job
from framework_controller.kube.apply import apply
from framework_controller.kube.blocking import Client
from framework_controller.kube.errors import ApiError
from framework_controller.submission import origin, passing, secrets, shipping, tensorboard
from framework_controller.submission.listener import Listener
from framework_controller.submission.roles import owner
from framework_controller.submission.snapshot import Snapshot
from framework_controller.submission.submitting import Submission

_LEAST_SEC = 300
_SLOWEST_BYTES_PER_SEC = 50_000
_MARGIN_SEC = 30
_RETAIN_SEC = 600  # of a temporary job that its client could not delete
_MERGE = {"Content-Type": "application/merge-patch+json"}


def launch(session: Session, submission: Submission, listener: Listener) -> list[Job]:
    """They share one snapshot. The submission has none if that is stored already."""
    frameworks, snapshot, passed = submission.frameworks, submission.snapshot, submission.passed
    source, began = shipping.source_of(frameworks[0]), time.monotonic()
    is_held = source or len(frameworks) > 1 or passed.values
    allowed = _allowed_sec(source, len(frameworks)) if is_held else None
    made: list[Json] = []
    # A signal does not reach that thread, so what is being created is known before it is taken back.
    with any_object(session) as api, ThreadPoolExecutor(1) as uninterrupted:

        def create(framework: Json) -> None:
            made.append(_create(api, session.namespace, _held(framework, allowed) if allowed else framework))

        store = secrets.Store(api, session.namespace, listener)
        if source and not source.claim:
            store.prepare(source, can_upload=snapshot is not None)
        try:
            for framework in signed(api, frameworks):
                uninterrupted.submit(create, framework).result()
                add_tensorboard(api, made[-1])
            if passed.values:
                store.keep_values(passed, [owner(each) for each in made])
            store.share(passing.secrets_of(made[0]) - {passed.secret}, [owner(each) for each in made])
            _upload(session, store, made, snapshot, listener)
            if allowed and time.monotonic() - began > allowed - _MARGIN_SEC:
                raise FrameworkError(f"the upload took nearly {allowed} s, which is the limit; ship less")
            return [Job(_start(api, each) if allowed else each) for each in made]
        except BaseException:
            uninterrupted.submit(_take_back, api, made)
            raise


def launch_temporary(session: Session, submission: Submission, listener: Listener) -> Job:
    """One that the caller deletes when it is done with it. If that is killed, the job keeps nothing for long."""
    submission.frameworks[0]["spec"] |= {"keepPods": "None", "completedRetainSec": _RETAIN_SEC}
    (job,) = launch(session, submission, listener)
    return job


def store_code(session: Session, stored: list[Json], snapshot: Snapshot, listener: Listener) -> None:
    """For Frameworks that exist, and are about to name that snapshot."""
    with any_object(session) as api:
        store = secrets.Store(api, session.namespace, listener)
        if (source := shipping.source_of(stored[0])) and not source.claim:
            store.prepare(source, can_upload=True)
        _upload(session, store, stored, snapshot, listener)


def _upload(
    session: Session, store: secrets.Store, stored: list[Json], snapshot: Snapshot | None, listener: Listener
) -> None:
    if (source := shipping.source_of(stored[0])) and not source.claim:
        store.keep(source, snapshot, [owner(each) for each in stored])
    elif snapshot:
        from framework_controller.submission import claims  # its imports are slow

        claims.upload(session, stored[0], snapshot, _allowed_sec(source, len(stored)), listener)


def adopt_secrets(api: Client, stored: Json) -> None:
    """For a copy of a submitted job, which must keep the snapshot and the passed variables alive too."""
    store = secrets.Store(api, stored["metadata"]["namespace"], Listener())
    store.share(passing.secrets_of(stored), [owner(stored)])
    if (source := shipping.source_of(stored)) and not source.claim:
        store.keep(source, None, [owner(stored)])


def add_tensorboard(api: Client, stored: Json) -> None:
    for manifest in tensorboard.objects(stored):
        apply(api, manifest, stored["metadata"]["namespace"])


def signed(api: Client, frameworks: list[Json]) -> list[Json]:
    name = origin.submitter(api)
    return [_annotated(each, names.SUBMITTER_ANNOTATION, name) for each in frameworks] if name else frameworks


def lingering(framework: Json) -> Json:
    """Its finished pods stay long enough for their logs to be opened."""
    return _annotated(framework, names.LINGER_ANNOTATION, "true")


def _allowed_sec(source: Source | None, count: int) -> int:
    for_code = source.size // _SLOWEST_BYTES_PER_SEC + _LEAST_SEC * bool(source.claim) if source else 0
    return _LEAST_SEC + count + for_code


def _held(framework: Json, seconds: int) -> Json:
    spec = framework["spec"] | {"executionType": "Create"}
    return _annotated(framework, names.UPLOAD_ANNOTATION, str(seconds)) | {"spec": spec}


def _annotated(framework: Json, key: str, value: str) -> Json:
    metadata = framework["metadata"]
    annotations = metadata.get("annotations") or {}
    if not isinstance(annotations, dict):
        return framework  # the server says what is wrong
    return framework | {"metadata": metadata | {"annotations": annotations | {key: value}}}


def _create(api: Client, namespace: str, framework: Json) -> Json:
    with translated(namespace, framework["metadata"]["name"]):
        reply = api.request("POST", names.frameworks_path(namespace), framework, {"fieldValidation": "Strict"})
    stored: Json = json.loads(reply)
    return stored


def _start(api: Client, held: Json) -> Json:
    metadata = {"uid": held["metadata"]["uid"], "annotations": {names.UPLOAD_ANNOTATION: None}}
    with translated(held["metadata"]["namespace"], held["metadata"]["name"]):
        reply = api.request(
            "PATCH", _path(held), {"metadata": metadata, "spec": {"executionType": "Start"}}, None, _MERGE
        )
    stored: Json = json.loads(reply)
    return stored


def _take_back(api: Client, made: list[Json]) -> None:
    with contextlib.suppress(ApiError):  # if the cluster is out of reach, the controller deletes those that are held
        for each in made:
            try:
                api.request("DELETE", _path(each), {"preconditions": {"uid": each["metadata"]["uid"]}}, timeout=5)
            except ApiError as error:
                if error.status is None:
                    raise


def _path(stored: Json) -> str:
    return names.framework_path(stored["metadata"]["namespace"], stored["metadata"]["name"])
