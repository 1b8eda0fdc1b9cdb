"""The command line of each of the sandbox's long-running programs."""

import sys
from pathlib import Path

from framework_controller.sandbox import images
from framework_controller.sandbox.credentials import CONTEXT
from framework_controller.sandbox.layout import (
    API_ADDRESS,
    DNS_ADDRESS,
    GATEWAY,
    SERVICE_RANGE,
    Blueprint,
    Layout,
    node_name,
)

# Unix sockets in the working directory, so that no other user of the machine can reach etcd.
_ETCD_CLIENTS = "unix://etcd:1"
_ETCD_PEERS = "unix://etcd:2"

Commands = dict[str, list[str]]


def storage_and_api(blueprint: Blueprint) -> Commands:
    address, port = (API_ADDRESS, 443) if blueprint.nodes else ("127.0.0.1", blueprint.port)
    etcd = {
        "data-dir": "etcd",
        "listen-client-urls": _ETCD_CLIENTS,
        "advertise-client-urls": _ETCD_CLIENTS,
        "listen-peer-urls": _ETCD_PEERS,
        "initial-advertise-peer-urls": _ETCD_PEERS,
        "initial-cluster": f"default={_ETCD_PEERS}",
        "quota-backend-bytes": 8 << 30,
        "unsafe-no-fsync": "true",  # its data goes with the sandbox
    }
    api_server = {
        "etcd-servers": _ETCD_CLIENTS,
        "bind-address": address,
        "advertise-address": address,
        "secure-port": port,
        "endpoint-reconciler-type": "lease" if blueprint.nodes else "none",  # an endpoint cannot be on loopback
        "cert-dir": ".",
        "tls-cert-file": "api.crt",
        "tls-private-key-file": "api.key",
        "token-auth-file": "tokens.csv",
        "authorization-mode": "RBAC",
        "enable-admission-plugins": "OwnerReferencesPermissionEnforcement",
        "allow-privileged": "true",
        "service-cluster-ip-range": SERVICE_RANGE,
        "service-account-issuer": "https://kubernetes.default.svc",
        "service-account-key-file": "accounts.key",
        "service-account-signing-key-file": "accounts.key",
        "kubelet-preferred-address-types": "InternalIP",
    }
    if blueprint.kubernetes == "1.34":
        api_server |= _gates(blueprint.feature_gates | {"SizeBasedListCostEstimate": False})  # that needs a newer etcd
    return _commands(blueprint.control_plane_tools, {"etcd": etcd, "kube-apiserver": api_server})


def api_clients(layout: Layout, blueprint: Blueprint) -> Commands:
    """Those that start once the API server is ready."""
    scheduler = {
        "kubeconfig": layout.inner_kubeconfig,
        "leader-elect": "false",
        "secure-port": 0,
        "kube-api-qps": 1000,
        "kube-api-burst": 1000,
        **_gates(blueprint.feature_gates),
    }
    manager = scheduler | {
        "kube-api-qps": blueprint.manager_qps,
        "kube-api-burst": blueprint.manager_qps * 3 // 2,
        "root-ca-file": "ca.crt",
        "service-account-private-key-file": "accounts.key",
        "pvclaimbinder-sync-period": "1s",  # a claim that is made together with its volume may miss it, and wait 15 s
        "flex-volume-plugin-dir": "volume-plugins",
    }
    commands = _commands(
        blueprint.control_plane_tools, {"kube-controller-manager": manager, "kube-scheduler": scheduler}
    )
    if blueprint.controller:
        (layout.state / "frameworkcontroller.yaml").write_text(f"barrierImage: {images.BARRIER}\n")
        agents = [f"--agent-address={GATEWAY}:8444", "--lease-namespace=kube-system"] if blueprint.nodes else []
        commands["frameworkcontroller"] = python_module("framework_controller.controller", "--no-leader-elect", *agents)
    if blueprint.nodes:
        (layout.state / "Corefile").write_text(_COREFILE)
        commands |= _commands(blueprint.node_tools, {"coredns": {"conf": "Corefile"}})
    for number in blueprint.node_numbers:
        commands |= node(layout, number)
    return commands


def node(layout: Layout, number: int) -> Commands:
    enter = ["nsenter", f"--net={network_namespace(layout, number)}", "unshare", "--mount", "--uts"]
    return {node_name(number): enter + python_module("framework_controller.sandbox.node", layout.root, number)}


def network_namespace(layout: Layout, number: int) -> Path:
    return layout.state / f"{node_name(number)}.net"


def python_module(module: str, *arguments: object) -> list[str]:
    return [sys.executable, "-P", "-m", module, *map(str, arguments)]


def _gates(gates: dict[str, bool]) -> dict[str, str]:
    return {"feature-gates": ",".join(f"{name}={is_on}" for name, is_on in gates.items())} if gates else {}


def _commands(tools: str, programs: dict[str, dict[str, object]]) -> Commands:
    return {
        name: [f"{tools}/bin/{name}", *(f"--{flag}={value}" for flag, value in flags.items())]
        for name, flags in programs.items()
    }


# With a cache, so that stale answers show up here too. They last 5 s, where kubeadm's last 30.
_COREFILE = f"""\
.:53 {{
    bind {DNS_ADDRESS}
    kubernetes cluster.local in-addr.arpa {{
        kubeconfig kubeconfig {CONTEXT}
    }}
    cache 30
}}
"""
