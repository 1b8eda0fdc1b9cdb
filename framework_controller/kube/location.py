"""Where the cluster is: a kubeconfig that was named, else ~/.kube/config, else the pod's own cluster."""

import os
from dataclasses import dataclass
from pathlib import Path

from framework_controller.errors import UserError


@dataclass(frozen=True)
class Location:
    kubeconfig: str | None  # one path, or several as in KUBECONFIG
    context: str | None
    in_cluster: bool
    address: str | None  # overrides the server that the credentials name

    def unusable(self, error: Exception) -> UserError:
        source = f"the kubeconfig {self.kubeconfig}" if self.kubeconfig else "the pod's service account"
        return UserError(f"cannot use {source}: {error}")


def locate(kubeconfig: str | None = None, address: str | None = None, context: str | None = None) -> Location:
    address = address or os.environ.get("KUBE_APISERVER_ADDRESS") or None
    if address and "://" not in address:
        address = f"http://{address}"  # as Kubernetes' Go client reads it
    address = address and address.rstrip("/")

    kubeconfig = kubeconfig or os.environ.get("KUBECONFIG")
    if kubeconfig and not any(_exists(path) for path in kubeconfig.split(os.pathsep)):
        raise UserError(f"the kubeconfig {kubeconfig} does not exist, or cannot be reached by this user")
    if not kubeconfig and _exists("~/.kube/config"):
        kubeconfig = "~/.kube/config"
    plain_http = address is not None and address.startswith("http://")  # never send a pod's token there
    in_cluster = not kubeconfig and not plain_http and "KUBERNETES_SERVICE_HOST" in os.environ
    if not (kubeconfig or in_cluster or address):
        raise UserError("no cluster found: set KUBECONFIG or KUBE_APISERVER_ADDRESS, or create ~/.kube/config")
    return Location(kubeconfig or None, context, in_cluster, address)


def own_namespace() -> str | None:
    """That of the pod which this runs in."""
    path = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
    return path.read_text().strip() if path.exists() else None


def _exists(path: str) -> bool:
    try:
        return Path(path).expanduser().is_file()
    except (OSError, RuntimeError):  # a user without a home, as in many containers
        return False
