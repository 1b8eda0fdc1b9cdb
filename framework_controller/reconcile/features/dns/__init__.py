"""`discovery.dns`: one headless Service, under which each pod has a name that outlasts its retries."""

from collections.abc import Iterator

from framework_controller.api import names, topology
from framework_controller.api.spec import FrameworkSpec
from framework_controller.api.status import FrameworkStatus
from framework_controller.pods import manifests
from framework_controller.pods.template import Json, part, use_cluster_dns
from framework_controller.reconcile.model.children import Kind
from framework_controller.reconcile.model.feature import Feature, Member, WantedCompanion
from framework_controller.reconcile.model.inputs import Inputs


class Dns(Feature):
    def applies(self, spec: FrameworkSpec) -> bool:
        return spec.discovery is not None and spec.discovery.has_names

    def requirements(self, inputs: Inputs, status: FrameworkStatus) -> Iterator[WantedCompanion]:
        metadata = inputs.framework.metadata
        spec = topology.headless_service({names.FRAMEWORK_NAME: metadata.name})
        yield WantedCompanion(
            Kind.SERVICE, names.service_name(metadata.name), manifests.owner_framework(metadata), spec
        )

    def change_pod(self, inputs: Inputs, member: Member, pod: Json) -> None:
        metadata, spec = inputs.framework.metadata, pod["spec"]
        spec["hostname"] = names.hostname(metadata.name, member.role.name, member.task.index)
        spec["subdomain"] = names.service_name(metadata.name)
        use_cluster_dns(spec)
        # So that a peer's bare hostname resolves too.
        searches = part(part(spec, "dnsConfig", dict, "spec."), "searches", list, "spec.dnsConfig.")
        searches.append(f"{spec['subdomain']}.{metadata.namespace}.svc.{inputs.settings.cluster_domain}")
