"""One node: a containerd and a kubelet, in network, mount and hostname namespaces of their own."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import tenacity

from framework_controller.api.network import RACK
from framework_controller.sandbox import images, linux, network
from framework_controller.sandbox.components import python_module
from framework_controller.sandbox.layout import (
    DNS_ADDRESS,
    NODE_HOST,
    NODE_ROOT,
    NODE_SHARED,
    NODE_WORKSPACE,
    Blueprint,
    Layout,
    node_name,
)

_OWN = NODE_ROOT / "node"
_BIN = NODE_ROOT / "tools" / "bin"
_SOCKET = _OWN / images.CONTAINERD_SOCKET

# The kubelet writes these, and they are the whole machine's. It gets files to write to instead.
_MACHINE_SETTINGS = (
    "vm/overcommit_memory",
    "vm/panic_on_oom",
    "kernel/panic",
    "kernel/panic_on_oops",
    "kernel/keys/root_maxkeys",
    "kernel/keys/root_maxbytes",
)


def _arrange_mounts(layout: Layout, blueprint: Blueprint, number: int) -> None:
    sources = {
        _OWN: layout.node(number),
        _BIN.parent: Path(blueprint.node_tools),
        NODE_ROOT / "control-plane": Path(blueprint.control_plane_tools),
        NODE_SHARED: layout.shared,
        NODE_WORKSPACE: Path(blueprint.workspace),
        **{NODE_HOST / path.lstrip("/"): Path(path) for path in blueprint.host_paths},
    }
    # Opened first, since any of them may lie under a directory that is about to be covered.
    opened = {target: os.open(source, os.O_PATH) for target, source in sources.items()}
    linux.mount("tmpfs", Path("/run"))
    for target, descriptor in opened.items():
        linux.bind(Path(f"/proc/self/fd/{descriptor}"), target)
    for name in ("lib", "log"):
        (_OWN / name).mkdir(exist_ok=True)
        linux.bind(_OWN / name, Path("/var") / name)
    for setting in _MACHINE_SETTINGS:
        real, copy = Path("/proc/sys") / setting, _OWN / setting.replace("/", ".")
        if real.exists():
            copy.write_text(real.read_text())
            linux.bind(copy, real)
    linux.share_all()


def _snapshotter() -> str:
    """Overlays cannot be stacked on every file system, such as the one inside a container."""
    lower, upper, work, merged = (_OWN / "trial" / name for name in ("lower", "upper", "work", "merged"))
    for directory in (lower, upper, work):
        directory.mkdir(parents=True, exist_ok=True)
    try:
        linux.mount("overlay", merged, f"lowerdir={lower},upperdir={upper},workdir={work}")
    except OSError:
        return "native"
    return "overlayfs"


def _write_containerd_config(number: int, snapshotter: str) -> Path:
    bridge = {
        "type": "bridge",
        "bridge": "pods",
        "isDefaultGateway": True,
        "hairpinMode": True,
        "ipam": {"type": "host-local", "subnet": network.pod_range(number)},
    }
    (_OWN / "cni").mkdir(exist_ok=True)
    (_OWN / "cni" / "pods.conflist").write_text(
        json.dumps({"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]})
    )
    path = _OWN / "containerd.toml"
    path.write_text(f"""\
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]  # it would make /opt/containerd
grpc.address = "{_SOCKET}"

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{images.PAUSE}"
disable_apparmor = true  # loading a profile would change the host
restrict_oom_score_adj = true
containerd.snapshotter = "{snapshotter}"
cni.bin_dir = "{_BIN.parent}/lib/cni"
cni.conf_dir = "{_OWN}/cni"
""")
    return path


def _write_kubelet_config(blueprint: Blueprint) -> Path:
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": f"unix://{_SOCKET}",
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
        "clusterDNS": [DNS_ADDRESS],
        "clusterDomain": "cluster.local",
        "resolvConf": "",
        "volumePluginDir": str(_OWN / "volume-plugins"),
        # The nodes share one machine, so none of them may manage it.
        "cgroupsPerQOS": False,
        "enforceNodeAllocatable": [],
        "evictionHard": {"nodefs.available": "0%", "imagefs.available": "0%"},
        "volumeStatsAggPeriod": "10s",  # or an emptyDir may stay over its limit for two minutes
        "imageGCHighThresholdPercent": 100,
        "featureGates": blueprint.feature_gates,
        "failSwapOn": False,
        "makeIPTablesUtilChains": False,
        "oomScoreAdj": int(Path("/proc/self/oom_score_adj").read_text()),
    }
    path = _OWN / "kubelet.json"
    path.write_text(json.dumps(config))
    return path


def main(layout: Layout, number: int) -> None:
    blueprint = Blueprint.read(layout)
    layout.node(number).mkdir(exist_ok=True)  # after a power cut, its disk is as it was
    (layout.node(number) / images.CONTAINERD_SOCKET).unlink(missing_ok=True)
    for source in (layout.inner_kubeconfig, layout.images):
        shutil.copy(source, layout.node(number))
    with (layout.logs / f"{node_name(number)}-containerd.log").open("ab") as log:
        socket.sethostname(node_name(number))
        network.join_hub(number)
        _arrange_mounts(layout, blueprint, number)
        os.environ["PATH"] = f"{_BIN}:/usr/sbin:/usr/bin:/sbin:/bin"
        config = _write_containerd_config(number, _snapshotter())
        subprocess.Popen(["containerd", "--config", config], stdout=log, stderr=log)
        if blueprint.claims:
            subprocess.Popen(python_module("framework_controller.sandbox.gpu_driver"), stdout=log, stderr=log)
    until_listening = tenacity.Retrying(
        retry=tenacity.retry_if_result(lambda exists: not exists),
        wait=tenacity.wait_fixed(0.05),
        stop=tenacity.stop_after_delay(120),
    )
    until_listening(_SOCKET.exists)
    images.load(_BIN.parent, _OWN, _OWN / layout.images.name)
    kubelet = NODE_ROOT / "control-plane" / "bin" / "kubelet"
    flags = {
        "config": _write_kubelet_config(blueprint),
        "kubeconfig": _OWN / "kubeconfig",
        "node-ip": network.node_address(number),
    }
    if blueprint.racks:
        flags["node-labels"] = f"{RACK}=rack{(number - 1) * blueprint.racks // blueprint.nodes + 1}"
    os.execv(kubelet, [str(kubelet), *(f"--{flag}={value}" for flag, value in flags.items())])


if __name__ == "__main__":
    main(Layout(Path(sys.argv[1])), int(sys.argv[2]))
