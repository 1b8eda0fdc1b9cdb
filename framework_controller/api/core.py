"""The few fields of pods, other children and nodes that are used. Skipping the rest keeps caches small."""

from datetime import datetime
from typing import Any

from framework_controller.api.names import MAIN_CONTAINER_ANNOTATION
from framework_controller.api.record import Record


class Owner(Record, frozen=True, kw_only=True):
    uid: str
    controller: bool = False


class Metadata(Record, frozen=True, kw_only=True):
    name: str
    namespace: str = ""
    uid: str = ""
    resource_version: str = "0"
    generation: int = 0
    creation_timestamp: datetime | None = None
    labels: dict[str, str] = {}  # noqa: RUF012 (msgspec copies it)
    annotations: dict[str, str] = {}  # noqa: RUF012
    owner_references: tuple[Owner, ...] = ()
    finalizers: tuple[str, ...] = ()
    deletion_timestamp: datetime | None = None
    deletion_grace_period_seconds: int | None = None

    @property
    def version(self) -> int:
        return int(self.resource_version)

    @property
    def deleting(self) -> bool:
        return self.deletion_timestamp is not None

    @property
    def deletion_began(self) -> float | None:
        if self.deletion_timestamp is None:
            return None
        return self.deletion_timestamp.timestamp() - (self.deletion_grace_period_seconds or 0)

    def controlled_by(self, uid: str | None) -> bool:
        return any(owner.controller and owner.uid == uid for owner in self.owner_references)


class Child(Record, frozen=True, kw_only=True):
    metadata: Metadata

    @property
    def ending(self) -> bool:
        return self.metadata.deleting


class ConfigMap(Child, frozen=True, kw_only=True):
    data: dict[str, str] = {}  # noqa: RUF012


class Companion(Child, frozen=True, kw_only=True):
    """A Service or a PodGroup."""

    spec: dict[str, Any] = {}  # noqa: RUF012


class Subject(Record, frozen=True, kw_only=True):
    name: str = ""
    uid: str = ""


class PodEvent(Record, frozen=True, kw_only=True):
    involved_object: Subject
    reason: str = ""
    message: str = ""
    last_timestamp: datetime | None = None
    event_time: datetime | None = None  # in its place, from the newer API


class Terminated(Record, frozen=True, kw_only=True):
    exit_code: int
    signal: int = 0
    reason: str = ""
    message: str = ""
    finished_at: datetime | None = None


class Waiting(Record, frozen=True, kw_only=True):
    reason: str = ""
    message: str = ""


class Running(Record, frozen=True, kw_only=True):
    started_at: datetime | None = None


class ContainerState(Record, frozen=True, kw_only=True):
    waiting: Waiting | None = None
    running: Running | None = None
    terminated: Terminated | None = None


class DeviceHealth(Record, frozen=True, kw_only=True):
    health: str = ""


class Devices(Record, frozen=True, kw_only=True):
    name: str
    resources: tuple[DeviceHealth, ...] = ()


class ContainerStatus(Record, frozen=True, kw_only=True):
    name: str
    state: ContainerState = ContainerState()
    last_state: ContainerState = ContainerState()
    restart_count: int = 0
    allocated_resources_status: tuple[Devices, ...] = ()


class Condition(Record, frozen=True, kw_only=True):
    type: str
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: datetime | None = None


class NodeInfo(Record, frozen=True, kw_only=True):
    kubelet_version: str = ""


class NodeStatus(Record, frozen=True, kw_only=True):
    conditions: tuple[Condition, ...] = ()
    node_info: NodeInfo = NodeInfo()
    allocatable: dict[str, str | int | float] = {}  # noqa: RUF012


class NodeMetadata(Subject, frozen=True, kw_only=True):
    labels: dict[str, str] = {}  # noqa: RUF012


class Taint(Record, frozen=True, kw_only=True):
    key: str
    value: str = ""
    effect: str = ""


class NodeSpec(Record, frozen=True, kw_only=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class Node(Record, frozen=True, kw_only=True):
    metadata: NodeMetadata
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()


class PodStatus(Record, frozen=True, kw_only=True):
    phase: str = "Pending"
    reason: str = ""
    message: str = ""
    pod_ip: str = ""
    host_ip: str = ""
    start_time: datetime | None = None
    conditions: tuple[Condition, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()


class _Resources(Record, frozen=True, kw_only=True):
    limits: dict[str, str | int | float] = {}  # noqa: RUF012


class Container(Record, frozen=True, kw_only=True):
    name: str = ""
    resources: _Resources = _Resources()
    restart_policy: str = ""


class PodClaim(Record, frozen=True, kw_only=True):
    resource_claim_template_name: str = ""  # without one, it names a claim that several pods may share


class SchedulingGate(Record, frozen=True, kw_only=True):
    name: str


class PodSpec(Record, frozen=True, kw_only=True):
    node_name: str = ""
    scheduler_name: str = ""
    service_account_name: str = ""
    restart_policy: str = "Never"
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resource_claims: tuple[PodClaim, ...] = ()
    scheduling_gates: tuple[SchedulingGate, ...] = ()


class Pod(Child, frozen=True, kw_only=True):
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @property
    def finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def ending(self) -> bool:
        return self.metadata.deleting or self.verdict is not None

    @property
    def verdict(self) -> str | None:
        """Succeeded or Failed once its task is over, which with a main container may be before the pod is."""
        if (end := self._end_of_main()) and not self.status.reason and (self.finished or self._outlives(end)):
            return "Failed" if end.exit_code else "Succeeded"
        return self.status.phase if self.finished else None

    def _end_of_main(self) -> Terminated | None:
        if name := self.metadata.annotations.get(MAIN_CONTAINER_ANNOTATION):
            for container in self.status.container_statuses:
                if container.name == name:
                    earlier = container.last_state.terminated  # restartPolicy Always starts it again at once
                    return earlier if earlier and not earlier.exit_code else container.state.terminated
        return None

    def _outlives(self, main: Terminated) -> bool:
        """Whether the main container has ended for good, and the pod will not follow by itself."""
        policy = self.spec.restart_policy
        if (main.exit_code and policy != "Never") or self.has_condition("DisruptionTarget"):
            return False
        ends = [container.state.terminated for container in self.status.container_statuses]
        return policy == "Always" or any(end is None or (end.exit_code and policy != "Never") for end in ends)

    @property
    def containers(self) -> tuple[ContainerStatus, ...]:
        return self.status.init_container_statuses + self.status.container_statuses

    @property
    def native_sidecars(self) -> set[str]:
        return {container.name for container in self.spec.init_containers if container.restart_policy == "Always"}

    @property
    def own_containers(self) -> list[ContainerStatus]:
        """All but sidecars, which are killed after the fact: their exit says nothing of the task."""
        sidecars = self.native_sidecars
        if main := self.metadata.annotations.get(MAIN_CONTAINER_ANNOTATION):
            sidecars |= {container.name for container in self.status.container_statuses} - {main}
        return [container for container in self.containers if container.name not in sidecars]

    @property
    def finished_at(self) -> datetime | None:
        ends = (container.state.terminated for container in self.own_containers)
        return max((end.finished_at for end in ends if end and end.finished_at), default=None)

    def condition(self, name: str) -> Condition | None:
        return next((condition for condition in self.status.conditions if condition.type == name), None)

    def has_condition(self, name: str) -> bool:
        return any(condition.type == name and condition.status == "True" for condition in self.status.conditions)
