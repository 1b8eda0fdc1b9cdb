"""The few fields of `resource.k8s.io/v1` that decide whether a gang fits."""

from datetime import datetime
from typing import Any

import msgspec

from framework_controller.api.capacity import Identity
from framework_controller.api.core import Taint
from framework_controller.api.record import Record

CLASS_PREFIX = "deviceclass.resource.kubernetes.io/"  # by this name, any class can be asked for as a resource

DeviceId = tuple[str, str, str]  # its driver, pool and name


def path(resource: str, namespace: str | None = None) -> str:
    return f"/apis/resource.k8s.io/v1{f'/namespaces/{namespace}' if namespace else ''}/{resource}"


class Device(Record, frozen=True, kw_only=True):
    name: str
    attributes: dict[str, dict[str, Any]] = {}  # noqa: RUF012 (msgspec copies it)
    capacity: dict[str, dict[str, Any]] = {}  # noqa: RUF012
    taints: tuple[Taint, ...] = ()
    consumes_counters: tuple[Any, ...] = ()  # it overlaps with others, as the ways to split one GPU do
    allow_multiple_allocations: bool = False


class _Pool(Record, frozen=True, kw_only=True):
    name: str
    generation: int = 0


class _SliceSpec(Record, frozen=True, kw_only=True):
    driver: str
    pool: _Pool
    node_name: str = ""  # without one, its devices are reached over a network
    devices: tuple[Device, ...] = ()


class ResourceSlice(Record, frozen=True, kw_only=True):
    metadata: Identity
    spec: _SliceSpec


class _Cel(Record, frozen=True, kw_only=True):
    expression: str = ""


class Selecting(Record, frozen=True, kw_only=True):
    selectors: tuple[dict[str, _Cel], ...] = ()

    @property
    def expressions(self) -> tuple[str, ...]:
        return tuple(each.get("cel", _Cel()).expression for each in self.selectors)


class _ClassSpec(Selecting, frozen=True, kw_only=True):
    extended_resource_name: str = ""


class _ClassMetadata(Identity, frozen=True, kw_only=True):
    creation_timestamp: datetime | None = None


class DeviceClass(Record, frozen=True, kw_only=True):
    metadata: _ClassMetadata
    spec: _ClassSpec = _ClassSpec()


class Wish(Selecting, frozen=True, kw_only=True):
    device_class_name: str = ""
    allocation_mode: str = "ExactCount"
    count: int = 1
    admin_access: bool = False
    tolerations: tuple[Any, ...] = ()
    capacity: Any = None


class Request(Record, frozen=True, kw_only=True):
    exactly: Wish | None = None
    first_available: tuple[Wish, ...] = ()

    @property
    def choices(self) -> tuple[Wish, ...]:
        return (self.exactly,) if self.exactly else self.first_available


class Wanted(Record, frozen=True, kw_only=True):
    requests: tuple[Request, ...] = ()
    constraints: tuple[Any, ...] = ()


class _ClaimSpec(Record, frozen=True, kw_only=True):
    devices: Wanted = Wanted()


class _TemplateSpec(Record, frozen=True, kw_only=True):
    spec: _ClaimSpec = _ClaimSpec()


class ClaimTemplate(Record, frozen=True, kw_only=True):
    metadata: Identity
    spec: _TemplateSpec = _TemplateSpec()

    @property
    def wanted(self) -> Wanted:
        return self.spec.spec.devices


class _Result(Record, frozen=True, kw_only=True):
    driver: str
    pool: str
    device: str
    admin_access: bool = False


class _Results(Record, frozen=True, kw_only=True):
    results: tuple[_Result, ...] = ()


class _Allocation(Record, frozen=True, kw_only=True):
    devices: _Results = _Results()


class _Consumer(Record, frozen=True, kw_only=True):
    uid: str


class _ClaimStatus(Record, frozen=True, kw_only=True):
    allocation: _Allocation | None = None
    reserved_for: tuple[_Consumer, ...] = ()


class _Annotations(msgspec.Struct, frozen=True):
    is_for_resources: str = msgspec.field(name="resource.kubernetes.io/extended-resource-claim", default="")


class _ClaimMetadata(Identity, frozen=True, kw_only=True):
    annotations: _Annotations = _Annotations()


class Claim(Record, frozen=True, kw_only=True):
    metadata: _ClaimMetadata
    status: _ClaimStatus = _ClaimStatus()

    @property
    def holdings(self) -> dict[str, tuple[DeviceId, ...]]:
        """By the UID of each pod that uses it. The first stands for all.

        There are none if the scheduler has made it for a pod's plain resources, since those are counted already.
        """
        if not self.status.allocation or self.metadata.annotations.is_for_resources:
            return {}
        return {pod: () if position else self.devices for position, pod in enumerate(self.users)}

    @property
    def users(self) -> list[str]:
        return [each.uid for each in self.status.reserved_for]

    @property
    def devices(self) -> tuple[DeviceId, ...]:
        results = self.status.allocation.devices.results if self.status.allocation else ()
        return tuple((each.driver, each.pool, each.device) for each in results if not each.admin_access)
