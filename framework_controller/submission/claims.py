"""What jobs have on their claims: put a snapshot there, reach a job's files, and remove what no job needs.

Clients, and not the controller, remove files from claims. That takes a pod which mounts the claim as the job's user,
and a deletion must not depend on one.
"""

import contextlib
import posixpath
import re
from collections.abc import Iterator, Sequence

from framework_controller.access.errors import FrameworkError
from framework_controller.access.session import Session, stored_frameworks
from framework_controller.agent.protocol import LOGS_DIRECTORY
from framework_controller.api import names
from framework_controller.api.code import CLAIM_FOLDER
from framework_controller.documents.manifest import Json
from framework_controller.jobs.job import Job
from framework_controller.submission import lookup, shipping, visits
from framework_controller.submission.listener import Listener
from framework_controller.submission.roles import main_container, owner, pod_spec, roles
from framework_controller.submission.snapshot import Snapshot
from framework_controller.submission.visits import Visit, Visitor

ORPHAN_DAYS = 30

_BLOCK = 1 << 16
_ROOT = "/claim"
_TIDY_START_SEC = 60
_JOBS_FOLDER = re.compile("[a-z0-9-]+-[0-9a-f]{8}")
# The archive gets its name only once it is whole.
_RECEIVE = """\
umask 022; mkdir -p "${1%/*}" && cat >"$1" && echo "$3  $1" | sha256sum -c >/dev/null && mv "$1" "$2" && exit
rm -f "$1"; exit 1
"""
_LIST = 'cd "$1" 2>/dev/null || exit 0; for each in *; do [ ! -e "$each" ] || echo "$each"; done'
_REMOVE_IF_OLD = f"""cd "$1" && shift && for each; do
  recent=$(find "./$each" -mtime -{ORPHAN_DAYS}) && [ -z "$recent" ] && rm -rf "./$each"
done; true"""


def upload(session: Session, framework: Json, snapshot: Snapshot, seconds: int, listener: Listener) -> None:
    source, metadata = shipping.source_of(framework), framework["metadata"]
    assert source
    assert source.claim
    final = f"{_ROOT}/{source.path_on_claim}"
    partial, mounts = f"{final}.{metadata['uid']}", [(source.claim, {"mountPath": _ROOT})]

    def read() -> bytes:
        listener.progress("Uploading", snapshot.archive.tell(), snapshot.size)
        return snapshot.archive.read(_BLOCK)

    visitor = Visitor(roles(framework)[0], mounts, owner(framework), source.image, life_sec=seconds, leftover=partial)
    with visits.opened(session, metadata["name"], visitor, listener) as visit:
        with contextlib.suppress(FrameworkError):  # which is for the next visit to do
            _remove_snapshots(session, visit, source.claim)
        if not visit.shell('[ ! -f "$1" ] || echo there', final):
            snapshot.archive.seek(0)
            try:
                visit.shell(_RECEIVE, partial, final, source.digest, stdin=read)
            except FrameworkError as error:
                raise FrameworkError(f"cannot write the code to the claim {source.claim}: {error}") from error


@contextlib.contextmanager
def holding(session: Session, job: Job, role: str | None, path: str, listener: Listener) -> Iterator[tuple[Visit, str]]:
    """A pod that has the claims of that role where its tasks had them. The path, made absolute, must be on one."""
    chosen = next(each for each in roles(job.document) if each["name"] == (role or (job.chief or [*job.roles])[0]))
    volumes = {each.get("name"): each.get("persistentVolumeClaim") for each in pod_spec(chosen).get("volumes") or ()}
    mounts = [
        (claim["claimName"], each | ({"readOnly": True} if claim.get("readOnly") else {}))
        for each in main_container(chosen).get("volumeMounts") or ()
        if (claim := volumes.get(each.get("name"))) and "subPathExpr" not in each
    ]
    mounts += [(job.log_claim, {"mountPath": LOGS_DIRECTORY})] if job.log_claim else []
    whole = posixpath.join(main_container(chosen).get("workingDir") or "/", path)
    places = [posixpath.normpath(mount["mountPath"]) for _, mount in mounts]
    if not any(f"{posixpath.normpath(whole)}/".startswith(f"{each}/") for each in places):
        left = f"only its claims are left, at {', '.join(places)}" if places else "it has no claim"
        raise FrameworkError(f"{job.name} is {job.status}, so {whole} has gone with its container; {left}")
    visitor = Visitor(chosen, mounts, owner(job.document), _image(job), life_sec=86400)
    with visits.opened(session, job.name, visitor, listener) as visit:
        yield visit, whole


def clear_up_after(session: Session, deleted: Sequence[Job], listener: Listener) -> None:
    """Remove their logs, and whatever else of this namespace's no job needs on their claims. Trouble is a warning."""
    for claim, job in {claim: each for each in deleted for claim in lookup.claims_of(each)}.items():
        visitor = Visitor(roles(job.document)[0], [(claim, {"mountPath": _ROOT})], None, _image(job), _TIDY_START_SEC)
        try:
            with visits.opened(session, job.name, visitor, listener) as visit:
                _remove_snapshots(session, visit, claim)
                _remove_logs(session, visit, [each for each in deleted if each.log_claim == claim])
        except FrameworkError as error:
            listener.warn(f"files of {job.name} may be left on the claim {claim}: {error}")


def _remove_logs(session: Session, visit: Visit, deleted: list[Job]) -> None:
    folder = f"{_ROOT}/{names.log_folder(session.namespace)}"
    found = list(filter(_JOBS_FOLDER.fullmatch, visit.shell(_LIST, folder).splitlines()))
    needed = (each["metadata"] for each in stored_frameworks(session, None, all_namespaces=False))
    kept = {posixpath.basename(names.log_folder(session.namespace, each["name"], each["uid"])) for each in needed}
    if deleted:
        visit.shell('rm -rf "$@"', *(f"{_ROOT}/{job.log_folder}" for job in deleted))
    if orphans := [each for each in found if each not in kept][:500]:
        visit.shell(_REMOVE_IF_OLD, folder, *orphans)


def _remove_snapshots(session: Session, visit: Visit, claim: str) -> None:
    """A submit creates its job, and then looks for the file. So it is put aside first, and the jobs are asked again."""

    def needed() -> set[str]:
        stored = (e for e in stored_frameworks(session, None, False) if not e["metadata"].get("deletionTimestamp"))
        return {posixpath.basename(source.path_on_claim) for each in stored if (source := shipping.source_of(each))}

    folder = f"{_ROOT}/{CLAIM_FOLDER}/{lookup.claim_id(session, claim)}"
    found = [each for each in visit.shell(_LIST, folder).splitlines() if each.endswith(".tar.gz")]
    if unused := sorted(set(found) - needed())[:500]:
        visit.shell('cd "$1"; shift; for each; do mv "./$each" "./$each.unused"; done; true', folder, *unused)
        script = 'cd "$1"; shift; for each; do mv "./$each.unused" "./$each"; done; rm -f ./*.unused'
        visit.shell(script, folder, *(needed() & set(unused)))


def _image(job: Job) -> str | None:
    """The busybox that it is known to be able to pull, if it has one."""
    return source.image if (source := shipping.source_of(job.document)) else None
