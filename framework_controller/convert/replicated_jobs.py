"""A JobSet's replicated jobs. Each Job becomes the role `<name>-<job index>`, which gives its pods JobSet's names."""

import copy
import dataclasses
import re

import msgspec

from framework_controller.api import names
from framework_controller.convert import batch_job
from framework_controller.convert.draft import Draft
from framework_controller.convert.fields import Fields
from framework_controller.convert.role import Role
from framework_controller.documents import limits


@dataclasses.dataclass(frozen=True)
class ReplicatedJob:
    name: str
    entry: Fields
    metadata: Fields  # of its Jobs
    spec: Fields  # of its Jobs
    roles: list[Role]


ReplicatedJobs = dict[str, ReplicatedJob]


def read(draft: Draft, spec: Fields) -> ReplicatedJobs:
    jobs: ReplicatedJobs = {}
    size = 0
    for entry in spec.items("replicatedJobs"):
        name = entry.take("name", str, "")
        if not re.fullmatch(names.NAME_PATTERN, name):
            entry.fail("name", "must be at most 63 lower-case letters, digits and inner hyphens")
        if name in jobs:
            entry.fail(None, f"is a second replicated job named {name}; give each its own name")
        template, replicas = entry.section("template"), entry.number("replicas", 0)
        job = jobs[name] = ReplicatedJob(name, entry, template.section("metadata"), template.section("spec"), [])
        first = batch_job.read_role(name, job.spec)
        replicas = 1 if replicas is None else replicas
        size += replicas * len(msgspec.json.encode(first.template))
        if size > limits.MAX_OBJECT_BYTES:
            entry.fail("replicas", f"needs a role for each Job, which {limits.too_large(size)}")
        for index in range(replicas):
            job.roles.append(Role(f"{name}-{index}", first.size, copy.deepcopy(first.template), job.spec))
            draft.add_role(job.roles[-1], entry)
        if not replicas:
            job.spec.skip_all()
    if not draft.size:
        spec.fail("replicatedJobs", "has no pods")
    return jobs


def named(jobs: ReplicatedJobs, name: str, source: Fields, key: str) -> ReplicatedJob:
    if name not in jobs:
        source.fail(key, f"names {name[:70]!r}, which is no replicated job; there are {', '.join(list(jobs)[:10])}")
    return jobs[name]


def targets(draft: Draft, holder: Fields, jobs: ReplicatedJobs) -> list[Role]:
    key = "targetReplicatedJobs"
    chosen = [named(jobs, name, holder, key) for name in dict.fromkeys(holder.texts(key))]
    return [role for job in chosen for role in job.roles] if chosen else draft.roles
