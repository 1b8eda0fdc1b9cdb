"""The cluster as far as the user may see it, kept current by watches that all open pages share."""

import asyncio
import functools
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from enum import Enum, auto
from functools import partial
from typing import Any, Generic, TypeVar

import msgspec

from framework_controller.access.errors import FrameworkError, translate
from framework_controller.api import names, node_record, usage
from framework_controller.api.capacity import BOUND_PODS, BoundPod, Identity, decode_bound_pod
from framework_controller.api.core import ConfigMap, Node
from framework_controller.api.node_record import NodeRecord
from framework_controller.api.usage import Sheet
from framework_controller.client import Job
from framework_controller.devices import objects
from framework_controller.devices.inventory import Inventory, from_lists
from framework_controller.devices.objects import Claim, ClaimTemplate, DeviceClass, ResourceSlice
from framework_controller.jobs.job import job_from_json
from framework_controller.kube.connection import Connection
from framework_controller.kube.errors import ApiError
from framework_controller.kube.informer import Informer
from framework_controller.kube.wire import decode_any_depth
from framework_controller.ui.controllers import Controllers
from framework_controller.ui.permissions import Permissions

T = TypeVar("T")
Key = tuple[str, str]  # a namespace and a name

_RETRY_SEC, _FORBIDDEN_RETRY_SEC = 1, 30
_PROBE_SEC, _PROBE_TIMEOUT_SEC = 3, 8


class Reach(Enum):
    UNKNOWN = auto()
    CLUSTER = auto()
    NAMESPACE = auto()
    NOTHING = auto()


class _Named(msgspec.Struct):
    metadata: Identity


class Stored:
    """A Framework, which is read only when a page shows it. A large one may change many times a second."""

    def __init__(self, document: bytes, known_until: Callable[[str], float | None] = lambda _: None) -> None:
        self._document, self._known_until = document, known_until

    @property
    def job(self) -> Job:
        job = self._decoded
        job.known_until = None if job.completed else self._known_until(job.namespace)
        return job

    @functools.cached_property
    def _decoded(self) -> Job:
        return decode_any_depth(job_from_json, self._document)

    @functools.cached_property
    def gpus(self) -> int:
        return self.job.gpus


class Watched(Generic[T]):
    """One kind of object, in the widest reach that is allowed. `decode` returns None for one that is of no interest."""

    def __init__(
        self,
        mirror: "Mirror",
        paths: Mapping[Reach, str],
        query: Mapping[str, str],
        decode: Callable[[bytes], T | None],
    ) -> None:
        self.items: dict[Key, T] = {}
        self.changes = 0
        self.reach = self._trying = Reach.UNKNOWN
        self.trouble: FrameworkError | None = None
        self.trouble_since = datetime.now(UTC)
        self.has_tried = asyncio.Event()
        self._mirror, self._paths, self._query, self._decode = mirror, paths, query, decode
        self._task: asyncio.Task[None] | None = None

    @property
    def is_refused(self) -> bool:
        return self.trouble is not None and self.reach is Reach.NOTHING

    def start(self) -> None:
        self._task = self._task or asyncio.create_task(self._keep_current())

    def stop(self) -> None:
        if self._task:
            self._task.cancel()

    def changed(self, item: tuple[Key, T | None]) -> None:
        key, value = item
        if value != self.items.get(key):
            if value is None:
                del self.items[key]
            else:
                self.items[key] = value
            self.changes += 1
            self._mirror.announce()

    def deleted(self, item: tuple[Key, T | None], document: bytes) -> None:
        self.changed((item[0], None))

    def listed(self, items: list[tuple[Key, T | None]], version: int) -> None:
        self.items = {key: value for key, value in items if value is not None}
        self.reach, self.changes = self._trying, self.changes + 1
        self._conclude(None)

    async def _keep_current(self) -> None:
        while True:
            try:
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(self._follow())
                    tasks.create_task(self._mirror.probe(reads_leases=self is self._mirror.frameworks))
            except* ApiError as errors:
                error = errors.exceptions[0]
            assert isinstance(error, ApiError)
            if error.status == 403:
                self.items, self.reach = {}, Reach.NOTHING
            self._conclude(translate(error, self._mirror.namespace))
            await asyncio.sleep(_FORBIDDEN_RETRY_SEC if error.status in (403, 404) else _RETRY_SEC)

    async def _follow(self) -> None:
        for self._trying, path in self._paths.items():  # noqa: B020
            try:
                await Informer(self._mirror.api, path, self._query, self._keyed, self).run_until_refused()
            except ApiError as error:
                if error.status != 403 or self._trying is [*self._paths][-1]:
                    raise

    def _keyed(self, document: bytes) -> tuple[Key, T | None]:
        identity = msgspec.json.decode(document, type=_Named).metadata
        return (identity.namespace, identity.name), self._decode(document)

    def _conclude(self, trouble: FrameworkError | None) -> None:
        if self.trouble is None:
            self.trouble_since = datetime.now(UTC)
        self.trouble = trouble
        self.has_tried.set()
        self._mirror.announce()


class Mirror:
    def __init__(self, api: Connection, namespace: str) -> None:
        self.api, self.namespace = api, namespace
        self.listeners: set[asyncio.Event] = set()
        self.controllers, self.permissions = Controllers(), Permissions()
        jobs = {Reach.CLUSTER: names.frameworks_path(), Reach.NAMESPACE: names.frameworks_path(namespace)}
        pods = {Reach.CLUSTER: "/api/v1/pods", Reach.NAMESPACE: f"/api/v1/namespaces/{namespace}/pods"}
        self.frameworks = Watched(self, jobs, {}, lambda document: Stored(document, self._known_until))
        self.pods = Watched(self, pods, BOUND_PODS, _pod_with_devices)
        self.nodes = Watched(self, {Reach.CLUSTER: "/api/v1/nodes"}, {}, msgspec.json.Decoder(Node).decode)
        named = {"fieldSelector": f"metadata.name={node_record.NAME}"}
        self.node_record = Watched(self, {Reach.CLUSTER: node_record.COLLECTION}, named, _node_record)
        self.usage = self._of_kind(Sheet, usage.path, is_namespaced=True)
        self.claims = self._of_kind(Claim, partial(objects.path, "resourceclaims"), is_namespaced=True)
        self.claim_templates = self._of_kind(ClaimTemplate, partial(objects.path, "resourceclaimtemplates"), True)
        self.device_classes = self._of_kind(DeviceClass, partial(objects.path, "deviceclasses"))
        self.slices = self._of_kind(ResourceSlice, partial(objects.path, "resourceslices"))
        self._inventory: tuple[object, Inventory] | None = None

    @property
    def of_cluster(self) -> tuple[Watched[Any], ...]:
        """What the view of the cluster needs."""
        return (
            self.pods,
            self.nodes,
            self.node_record,
            self.claims,
            self.claim_templates,
            self.device_classes,
            self.slices,
        )

    def inventory(self, accelerators: tuple[str, ...]) -> Inventory:
        classes, templates, slices = self.device_classes, self.claim_templates, self.slices
        state = classes.changes, templates.changes, slices.changes, accelerators
        if not self._inventory or self._inventory[0] != state:
            self._inventory = (
                state,
                from_lists(classes.items.values(), templates.items.values(), slices.items.values(), accelerators),
            )
        return self._inventory[1]

    def _of_kind(self, kind: type[T], path: Callable[[str | None], str], is_namespaced: bool = False) -> Watched[T]:
        paths = {Reach.CLUSTER: path(None)} | ({Reach.NAMESPACE: path(self.namespace)} if is_namespaced else {})
        return Watched(self, paths, {}, msgspec.json.Decoder(kind).decode)

    @property
    def lost(self) -> Watched[Stored] | Watched[BoundPod] | Watched[Node] | None:
        """A watch that is out of date. Pods and nodes may be forbidden, which is no loss."""
        if self.frameworks.trouble:
            return self.frameworks
        return next(
            (each for each in (self.pods, self.nodes) if each.trouble and each.reach is not Reach.NOTHING), None
        )

    def _known_until(self, namespace: str) -> float | None:
        lost_at = self.frameworks.trouble_since.timestamp() if self.frameworks.trouble else None
        return lost_at or self.controllers.absent_since(namespace)

    def announce(self) -> None:
        for listener in self.listeners:
            listener.set()

    def stop(self) -> None:
        self.usage.stop()
        for each in (self.frameworks, *self.of_cluster):
            each.stop()

    async def probe(self, reads_leases: bool) -> None:
        """Raises once the server is silent. A watch would take a minute to notice a link that has just gone dead."""
        while True:
            try:
                async with asyncio.timeout(_PROBE_TIMEOUT_SEC):  # on Python 3.11, wait_for can swallow a cancellation
                    await self.api.request("GET", "/version")
                if reads_leases:
                    await self.controllers.look(self.api, {namespace for namespace, _ in self.frameworks.items})
            except TimeoutError as error:
                raise ApiError.unanswered(self.api.host, error) from error
            except ApiError as error:
                if error.may_have_happened:
                    raise
            await asyncio.sleep(_PROBE_SEC)


def _pod_with_devices(document: bytes) -> BoundPod | None:
    pod = decode_bound_pod(document)
    return pod if pod.node and (pod.claims or any("/" in name for name in pod.requests)) else None


def _node_record(document: bytes) -> NodeRecord:
    return NodeRecord.of(msgspec.json.decode(document, type=ConfigMap).data)
