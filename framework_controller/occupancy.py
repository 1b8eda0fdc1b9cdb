"""Who uses the cluster's GPUs, and for whom they are reserved. `frameworkctl top` and the web page both show this."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from framework_controller.api import resources, signals
from framework_controller.api.capacity import BoundPod
from framework_controller.api.core import Node
from framework_controller.api.grant import SPARE
from framework_controller.api.network import Place, place_of
from framework_controller.api.node_record import NodeRecord, Standing
from framework_controller.api.nodes import health
from framework_controller.api.resources import GPUS
from framework_controller.devices import demands
from framework_controller.devices.inventory import Inventory
from framework_controller.devices.objects import Claim
from framework_controller.jobs.job import Job, framework_of

User = tuple[str, str]  # a namespace, and the name of a Framework or of a pod that has none
POD_PREFIX = "pod/"


class Gpus:
    def __init__(self) -> None:
        self.by_user: defaultdict[User, Counter[str]] = defaultdict(Counter)  # and then by node
        self.by_node: defaultdict[str, Counter[User]] = defaultdict(Counter)

    def add(self, user: User, node: str, gpus: int) -> None:
        self.by_user[user][node] += gpus
        self.by_node[node][user] += gpus

    def on(self, node: str) -> int:
        return self.by_node[node].total()


@dataclass(frozen=True)
class GpuNode:
    name: str
    size: int
    state: str  # Ready, Cordoned, or one of `nodes.STATES`
    why: str = ""
    place: Place = ()

    @property
    def is_open(self) -> bool:
        return self.state in ("Ready", Standing.SUSPECTED)


def assessed(nodes: Collection[Node], record: NodeRecord, inventory: Inventory, now: float) -> list[GpuNode]:
    """As the controller sees them. It must be given all nodes, since only a share of them is ever avoided."""
    findings, known = record.findings({node.metadata.name for node in nodes}, now), signals.with_known(record.signals)

    def assess(node: Node) -> GpuNode:
        standing, why = findings.get(node.metadata.name, (Standing.SOUND, ""))
        own = health(node, known)._replace(standing=standing)
        if cause := own.trouble or (own.alarm and own.alarm.text):
            why = f"it {cause}"
        state = own.state if own.trouble or own.is_closed or not node.spec.unschedulable else "Cordoned"
        name, place = node.metadata.name, place_of(node.metadata.labels, record.levels)
        gpus = inventory.of_node(name, resources.counted_node(node.status.allocatable))[GPUS]
        return GpuNode(name, gpus, "Ready" if state == Standing.SOUND else state, why, place)

    return list(map(assess, nodes))


def with_devices(pods: Iterable[BoundPod], inventory: Inventory, claims: Iterable[Claim]) -> list[BoundPod]:
    inventory.set_claims(claims)
    return [demands.counted(inventory, pod) for pod in pods]


class Occupancy:
    def __init__(self, jobs: Iterable[Job], pods: Iterable[BoundPod], nodes: Iterable[GpuNode], sees_all_pods: bool):
        self.nodes = sorted((node for node in nodes if node.size), key=lambda node: node.name)
        self.used, self.reserved = Gpus(), Gpus()
        for pod in pods:
            if pod.node and pod.requests[GPUS]:
                user = pod.metadata.namespace, pod.framework or POD_PREFIX + pod.metadata.name
                self.used.add(user, pod.node, pod.requests[GPUS])
        sizes = {node.name: node.size for node in self.nodes}
        for job in jobs if sees_all_pods else ():  # otherwise those that others still use would look reserved
            self._reserve(job, sizes)

    def idle(self, node: GpuNode) -> int:
        """Neither reserved, nor used by a pod in sight."""
        return max(node.size - self.used.on(node.name) - self.reserved.on(node.name), 0)

    def users(self) -> list[User]:
        """The one that uses most comes first."""
        everyone = {*self.used.by_user, *self.reserved.by_user}
        return sorted(everyone, key=lambda user: (-self.used.by_user[user].total(), user))

    def _reserve(self, job: Job, sizes: dict[str, int]) -> None:
        """A reservation, or a spare, also covers GPUs that are still in use, and those are left out."""
        framework = framework_of(job)
        gang = (status := framework.status) and status.gang
        nodes = (gang and (gang.reserved_nodes or gang.nominated_nodes)) or {}
        asked = {role.name: role.gpus for role in framework.spec.task_roles}
        if gang and gang.nodes and status and not status.attempt_status.completion_status:
            nodes = nodes or {SPARE: gang.nodes.get(SPARE, {})}
        for role, counts in nodes.items():
            for node, pods in counts.items():
                gpus = pods * asked.get(role, max(asked.values(), default=0))
                kept = self.reserved.on(node)
                size = sizes.get(node, 0) if sizes else kept + gpus  # a node out of sight has that many at least
                self.reserved.add((job.namespace, job.name), node, min(gpus, max(size - self.used.on(node) - kept, 0)))
