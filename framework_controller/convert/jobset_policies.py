"""In which order a JobSet's Jobs start, and when it succeeds."""

import itertools

from framework_controller.convert import batch_job, replicated_jobs
from framework_controller.convert.draft import Draft
from framework_controller.convert.fields import Fields
from framework_controller.convert.replicated_jobs import ReplicatedJobs
from framework_controller.convert.role import Role

_STATES = {"Ready": "Ready", "Complete": "Succeeded"}


def read(draft: Draft, spec: Fields, jobs: ReplicatedJobs) -> None:
    _read_order(draft, spec, jobs)
    _read_success(draft, spec.section("successPolicy"), jobs)


def _read_order(draft: Draft, spec: Fields, jobs: ReplicatedJobs) -> None:
    startup = spec.section("startupPolicy")
    if startup.choice("startupPolicyOrder", ("AnyOrder", "InOrder")) == "InOrder":
        for earlier, job in itertools.pairwise(each for each in jobs.values() if each.roles):
            for role in job.roles:
                draft.add_dependencies(role, earlier.roles, "Ready", startup)
    for job in jobs.values():
        for place, entry in enumerate(job.entry.items("dependsOn")):
            if place == len(jobs):
                entry.fail(None, "is one too many: name each replicated job once")
            other = replicated_jobs.named(jobs, entry.take("name", str, ""), entry, "name")
            if not (status := entry.choice("status", tuple(_STATES))):
                entry.fail("status", "is missing; write Ready or Complete")
            for role in job.roles:
                draft.add_dependencies(role, other.roles, _STATES[status], entry)
    draft.refuse_cycles(spec, "replicatedJobs")
    _warn_of_longer_waits(draft, jobs)


def _warn_of_longer_waits(draft: Draft, jobs: ReplicatedJobs) -> None:
    """A stage begins as a whole, and after those before it."""
    stages, needs = draft.stages(), draft.needed_successes()
    up_to: dict[int, set[str]] = {}  # by stage, what it and the earlier ones wait for
    for name in sorted(stages, key=stages.__getitem__):
        if stages[name] not in up_to:
            up_to[stages[name]] = set(up_to.get(stages[name] - 1, ()))
        up_to[stages[name]] |= needs[name]
    for job in (each for each in jobs.values() if each.roles):
        if more := sorted(up_to[stages[job.roles[0].name]] - needs[job.roles[0].name]):
            job.entry.warn("dependsOn", f"now waits for {', '.join(more[:10])} too, since roles start in stages")


def _read_success(draft: Draft, policy: Fields, jobs: ReplicatedJobs) -> None:
    needs_all = policy.choice("operator", ("All", "Any")) != "Any"
    targets = [role for role in replicated_jobs.targets(draft, policy, jobs) if role.size]
    if not targets:
        policy.fail("targetReplicatedJobs", "names only replicated jobs without pods")
    deciders = targets
    if needs_all:
        implied = draft.succeeded_before(targets)
        deciders = [role for role in targets if role.name not in implied]
        awaited = implied | {role.name for role in targets}
        others = [role for role in draft.roles if role.size and role.name not in awaited]
        if others and len(deciders) > 1:
            policy.fail(
                "targetReplicatedJobs",
                f"cannot work: a Framework succeeds with one role or with all, and these are {len(deciders)} Jobs "
                "out of more; name one Job, write `operator: Any`, or let the others exit and drop the policy",
            )
        if not others and (len(deciders) > 1 or "successPolicy" not in deciders[0].source):
            deciders = []  # it succeeds once every task has
    for role in deciders:
        role.completion |= batch_job.own_success(role) or {"minSucceededTaskCount": role.size}
    for role in draft.roles:
        if not role.completion and batch_job.own_success(role):
            role.source.fail("successPolicy", "cannot work: a role that succeeds early would end the whole job")
    if deciders:
        _warn_of_those_cut_short(draft, policy, deciders)


def _warn_of_those_cut_short(draft: Draft, policy: Fields, deciders: list[Role]) -> None:
    stages = draft.stages()
    last = max(stages[role.name] for role in draft.roles if role.size)
    if early := next((role for role in deciders if stages[role.name] < last), None):
        policy.warn(None, f"no longer ends the job with {early.name}: that ends its stage, and the later roles run")
    safe = draft.succeeded_before(deciders) | ({deciders[0].name} if len(deciders) == 1 else set())
    stopped = [role.name for role in draft.roles if role.size and role.name not in safe]
    if stopped and "presets" not in draft.spec.get("discovery", {}):  # MPI's hosts only serve their launcher
        winner = deciders[0].name if len(deciders) == 1 else "any one Job"
        policy.warn(None, f"stops {', '.join(stopped[:10])} as soon as {winner} has succeeded, finished or not")
