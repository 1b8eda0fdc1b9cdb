"""A JobSet, which is also what a TrainJob's runtime holds."""

from framework_controller.convert import (
    batch_job,
    jobset_identity,
    jobset_placement,
    jobset_policies,
    jobset_restarts,
    replicated_jobs,
)
from framework_controller.convert.draft import Draft, given
from framework_controller.convert.fields import Fields
from framework_controller.convert.replicated_jobs import ReplicatedJobs
from framework_controller.convert.role import Role
from framework_controller.convert.templates import append

VERSIONS = ("v1alpha2",)


def read(draft: Draft, spec: Fields, version: str) -> None:
    finish(draft, spec, replicated_jobs.read(draft, spec))


def finish(draft: Draft, spec: Fields, jobs: ReplicatedJobs) -> None:
    """Everything that follows once the roles have their sizes and templates."""
    jobset_identity.keep(draft, spec, jobs)
    jobset_placement.keep(draft, jobs)
    for role in draft.roles:
        batch_job.read_restarts(role, "OnFailure")
        _read_deadline(role)
        role.source.skip("suspend")  # JobSet overrides it
    jobset_policies.read(draft, spec, jobs)
    jobset_restarts.read(draft, spec.section("failurePolicy"), jobs)
    _read_claims(draft, spec)
    draft.spec |= given(
        suspend=spec.take("suspend", bool) or None,
        completedRetainSec=spec.number("ttlSecondsAfterFinished", 0),
        keepPods="All",
    )


def _read_deadline(role: Role) -> None:
    if seconds := role.source.number("activeDeadlineSeconds", 1):
        own = role.pod.get("activeDeadlineSeconds")
        role.pod["activeDeadlineSeconds"] = min(own, seconds) if isinstance(own, int) else seconds
        role.source.warn("activeDeadlineSeconds", "now bounds each pod, and begins again when one is retried")


def _read_claims(draft: Draft, spec: Fields) -> None:
    claims: dict[str, str] = {}
    for policy in spec.items("volumeClaimPolicies"):
        is_kept = policy.section("retentionPolicy").choice("whenDeleted", ("Delete", "Retain")) == "Retain"
        for template in policy.items("templates"):
            if not (name := template.section("metadata").take("name", str)) or "name" not in draft.metadata:
                template.fail(None, "needs a metadata.name, and so does the job")
            claims[name] = f"{name}-{draft.name}"
            draft.add_extra("PersistentVolumeClaim", claims[name], template.take("spec", dict, {}))
            if not is_kept:
                template.warn(None, f"becomes the claim {claims[name]}, which is not deleted with the Framework")
    for role in draft.roles:
        mounted = [str(mount.get("name")) for each in role.all_containers for mount in each.get("volumeMounts") or ()]
        for name in dict.fromkeys(each for each in mounted if each in claims):
            append(role.pod, "volumes", {"name": name, "persistentVolumeClaim": {"claimName": claims[name]}})
