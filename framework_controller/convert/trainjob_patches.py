"""What a TrainJob changes in its runtime's pods. Each release of Kubeflow Trainer has had another field for it."""

from collections.abc import Iterator

import msgspec

from framework_controller.convert import replicated_jobs, templates
from framework_controller.convert.draft import Draft
from framework_controller.convert.fields import Fields
from framework_controller.convert.replicated_jobs import ReplicatedJob, ReplicatedJobs
from framework_controller.documents import limits
from framework_controller.documents.manifest import Json
from framework_controller.documents.merging import merged

_MOST_PATCHES = 100


def apply(draft: Draft, spec: Fields, jobs: ReplicatedJobs) -> None:
    size = 0
    for count, (job, source, patch) in enumerate(_patches(draft, spec, jobs)):
        size += len(job.roles) * len(msgspec.json.encode(patch))
        if count == _MOST_PATCHES or size > limits.MAX_OBJECT_BYTES:
            source.fail(None, f"is too much: at most {_MOST_PATCHES} patches are applied, which a cluster can store")
        for role in job.roles:
            for kind in ("containers", "initContainers"):
                present = [each.get("name") for each in role.pod.get(kind) or ()]
                for name in (each.get("name") for each in patch["spec"].get(kind) or ()):
                    if name not in present:
                        source.fail(None, f"names {str(name)[:70]!r}, which is none of the {kind} of {job.name}")
            role.template = merged(role.template, patch)


def add_metadata(draft: Draft, holder: Fields) -> None:
    """The JobSet's labels and annotations, such as Kueue's queue, go on the Framework."""
    for key in ("labels", "annotations"):
        if pairs := templates.with_text(holder.take(key, dict, {}), holder, (key,)):
            draft.metadata[key] = draft.metadata.get(key, {}) | pairs


def _patches(draft: Draft, spec: Fields, jobs: ReplicatedJobs) -> Iterator[tuple[ReplicatedJob, Fields, Json]]:
    for override in spec.items("podSpecOverrides"):
        pod = templates.with_text({k: v for k, v in override.content.items() if k != "targetJobs"}, override, ())
        templates.check_spec(pod, override, ())
        override.skip_all()
        yield from ((job, override, {"spec": pod}) for job in _targets(override, jobs))
    for override in spec.items("podTemplateOverrides"):
        patch = _pod_patch(override)
        yield from ((job, override, patch) for job in _targets(override, jobs))
    for entry in spec.items("runtimePatches"):
        entry.skip("manager")
        entry.skip("time")
        template = entry.section("trainingRuntimeSpec").section("template")
        add_metadata(draft, template.section("metadata"))
        for each in template.section("spec").items("replicatedJobs"):
            job = replicated_jobs.named(jobs, each.take("name", str, ""), each, "name")
            pod = each.section("template").section("spec").section("template")
            yield job, pod, _pod_patch(pod)


def _pod_patch(holder: Fields) -> Json:
    patch: Json = templates.with_text({key: holder.take(key, dict, {}) for key in ("metadata", "spec")}, holder, ())
    templates.check_metadata(patch, holder, ())
    templates.check_spec(patch["spec"], holder, ("spec",))
    return patch


def _targets(override: Fields, jobs: ReplicatedJobs) -> Iterator[ReplicatedJob]:
    if not override.content.get("targetJobs"):
        override.fail("targetJobs", "is missing; write, for example, [{name: node}]")
    for target in override.items("targetJobs"):
        yield replicated_jobs.named(jobs, target.take("name", str, ""), target, "name")
