"""What each training library needs to know of its peers. Presets fill it with names, and the barrier with addresses."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence

TENSORFLOW_PORT = 2222
PYTORCH_PORT = 23456
JAX_PORT = 6666

TENSORFLOW_ROLES = ("chief", "master", "ps", "worker", "evaluator")
RANKED_ROLES = ("master", "chief", "worker")  # in order of rank

Hosts = Mapping[str, Sequence[str]]  # by role in the spec's order, then by index
Variables = dict[str, str]


def training_roles(roles: Iterable[str], known: Sequence[str]) -> list[str]:
    """Those with a known name, or else the first. Others, such as a dashboard, take no part."""
    roles = list(roles)
    return [role for role in known if role in roles] or roles[:1]


def tensorflow(hosts: Hosts, role: str, index: int, port: Callable[[str], object]) -> Variables:
    jobs = {each: each if each in TENSORFLOW_ROLES else "worker" for each in training_roles(hosts, TENSORFLOW_ROLES)}
    if role not in jobs:
        return {}
    cluster = {job: [f"{host}:{port(each)}" for host in hosts[each]] for each, job in jobs.items() if hosts[each]}
    config = {"cluster": cluster, "task": {"type": jobs[role], "index": index}, "environment": "cloud"}
    return {"TF_CONFIG": json.dumps(config, separators=(",", ":"))}


def pytorch(hosts: Hosts, role: str, index: int, port: Callable[[str], object]) -> Variables:
    if (place := _place(hosts, role, index)) is None:
        return {}
    first_role, rank, size = place
    rendezvous = {"MASTER_ADDR": hosts[first_role][0].strip("[]"), "MASTER_PORT": str(port(first_role))}
    for_torchrun = {f"PET_{key}": value for key, value in (rendezvous | {"NODE_RANK": rank, "NNODES": size}).items()}
    return rendezvous | for_torchrun | {"RANK": rank, "NODE_RANK": rank, "WORLD_SIZE": size, "PYTHONUNBUFFERED": "1"}


def jax(hosts: Hosts, role: str, index: int, port: Callable[[str], object]) -> Variables:
    if (place := _place(hosts, role, index)) is None:
        return {}
    first_role, rank, size = place
    coordinator = f"{hosts[first_role][0]}:{port(first_role)}"
    return {"JAX_COORDINATOR_ADDRESS": coordinator, "JAX_NUM_PROCESSES": size, "JAX_PROCESS_ID": rank}


def headless_service(selector: Mapping[str, str]) -> dict[str, object]:
    """The spec of a Service that names pods. Peers must find each other before any of them is ready."""
    return {"clusterIP": "None", "selector": selector, "publishNotReadyAddresses": True}


def renamed(hosts: Hosts, role: str, index: int, name: str) -> Hosts:
    peers = hosts[role]
    return {**hosts, role: (*peers[:index], name, *peers[index + 1 :])} if index < len(peers) else hosts


def role_of_rank_0(sizes: Mapping[str, int]) -> str | None:
    return next((role for role in training_roles(sizes, RANKED_ROLES) if sizes[role]), None)


def _place(hosts: Hosts, role: str, index: int) -> tuple[str, str, str] | None:
    """The role of rank 0, the task's rank, and the number of ranks."""
    roles = [each for each in training_roles(hosts, RANKED_ROLES) if hosts[each]]
    if role not in roles:
        return None
    sizes = [len(hosts[each]) for each in roles]
    return roles[0], str(sum(sizes[: roles.index(role)]) + index), str(sum(sizes))
