"""The few fields of pods and ConfigMaps that are used. Decoding skips the rest, which keeps caches small."""

from datetime import datetime

from framework_controller.api.record import Record


class Owner(Record, frozen=True, kw_only=True):
    uid: str
    controller: bool = False


class Metadata(Record, frozen=True, kw_only=True):
    name: str
    namespace: str = ""
    uid: str = ""
    resource_version: str = "0"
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
    pass


class Terminated(Record, frozen=True, kw_only=True):
    exit_code: int
    signal: int = 0
    reason: str = ""
    message: str = ""
    finished_at: datetime | None = None


class ContainerState(Record, frozen=True, kw_only=True):
    terminated: Terminated | None = None


class ContainerStatus(Record, frozen=True, kw_only=True):
    name: str
    state: ContainerState = ContainerState()


class Condition(Record, frozen=True, kw_only=True):
    type: str
    status: str = ""


class PodStatus(Record, frozen=True, kw_only=True):
    phase: str = "Pending"
    reason: str = ""
    message: str = ""
    pod_ip: str = ""
    host_ip: str = ""
    conditions: tuple[Condition, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()


class InitContainer(Record, frozen=True, kw_only=True):
    name: str
    restart_policy: str = ""


class PodSpec(Record, frozen=True, kw_only=True):
    node_name: str = ""
    init_containers: tuple[InitContainer, ...] = ()


class Pod(Child, frozen=True, kw_only=True):
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @property
    def finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def ending(self) -> bool:
        return self.finished or self.metadata.deleting

    @property
    def containers(self) -> tuple[ContainerStatus, ...]:
        return self.status.init_container_statuses + self.status.container_statuses

    @property
    def own_containers(self) -> list[ContainerStatus]:
        """All but native sidecars, which the kubelet kills after the fact: their exit says nothing of the task."""
        sidecars = {container.name for container in self.spec.init_containers if container.restart_policy == "Always"}
        return [container for container in self.containers if container.name not in sidecars]

    @property
    def finished_at(self) -> datetime | None:
        ends = (container.state.terminated for container in self.own_containers)
        return max((end.finished_at for end in ends if end and end.finished_at), default=None)

    def has_condition(self, name: str) -> bool:
        return any(condition.type == name and condition.status == "True" for condition in self.status.conditions)
