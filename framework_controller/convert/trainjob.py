"""Kubeflow Trainer's TrainJob: its runtime's JobSet, with the job's own values laid over it."""

from framework_controller.api.spec import MAX_TASKS
from framework_controller.convert import jobset, ml_policies, replicated_jobs, templates, topology, trainjob_patches
from framework_controller.convert.draft import Draft, given
from framework_controller.convert.fields import Fields
from framework_controller.convert.jobset_placement import STEP_LABEL
from framework_controller.convert.replicated_jobs import ReplicatedJobs
from framework_controller.convert.role import Role
from framework_controller.documents import limits
from framework_controller.documents.manifest import Json, stored_size
from framework_controller.documents.merging import merged

VERSIONS = ("v1alpha1",)

_VOLCANO_QUEUE = "scheduling.volcano.sh/queue-name"


def read(draft: Draft, spec: Fields, version: str) -> None:
    runtime = _runtime(draft, spec)
    template = runtime.section("template")
    set_spec = template.section("spec")
    jobs = replicated_jobs.read(draft, set_spec)
    for holder in (template.section("metadata"), spec):
        trainjob_patches.add_metadata(draft, holder)
    trainjob_patches.apply(draft, spec, jobs)
    _read_initializers(spec.section("initializer"), jobs)
    subdomain = templates.within(set_spec.content, "network").get("subdomain")
    _read_trainer(draft, spec.section("trainer"), runtime.section("mlPolicy"), jobs, subdomain)
    jobset.finish(draft, set_spec, jobs)
    if "mpi" in (discovery := draft.spec.get("discovery", {})):
        ml_policies.start_mpi_together(draft, set_spec, discovery["mpi"]["launcher"])
    _read_gang(draft, runtime.section("podGroupPolicy"))
    if spec.take("managedBy", str) not in (None, "trainer.kubeflow.org/trainjob-controller"):
        spec.warn("managedBy", "has no equivalent, and is left out")
    draft.spec.pop("suspend", None)  # the TrainJob's own wins
    draft.spec |= given(
        suspend=spec.take("suspend", bool) or None, activeDeadlineSec=spec.number("activeDeadlineSeconds", 0) or None
    )


def _runtime(draft: Draft, spec: Fields) -> Fields:
    found = draft.runtimes.find(spec.section("runtimeRef"), draft.metadata.get("namespace"))
    runtime = spec.beside(found.content, found.origin)
    runtime.skip_all()
    draft.sources.append(runtime)
    if (size := stored_size(found.content)) > limits.MAX_OBJECT_BYTES:
        runtime.fail("spec", limits.too_large(size))
    return runtime.section("spec")


def _marked(jobs: ReplicatedJobs, step: str, container: str) -> tuple[Role, Json] | None:
    """The role and the container that the runtime has marked for this part of a TrainJob."""
    marked = (job for job in jobs.values() if job.metadata.take("labels", dict, {}).get(STEP_LABEL) == step)
    job = next(marked, None)
    if not (job and job.roles and (found := job.roles[0].container(container))):
        return None
    if len(job.roles) > 1:
        job.entry.fail("replicas", f"must be 1 for the {step}")
    return job.roles[0], found


def _step(jobs: ReplicatedJobs, step: str, container: str, asker: Fields) -> tuple[Role, Json]:
    return _marked(jobs, step, container) or asker.fail(
        None, f"needs a runtime whose Job has the label `{STEP_LABEL}: {step}` and a container {container}"
    )


def _read_initializers(initializers: Fields, jobs: ReplicatedJobs) -> None:
    for kind in ("dataset", "model"):
        if not (settings := initializers.section(kind)).content:
            continue
        _, container = _step(jobs, f"{kind}-initializer", f"{kind}-initializer", settings)
        if (uri := settings.take("storageUri", str)) is not None:
            _lay_over(container, "env", [{"name": "STORAGE_URI", "value": uri}])
        _lay_over(container, "env", _variables(settings))
        if secret := settings.section("secretRef").take("name", str):
            templates.append(container, "envFrom", {"secretRef": {"name": secret}})


def _read_trainer(draft: Draft, trainer: Fields, policy: Fields, jobs: ReplicatedJobs, subdomain: str | None) -> None:
    if not (trainer.content or policy.content):
        return
    if not (trainer.content or _marked(jobs, "trainer", "node")):
        _read_policy_alone(draft, trainer, policy, jobs)
        return
    role, container = _step(jobs, "trainer", "node", trainer)
    container |= given(image=trainer.take("image", str))
    for key in ("command", "args"):
        if key in trainer:
            container[key] = templates.with_text(trainer.take(key, list), trainer, (key,))
    mpi = policy.section("mpi")
    hosts = ml_policies.mpi_hosts(mpi, jobs) if "mpi" in policy else None
    is_shared = mpi.take("runLauncherAsNode", bool, False)
    variables, resources = _variables(trainer), trainer.take("resourcesPerNode", dict, {})
    for each in (container, hosts.container("node") if hosts and is_shared else None):
        if each:
            _lay_over(each, "env", variables)
            _lay_over(each, "resources", resources)
    nodes = trainer.number("numNodes", 1, MAX_TASKS)
    if policy.content:
        role.size = policy.number("numNodes", 1, MAX_TASKS) or 1
    if hosts:
        ml_policies.set_up_mpi(draft, mpi, trainer, role, hosts)
    elif nodes:
        role.size = nodes
    draft.check_size(trainer, "numNodes")
    ml_policies.set_variables(policy, trainer, jobs, role, container, subdomain)


def _read_policy_alone(draft: Draft, trainer: Fields, policy: Fields, jobs: ReplicatedJobs) -> None:
    """With no Job marked as the trainer. Trainer finds MPI's Jobs by their names, and sets up nothing else."""
    if "mpi" in policy and all(name in jobs and len(jobs[name].roles) == 1 for name in ("launcher", "node")):
        policy.skip("numNodes")
        ml_policies.set_up_mpi(draft, policy.section("mpi"), trainer, jobs["launcher"].roles[0], jobs["node"].roles[0])
    else:
        policy.skip_all()
        wanted = "Jobs named launcher and node" if "mpi" in policy else f"a container node in a Job marked {STEP_LABEL}"
        policy.warn(None, f"has no effect, as in Trainer: it needs {wanted}")


def _variables(holder: Fields) -> list[Json]:
    for each in holder.items("env"):
        each.skip_all()
    variables: list[Json] = templates.with_text(holder.take("env", list, []), holder, ("env",))
    return variables


def _lay_over(container: Json, key: str, value: Json | list[Json]) -> None:
    if value:
        container[key] = merged(container.get(key), value, key)


def _read_gang(draft: Draft, policy: Fields) -> None:
    if "coscheduling" in policy:
        draft.set_gang(placementTimeoutSec=policy.section("coscheduling").number("scheduleTimeoutSeconds", 0) or None)
    elif "volcano" in policy:
        topology.of_volcano(draft, policy.section("volcano").section("networkTopology"))
        draft.set_gang(queue=draft.take_annotation(_VOLCANO_QUEUE) or None)
