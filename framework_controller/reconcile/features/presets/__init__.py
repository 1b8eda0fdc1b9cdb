"""`discovery.presets`: each library's variables. They are set on the pod, so an image's own entrypoint gets them."""

import functools
from collections.abc import Iterator

from framework_controller.api import launchers, mpi, names, topology, wrappable
from framework_controller.api.framework import Framework
from framework_controller.api.spec import Discovery, FrameworkSpec, Preset, Recovery
from framework_controller.api.status import FrameworkAttempt, FrameworkStatus
from framework_controller.pods.template import Json, add_variables, containers, objects, plain_variables
from framework_controller.reconcile.features.presets import rendezvous, volcano
from framework_controller.reconcile.model.feature import ConfigMapEntry, Feature, Member, WantedCompanion
from framework_controller.reconcile.model.inputs import Inputs

_LIBRARIES = {
    Preset.TENSORFLOW: (topology.tensorflow, topology.TENSORFLOW_PORT),
    Preset.PYTORCH: (topology.pytorch, topology.PYTORCH_PORT),
    Preset.JAX: (topology.jax, topology.JAX_PORT),
}
_TORCHRUNS_GRACE_SEC = 30  # it would kill a worker that is still saving then
_TWINS = {
    "MASTER_ADDR": "PET_MASTER_ADDR",
    "MASTER_PORT": "PET_MASTER_PORT",
    "PET_MASTER_ADDR": "MASTER_ADDR",
    "PET_MASTER_PORT": "MASTER_PORT",
}


class Presets(Feature):
    def applies(self, spec: FrameworkSpec) -> bool:
        return spec.discovery is not None and bool(spec.discovery.presets)

    def requirements(self, inputs: Inputs, status: FrameworkStatus) -> Iterator[WantedCompanion]:
        if service := rendezvous.service(inputs.framework, status.attempt_status):
            yield service

    def change_pod(self, inputs: Inputs, member: Member, pod: Json) -> None:
        presets, attempt = (inputs.framework.spec.discovery or Discovery()).presets, member.status.attempt_status
        values = _variables(inputs.framework, attempt, member.role.name, member.task.index, pod["spec"])
        if Preset.VOLCANO in presets:
            volcano.mount_host_files(pod["spec"], attempt)
        if Preset.PYTORCH in presets:
            _copy_to_twins(pod["spec"])
        add_variables(pod["spec"], plain_variables(values), unless_set=True)

    def config_map_entries(self, inputs: Inputs, stored: FrameworkStatus | None) -> Iterator[ConfigMapEntry]:
        if Preset.VOLCANO in (inputs.framework.spec.discovery or Discovery()).presets:
            for key, content in volcano.host_files(_hosts(inputs.framework)).items():
                yield ConfigMapEntry(key, content)


def renewed_variables(
    framework: Framework, attempt: FrameworkAttempt, role: str, index: int, addresses: topology.Hosts | None
) -> topology.Variables:
    """For a run after a restart in place. It gets addresses, since DNS may still answer with those of a lost pod."""
    spec = framework.spec
    task = next((each.task for each in spec.task_roles if each.name == role), None)
    if not (task and Presets().applies(spec) and isinstance(pod := task.pod.get("spec"), dict)):
        return {}
    # A task that is retried by itself keeps only its name, and a pod that cannot stay is only ever told names.
    needs_names = any(each.task.retry_policy.may_retry or wrappable.limit(spec, each.task) for each in spec.task_roles)
    values = _variables(framework, attempt, role, index, pod, None if needs_names else addresses)
    own = {each.get("name") for each in wrappable.main_container(task, pod).get("env") or ()}
    return {name: value for name, value in values.items() if name not in own and _TWINS.get(name, name) not in own}


def _variables(
    framework: Framework,
    attempt: FrameworkAttempt,
    role: str,
    index: int,
    pod_spec: Json,
    addresses: topology.Hosts | None = None,
) -> topology.Variables:
    discovery, hosts = framework.spec.discovery or Discovery(), _hosts(framework)

    def local(peers: topology.Hosts) -> topology.Hosts:
        """A pod's hostname is in its /etc/hosts from the start. DNS learns of it only seconds later."""
        own = names.hostname(framework.metadata.name, role, index)
        return peers if pod_spec.get("hostNetwork") else topology.renamed(peers, role, index, own)

    values: topology.Variables = {}
    for preset, (variables, usual_port) in _LIBRARIES.items():
        if preset in discovery.presets:
            # TF_CONFIG names its own task by index, and its list must be the same in every task.
            seen = addresses or (
                hosts if preset is Preset.TENSORFLOW else local(rendezvous.with_its_name(hosts, framework, attempt))
            )
            values |= variables(seen, role, index, dict.fromkeys(hosts, discovery.port or usual_port).__getitem__)
    return (
        values
        | _of_launchers(framework, role, values)
        | (volcano.variables(local(hosts), index) if Preset.VOLCANO in discovery.presets else {})
    )


def _of_launchers(framework: Framework, role: str, others: topology.Variables) -> topology.Variables:
    spec, values = framework.spec, {}
    own = next(each for each in spec.task_roles if each.name == role)
    if "PET_NNODES" in others:
        values["PET_NPROC_PER_NODE"] = str(launchers.processes(spec, own))
        values |= launchers.local_rank(spec, role)
        grace = max(wrappable.deletion_grace_sec(own.task), wrappable.grace_sec(spec.recovery or Recovery(), own.task))
        if grace > _TORCHRUNS_GRACE_SEC:
            values["TORCH_ELASTIC_SHUTDOWN_TIMEOUT"] = str(grace)
    if own is mpi.launcher(spec):
        values["MPI_HOST"] = ",".join(mpi.hosts(framework.metadata.name, spec))
    return values


def _copy_to_twins(spec: Json) -> None:
    """torchrun reads the PET_ variable and a plain script the other, so a user who sets one means both."""
    for container, path in containers(spec):
        own = objects(container, "env", path)
        last = {str(each.get("name")): each for each in own}
        own += [last[name] | {"name": twin} for name, twin in _TWINS.items() if name in last and twin not in last]


def _hosts(framework: Framework) -> topology.Hosts:
    sizes = tuple((role.name, role.task_number) for role in framework.spec.task_roles)
    return _dns_names(framework.metadata.name, sizes)


@functools.lru_cache(maxsize=4)  # every pod of a batch needs them all
def _dns_names(framework: str, sizes: tuple[tuple[str, int], ...]) -> topology.Hosts:
    return {role: tuple(names.dns_name(framework, role, index) for index in range(size)) for role, size in sizes}
