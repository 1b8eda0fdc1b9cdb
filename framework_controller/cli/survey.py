"""Read the cluster's Frameworks, pods and nodes. What the user may not see is left out, with a line that says so."""

import functools
import time
from collections.abc import Callable
from typing import TypeVar

import msgspec

from framework_controller.access.errors import Forbidden
from framework_controller.access.session import any_object, attended
from framework_controller.api import names, node_record
from framework_controller.api.capacity import BOUND_PODS, BoundPod, decode_bound_pod
from framework_controller.api.core import Node
from framework_controller.api.node_record import NodeRecord
from framework_controller.cli import output
from framework_controller.client import FrameworkClient, Job
from framework_controller.devices import objects
from framework_controller.devices.inventory import Inventory, from_lists
from framework_controller.devices.objects import Claim, ClaimTemplate, DeviceClass, ResourceSlice
from framework_controller.kube.blocking import Json
from framework_controller.kube.errors import ApiError
from framework_controller.occupancy import GpuNode, assessed, with_devices

T = TypeVar("T")


class Survey:
    def __init__(self, client: FrameworkClient) -> None:
        self._client = client
        self.sees_all_frameworks = self.sees_all_pods = self.sees_record = True

    def jobs(self) -> list[Job]:
        """Those that have not completed."""
        found, self.sees_all_frameworks = self._widest("Frameworks", names.frameworks_path, {}, Job)
        jobs = [attended(self._client, job) for job in found if not job.completed]
        output.mind_absence(jobs)
        return jobs

    def pods(self) -> list[BoundPod]:
        def path(namespace: str | None) -> str:
            return f"/api/v1/namespaces/{namespace}/pods" if namespace else "/api/v1/pods"

        found, self.sees_all_pods = self._widest(
            "pods", path, BOUND_PODS, lambda pod: decode_bound_pod(msgspec.json.encode(pod))
        )
        return with_devices(found, self.inventory, self._of_devices("resourceclaims", Claim, is_namespaced=True))

    def all_nodes(self) -> list[Node]:
        with any_object(self._client) as api:
            return [msgspec.convert(each, Node) for each in api.list_all("/api/v1/nodes")]

    def nodes(self) -> list[GpuNode] | None:
        try:
            return assessed(self.all_nodes(), self.node_record, self.inventory, time.time())
        except Forbidden:
            output.note("You may not list nodes, so free GPUs are not shown.")
            return None

    @functools.cached_property
    def node_record(self) -> NodeRecord:
        with any_object(self._client) as api:
            try:
                return NodeRecord.of(api.get(node_record.PATH).get("data", {}))
            except ApiError as error:
                if error.status not in (403, 404):
                    raise
                self.sees_record = error.status == 404
                return NodeRecord()

    @functools.cached_property
    def inventory(self) -> Inventory:
        return from_lists(
            self._of_devices("deviceclasses", DeviceClass),
            self._of_devices("resourceclaimtemplates", ClaimTemplate, is_namespaced=True),
            self._of_devices("resourceslices", ResourceSlice),
            self.node_record.accelerators,
        )

    def _of_devices(self, resource: str, kind: type[T], is_namespaced: bool = False) -> list[T]:
        """None in a cluster that has no such resource, or for a user who may not list it."""
        with any_object(self._client) as api:
            for namespace in (None, self._client.namespace)[: 1 + is_namespaced]:
                try:
                    return [msgspec.convert(each, kind) for each in api.list_all(objects.path(resource, namespace))]
                except ApiError as error:
                    if error.status not in (403, 404):
                        raise
        return []

    def _widest(
        self, what: str, path: Callable[[str | None], str], query: dict[str, str], decode: Callable[[Json], T]
    ) -> tuple[list[T], bool]:
        with any_object(self._client) as api:
            try:
                return list(map(decode, api.list_all(path(None), query))), True
            except ApiError as error:
                if error.status != 403:
                    raise
            found = list(map(decode, api.list_all(path(self._client.namespace), query)))
        output.note(f"You may not list the {what} of all namespaces, so only those of {self._client.namespace} count.")
        return found, False
