"""How many processes a launcher starts in a task, and the barrier's files for launchers.

`tensorflow.sh`, `pytorch.sh` and `hostfile` hold what the presets give, from addresses, for clusters without DNS.
"""

import functools
from collections.abc import Callable

from framework_controller.api import injector, topology, wrappable
from framework_controller.api.spec import Discovery, FrameworkSpec, TaskRole

_Library = Callable[[topology.Hosts, str, int, Callable[[str], object]], topology.Variables]


def processes(spec: FrameworkSpec, role: TaskRole) -> int:
    return (spec.discovery or Discovery()).processes_per_task or max(role.gpus, 1)


def local_rank(spec: FrameworkSpec, role_name: str) -> topology.Variables:
    """Only for a task of one process. Lightning takes the variable to mean that it need not start the others."""
    role = next((each for each in spec.task_roles if each.name == role_name), None)
    variables = role and wrappable.main_container(role.task, role.task.pod.get("spec")).get("env")
    own = (each for each in (variables if isinstance(variables, list) else ()) if isinstance(each, dict))
    has_more = any(each.get("name") == "PET_NPROC_PER_NODE" and str(each.get("value")) != "1" for each in own)
    return {"LOCAL_RANK": "0"} if role and processes(spec, role) == 1 and not has_more else {}


def hosts(addresses: dict[str, list[str]]) -> dict[str, list[str]]:
    return {role: [injector.host(role, ip) for ip in ips] for role, ips in addresses.items()}


def hostfile(addresses: dict[str, list[str]]) -> str:
    ranked = topology.training_roles(addresses, topology.RANKED_ROLES)
    return "".join(f"{ip}\n" for role in ranked for ip in addresses[role])


def scripts(spec: FrameworkSpec, peers: topology.Hosts, own_task: tuple[str, int] | None) -> dict[str, str]:
    def pytorch(hosts: topology.Hosts, role: str, index: int, port: Callable[[str], object]) -> topology.Variables:
        return (variables := topology.pytorch(hosts, role, index, port)) and variables | local_rank(spec, role)

    return {
        "tensorflow.sh": _script(topology.tensorflow, topology.TENSORFLOW_PORT, peers, own_task),
        "pytorch.sh": _script(pytorch, topology.PYTORCH_PORT, peers, own_task),
    }


def _script(library: _Library, usual_port: int, hosts: topology.Hosts, own_task: tuple[str, int] | None) -> str:
    @functools.cache
    def port(role: str) -> str:
        return f"${{{injector.prefix(role)}_PORT:-{usual_port}}}"

    variables = library(hosts, *own_task, port) if own_task else {}
    # The values hold only checked role names, parsed addresses, numbers and the above.
    exports = [f'export {key}="' + value.replace('"', '\\"') + '"' for key, value in variables.items()]
    return "\n".join(["#!/bin/sh", *(exports or ['echo "this task takes no part in training" >&2']), ""])
