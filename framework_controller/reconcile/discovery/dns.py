"""One headless Service, under which each pod has a name that outlasts its retries."""

from framework_controller.api import names
from framework_controller.reconcile import manifests
from framework_controller.reconcile.plan import Ensure
from framework_controller.reconcile.template import Json, part
from framework_controller.reconcile.turn import Turn


def service(turn: Turn) -> Ensure | None:
    framework = turn.framework
    if not (framework.spec.discovery and framework.spec.discovery.has_names):
        return None
    # Peers must find each other before any of them is ready.
    spec = {
        "clusterIP": "None",
        "selector": {names.FRAMEWORK_NAME: framework.metadata.name},
        "publishNotReadyAddresses": True,
    }
    name = names.service_name(framework.metadata.name)
    return Ensure("v1", "Service", name, manifests.owner_framework(framework.metadata), spec)


def name_pod(turn: Turn, spec: Json, role: str, index: int) -> None:
    metadata = turn.framework.metadata
    spec["hostname"] = names.hostname(metadata.name, role, index)
    spec["subdomain"] = names.service_name(metadata.name)
    if spec.get("hostNetwork") and spec.get("dnsPolicy") in (None, "", "ClusterFirst"):
        spec["dnsPolicy"] = "ClusterFirstWithHostNet"
    # So that a peer's bare hostname resolves too.
    searches = part(part(spec, "dnsConfig", dict, "spec."), "searches", list, "spec.dnsConfig.")
    searches.append(f"{spec['subdomain']}.{metadata.namespace}.svc.{turn.settings.cluster_domain}")


def hosts(turn: Turn) -> dict[str, list[str]]:
    name = turn.framework.metadata.name
    return {
        role.name: [names.dns_name(name, role.name, index) for index in range(role.task_number)]
        for role in turn.framework.spec.task_roles
    }
