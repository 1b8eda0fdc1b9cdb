"""Read the cluster's Frameworks, pods and nodes. What the user may not see is left out, with a line that says so."""

from collections.abc import Callable
from typing import TypeVar

import msgspec

from framework_controller.access.session import any_object, attended
from framework_controller.api import names
from framework_controller.api.capacity import BOUND_PODS, BoundPod, decode_bound_pod
from framework_controller.api.core import Node
from framework_controller.cli import output
from framework_controller.client import FrameworkClient, Job
from framework_controller.kube.blocking import Json
from framework_controller.kube.errors import ApiError

T = TypeVar("T")


class Survey:
    def __init__(self, client: FrameworkClient) -> None:
        self._client = client
        self.sees_all_frameworks = self.sees_all_pods = True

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
        return found

    def nodes(self) -> list[Node] | None:
        with any_object(self._client) as api:
            try:
                return [msgspec.convert(each, Node) for each in api.list_all("/api/v1/nodes")]
            except ApiError as error:
                if error.status != 403:
                    raise
        output.note("You may not list nodes, so free GPUs are not shown.")
        return None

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
