"""Where a sandbox keeps its files, and the description of it that its processes share."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

import msgspec

DIRECTORY_VARIABLE = "FRAMEWORK_SANDBOX_DIR"

# The API server listens on the `kubernetes` Service's own address, so pods reach it without a kube-proxy.
SERVICE_RANGE = "10.96.0.0/16"
API_ADDRESS = "10.96.0.1"
DNS_ADDRESS = "10.96.0.10"
GATEWAY = "10.95.0.1"  # of the nodes, and where pods find the controller

# Inside a node. Fixed paths keep socket names short, and stay visible when the node covers /var/lib.
NODE_ROOT = Path("/run/sandbox")
NODE_SHARED = NODE_ROOT / "shared"
NODE_WORKSPACE = NODE_ROOT / "workspace"
NODE_HOST = NODE_ROOT / "host"


def cache_dir() -> Path:
    """Root's is outside its home, so that a user who ran sudo can reach the kubeconfig."""
    if sys.platform == "linux" and os.geteuid() == 0:
        return Path("/var/cache/framework-controller")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "framework-controller"


@dataclass(frozen=True)
class Layout:
    root: Path

    @classmethod
    def default(cls) -> "Layout":
        return cls(Path(os.environ.get(DIRECTORY_VARIABLE) or cache_dir() / "sandbox").absolute())

    @property
    def kubeconfig(self) -> Path:
        return self.root / "kubeconfig"

    @property
    def lock(self) -> Path:
        return self.root / "lock"

    @property
    def shared(self) -> Path:
        """The volume that pods share. It outlives the sandbox, as the logs do."""
        return self.root / "shared"

    @property
    def logs(self) -> Path:
        return self.root / "sandbox-logs"

    @property
    def failure(self) -> Path:
        return self.logs / "failure"

    @property
    def state(self) -> Path:
        """All that goes when the sandbox does."""
        return self.root / "sandbox-state"

    @property
    def inner_kubeconfig(self) -> Path:
        return self.state / "kubeconfig"

    @property
    def blueprint(self) -> Path:
        return self.state / "blueprint.json"

    @property
    def images(self) -> Path:
        return self.state / "images.tar"

    def node(self, number: int) -> Path:
        return self.state / node_name(number)


def node_name(number: int) -> str:
    return f"node{number}"


class Blueprint(msgspec.Struct, frozen=True, kw_only=True):
    kubernetes: str
    nodes: int
    gpus: int
    claims: bool = False  # the GPUs are devices that pods claim
    racks: int = 0
    controller: bool
    manager_qps: int
    port: int  # of the API server, on the host's loopback
    control_plane_tools: str
    node_tools: str
    workspace: str
    host_paths: list[str]
    cgroups: list[str]

    @property
    def node_numbers(self) -> range:
        return range(1, self.nodes + 1)

    @property
    def feature_gates(self) -> dict[str, bool]:
        """For every component. With this one, a plain `nvidia.com/gpu` is served from the devices too."""
        return {"DRAExtendedResource": True} if self.claims else {}

    @classmethod
    def read(cls, layout: Layout) -> "Blueprint":
        return msgspec.json.decode(layout.blueprint.read_bytes(), type=cls)
