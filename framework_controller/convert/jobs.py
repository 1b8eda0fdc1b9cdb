"""Turn other systems' jobs into Frameworks. Other objects pass through."""

from collections.abc import Callable

from framework_controller.api import names
from framework_controller.convert import (
    indexed_job,
    jaxjob,
    jobset,
    kubeflow,
    mpijob,
    pytorchjob,
    runtimes,
    tfjob,
    topology,
    trainjob,
    volcano,
)
from framework_controller.convert.draft import Draft, metadata_of
from framework_controller.convert.fields import Fields
from framework_controller.convert.neighbours import Neighbours
from framework_controller.convert.runtimes import Runtimes
from framework_controller.documents import limits, placeholders
from framework_controller.documents.manifest import Manifest, Origin, stored_size

KIND_NAMES = "TFJob, PyTorchJob, JAXJob, MPIJob, TrainJob, JobSet, Volcano Job or Indexed Job"

_Reader = Callable[[Draft, Fields, str], None]

_BATCH_JOB = ("batch", "Job")
_KINDS: dict[tuple[str, str], tuple[_Reader, tuple[str, ...]]] = {
    ("kubeflow.org", "TFJob"): (tfjob.read, kubeflow.VERSIONS),
    ("kubeflow.org", "PyTorchJob"): (pytorchjob.read, kubeflow.VERSIONS),
    ("kubeflow.org", "JAXJob"): (jaxjob.read, jaxjob.VERSIONS),
    ("kubeflow.org", "MPIJob"): (mpijob.read, mpijob.VERSIONS),
    (runtimes.GROUP, "TrainJob"): (trainjob.read, trainjob.VERSIONS),
    ("jobset.x-k8s.io", "JobSet"): (jobset.read, jobset.VERSIONS),
    ("batch.volcano.sh", "Job"): (volcano.read, volcano.VERSIONS),
    _BATCH_JOB: (indexed_job.read, indexed_job.VERSIONS),
}


def convert(
    manifests: list[Manifest], gang_provider: str = "builtin", known: Runtimes | None = None, to_run: bool = False
) -> tuple[list[Manifest], list[str]]:
    """The objects, and a warning for each thing that could not be kept.

    Unless they are `to_run` as they are, a later step may still fill in their placeholders.
    """
    result: list[Manifest] = []
    warnings: list[str] = []
    made = 0
    neighbours = Neighbours([each.content for each in manifests])
    known = known or Runtimes.among(manifests)
    chosen = {id(each) for each in convertible(manifests)}
    has_trainjob = any(each.kind == "TrainJob" for each in manifests)
    for manifest in manifests:
        job = Fields(manifest.content, manifest.origin, warnings)
        if id(manifest) in chosen:
            draft = _draft(job, manifest, gang_provider, neighbours, known, to_run)
            origin = Origin(f"{manifest.origin.where()} (converted)")
            objects = [Manifest(content, origin) for content in (*draft.extras, draft.framework())]
            if (size := stored_size(objects[-1].content)) > limits.MAX_OBJECT_BYTES:
                job.fail("spec", f"is too large once converted: it {limits.too_large(size)}")
            result += objects
            made += sum(stored_size(each.content) for each in objects)
            if made > limits.MAX_BYTES:
                text = f"brings the converted objects to over {limits.MAX_BYTES >> 20} MB; convert fewer at once"
                job.fail("spec", text)
        elif not (has_trainjob and runtimes.is_runtime(manifest)):  # a cluster without Trainer would refuse it
            _refuse_near_miss(job, manifest)
            if manifest.kind == names.KIND:
                _report_placeholders(job, to_run)
            result.append(manifest)
    return result, warnings


def convertible(manifests: list[Manifest]) -> list[Manifest]:
    """An Indexed Job that shares a file with another job is its companion, as one that fetches the data is."""
    with_a_job = {
        each.origin.source
        for each in manifests
        if each.kind == names.KIND or (_key(each) in _KINDS and _key(each) != _BATCH_JOB)
    }
    return [
        each
        for each in manifests
        if _key(each) in _KINDS
        and (_key(each) != _BATCH_JOB or (indexed_job.is_one(each.content) and each.origin.source not in with_a_job))
    ]


def _key(manifest: Manifest) -> tuple[str, str]:
    return manifest.content["apiVersion"].rpartition("/")[0], manifest.kind


def _draft(
    job: Fields, manifest: Manifest, gang_provider: str, neighbours: Neighbours, known: Runtimes, to_run: bool
) -> Draft:
    read, versions = _KINDS[_key(manifest)]
    if (version := manifest.content["apiVersion"].rpartition("/")[2]) not in versions:
        job.fail("apiVersion", f"has the version {version[:40]}; write one of {', '.join(versions)}")
    for key in ("apiVersion", "kind", "status"):
        job.skip(key)
    if (size := stored_size(manifest.content)) > limits.MAX_OBJECT_BYTES:
        job.fail("spec", limits.too_large(size))
    draft = Draft(metadata_of(job), gang_provider, neighbours, known)
    if draft.kueue_queue:
        draft.provider = "kueue"
    read(draft, job.section("spec"), version)
    topology.of_kueue(draft, job)
    if draft.kueue_queue:
        draft.hand_to_kueue(job)
    draft.warn_of_unread_metadata(job)
    for each in (job, *draft.sources):
        _report_placeholders(each, to_run)
    job.warn_of_the_unread()
    return draft


def _report_placeholders(job: Fields, to_run: bool) -> None:
    for path, text, is_fatal in placeholders.find(job.content):
        (job.fail if is_fatal and to_run else job.warn)(path, text)


def _refuse_near_miss(job: Fields, manifest: Manifest) -> None:
    if _key(manifest) in _KINDS:
        return
    group, kind = _key(manifest)
    for known_group, known_kind in _KINDS:
        if kind.lower() == known_kind.lower() and (group == known_group or known_kind != "Job"):
            job.fail("kind", f"and apiVersion must read {known_kind} and {known_group}/VERSION")
