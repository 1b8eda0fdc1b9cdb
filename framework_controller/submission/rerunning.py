"""`rerun`, for the CLI and the SDK alike. It changes the stored Framework, so it also serves one from a manifest."""

import contextlib
import copy
import itertools
import json
from collections.abc import Iterator, Mapping

from framework_controller.access.session import Session, stored_frameworks
from framework_controller.api import names
from framework_controller.documents.manifest import Json
from framework_controller.errors import UserError
from framework_controller.jobs.job import Job, framework_of
from framework_controller.submission import checking, lookup, passing, request, resizing, shipping
from framework_controller.submission.listener import Listener
from framework_controller.submission.request import Request
from framework_controller.submission.roles import main_container, pod_spec, roles, set_variables
from framework_controller.submission.snapshot import packed
from framework_controller.submission.submitting import Submission, ship

_CHANGES = {"env", "image", "gpus", "workers", "code"}


@contextlib.contextmanager
def prepared(session: Session, name: str, options: Mapping[str, object], listener: Listener) -> Iterator[Submission]:
    typed = {key: each for key, each in options.items() if each not in (None, ())}
    passed = passing.take(typed)
    given = {key: request.read(key, each, request.flag(key)) for key, each in typed.items()}
    job, wish, is_changed = lookup.one_job(session, name), Request(**given), bool(_CHANGES & given.keys())
    if not (job.completed or is_changed):
        raise UserError(f"{name} is {job.status}, and would run twice; `frameworkctl stop {name}` ends it")
    if wish.code_claim and not wish.code:
        raise UserError("--code-claim needs --code DIR")
    framework = _copy(session, job, wish)
    set_variables(framework, wish.env)
    passing.refer(framework, passed)
    if wish.image:
        _set_image(framework, wish.image)
    if "workers" in given:
        resizing.set_workers(framework, wish.workers)
    if "gpus" in given:
        resizing.set_gpus(framework, wish.gpus)
    old = shipping.source_of(framework)
    claim = wish.code_claim or (old and old.claim) or None
    with packed(wish.code, not claim, listener) if wish.code else contextlib.nullcontext() as snapshot:
        if snapshot:
            ship(session, framework, snapshot, old.image if old else wish.code_image, claim, None)
        if is_changed:
            checking.check(session, framework, listener, passed)
        yield Submission(framework["metadata"]["name"], [framework], snapshot, passed)


def _copy(session: Session, job: Job, wish: Request) -> Json:
    old = job.document["metadata"]
    passing = (names.LINGER_ANNOTATION, names.UPLOAD_ANNOTATION, "kubectl.")
    annotations = {key: value for key, value in old.get("annotations", {}).items() if not key.startswith(passing)}
    stem = annotations.setdefault(names.RERUN_ANNOTATION, job.name)
    if job.sweep:
        values = job.values | wish.env
        annotations[names.VALUES_ANNOTATION] = json.dumps(values)
        annotations.setdefault(names.TRIAL_ANNOTATION, job.name)
        if job.succeeded and values != job.values:  # its result stands, and this is one more trial
            del annotations[names.TRIAL_ANNOTATION]
    metadata = {"name": wish.name or _free_name(session, stem), "labels": old.get("labels", {})}
    dropped = "executionType", "suspend", "after", "afterAny"
    spec = {key: copy.deepcopy(value) for key, value in job.document["spec"].items() if key not in dropped}
    if after := lookup.predecessors(session, wish.after or _still_awaited(job, "after")):
        spec["after"] = after
    if after_any := lookup.predecessors(session, () if wish.after else _still_awaited(job, "afterAny"), False):
        spec["afterAny"] = after_any
    return {
        "apiVersion": names.API_VERSION,
        "kind": names.KIND,
        "metadata": metadata | {"annotations": annotations},
        "spec": spec,
    }


def _still_awaited(job: Job, key: str) -> tuple[str, ...]:
    """A stopped trial is left out only if it did not keep the job from starting."""
    seen = (status := framework_of(job).status) and status.prerequisites
    are_stops_excused = key == "afterAny" or (seen and any(each.has_succeeded for each in seen.after))
    done = {e.name for e in (seen.after if seen else ()) if e.has_succeeded or (e.is_excused and are_stops_excused)}
    return tuple(each for each in job.document["spec"].get(key, ()) if each not in done)


def _free_name(session: Session, stem: str) -> str:
    taken = {each["metadata"]["name"] for each in stored_frameworks(session, None, all_namespaces=False)}
    return next(name for number in itertools.count(2) if (name := names.label(stem, f"-{number}")) not in taken)


def _set_image(framework: Json, image: str) -> None:
    """Also in the other containers that run the main one's image."""
    for role in roles(framework):
        pod, old = pod_spec(role), main_container(role).get("image")
        for container in (*(pod.get("initContainers") or ()), *pod["containers"]):
            if container.get("image") == old and not shipping.brings_tools(container):
                container["image"] = image
