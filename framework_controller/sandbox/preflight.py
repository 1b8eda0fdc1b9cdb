"""Say why a sandbox cannot run here, before anything is fetched."""

import importlib.util
import os
import shutil
import subprocess
import sys

from framework_controller.errors import UserError

_INSTEAD = (
    "Or use kind (`kind create cluster`) or an existing cluster: start `frameworkcontroller` against it, "
    "then `frameworkctl run FILE` without --sandbox."
)
MAX_NODES = 32
KUBERNETES_VERSIONS = {"1.30": "1.30.3", "1.31": "1.31.4", "1.32": "1.32.3", "1.33": "1.33.4", "1.34": "1.34.3"}
NEWEST_KUBERNETES = "1.34"
NAMESPACES = ("--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc")


def check(nodes: int) -> None:
    if obstacle := _obstacle(nodes):
        raise UserError(f"{obstacle} {_INSTEAD}")
    if not all(map(importlib.util.find_spec, ("rattler", "pyroute2", "trustme", "grpc", "proto"))):
        raise UserError("the sandbox's libraries are missing: install this package with its extra, as in '.[sandbox]'")


def _obstacle(nodes: int) -> str | None:
    if sys.platform != "linux":
        return f"The sandbox needs Linux, and this is {sys.platform}. Run it in a Linux VM."
    if nodes == 0:
        return None
    if os.geteuid() != 0:
        return "The sandbox's nodes need root. Use sudo, or --nodes 0 for a control plane that runs no pods."
    for program in ("apt-get", "dpkg-deb", "unshare", "nsenter"):
        if shutil.which(program) is None:
            return f"The sandbox's nodes need Debian or Ubuntu, and {program} is missing."
    trial = subprocess.run(["unshare", *NAMESPACES, "true"], capture_output=True, text=True)
    if trial.returncode:
        return f"The sandbox cannot make namespaces ({trial.stderr.strip()}). A container must be privileged."
    return None
