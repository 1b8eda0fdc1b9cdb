"""Every node's GPUs, who holds them, and who waits."""

import asyncio
import contextlib
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from framework_controller.api.network import Place
from framework_controller.api.node_record import NodeRecord
from framework_controller.client import Job
from framework_controller.jobs import queue
from framework_controller.occupancy import GpuNode, Occupancy, User, assessed, with_devices
from framework_controller.ui.mirror import Mirror, Reach
from framework_controller.ui.views.palette import Palette
from framework_controller.ui.views.view import View, naturally, place_of

MOST_ROOMY_NODES = 24
MOST_LISTED = 50

_MOST_CELLS = 32  # of a node; beyond that, one cell stands for all of a user's GPUs there
_USUAL_GPUS = 8  # a node with fewer takes less width
_GAP = 0.14  # of a GPU's width
_FIRST_LIST_SEC = 1


class Holding(NamedTuple):
    """Some GPUs of a node."""

    use: str  # used, reserved, free, unavailable or unknown
    gpus: int
    user: User | None = None


class ClusterView(View):
    folder = "cluster"
    parts = ("summary", "nodes", "queue", "holders")
    title = "Cluster"

    def __init__(self, mirror: Mirror, query: Mapping[str, str], palette: Palette) -> None:
        super().__init__(mirror, query)
        self._palette = palette
        self._look()

    async def prepare(self) -> None:
        """Pods and nodes are watched only once somebody looks at them: a large cluster has very many."""
        for each in self.mirror.of_cluster:
            each.start()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_FIRST_LIST_SEC):
                await self.mirror.pods.has_tried.wait()
                await self.mirror.nodes.has_tried.wait()
        self._look()

    @property
    def limits(self) -> list[str]:
        unseen = {
            "nodes": self.mirror.nodes.reach is Reach.NOTHING,
            "other namespaces' pods": self.mirror.pods.reach is Reach.NAMESPACE,
            "pods": self.mirror.pods.reach is Reach.NOTHING,
            "other namespaces' reservations": self.sees_all_pods and not self.sees_all_jobs,
        }
        what = " or ".join(name for name, is_unseen in unseen.items() if is_unseen)
        return super().limits + [f"You may not list {what}, so free GPUs are not shown."] * bool(what)

    def domains(self) -> list[tuple[Place, list[GpuNode]]]:
        """The nodes of each narrowest domain. Those without any label come last."""
        found = defaultdict(list)
        for node in self.nodes:
            found[node.place].append(node)
        return sorted(found.items(), key=lambda pair: (not pair[0], [naturally(value) for _, value in pair[0]]))

    def holdings(self, node: GpuNode) -> list[Holding]:
        used, reserved = self.gpus.used.by_node[node.name], self.gpus.reserved.by_node[node.name]
        rest = "unavailable" if not node.is_open else "free" if self.knows_free else "unknown"
        found = [Holding("used", gpus, user) for user, gpus in sorted(used.items())]
        found += [Holding("reserved", gpus, user) for user, gpus in sorted(reserved.items())]
        return [each for each in (*found, Holding(rest, self.gpus.idle(node))) if each.gpus]

    def cells(self, holdings: list[Holding]) -> Iterator[tuple[Holding, list[tuple[float, float]]]]:
        """Each with the places and widths of its GPUs, in percent."""
        size, left = sum(each.gpus for each in holdings), 0.0
        unit = 100 / max(size, _USUAL_GPUS)
        for holding in holdings:
            count, width = (holding.gpus, unit) if size <= _MOST_CELLS else (1, unit * holding.gpus)
            yield holding, [(round(left + n * width, 2), round(width - unit * _GAP, 2)) for n in range(count)]
            left += count * width

    def totals(self) -> dict[str, int]:
        totals = dict.fromkeys(("used", "reserved", "free", "unavailable", "unknown"), 0)
        for node in self.nodes:
            for holding in self.holdings(node):
                totals[holding.use] += holding.gpus
        return totals

    def queues(self) -> dict[str, list[tuple[Job, str]]]:
        """The gangs that wait, each with its place."""
        found = defaultdict(list)
        for entry in self.queue_entries():
            found[entry.queue].append((entry.job, place_of(entry)))
        return found

    def outside_queues(self) -> list[tuple[Job, int]]:
        """Jobs whose pods wait one by one, each with the GPUs that it lacks."""
        others = (job for job in self.jobs.values() if job.status != "Queued" and job.gpus)
        return [(job, gpus) for job in others if (gpus := queue.lacking_gpus(job))]

    def _look(self) -> None:
        mirror = self.mirror
        self.is_reading = Reach.UNKNOWN in (mirror.pods.reach, mirror.nodes.reach)
        self.knows_free = self.sees_all_jobs and mirror.pods.reach is mirror.nodes.reach is Reach.CLUSTER
        self.sees_all_pods = mirror.pods.reach is Reach.CLUSTER
        self.jobs = {key: each.job for key, each in mirror.frameworks.items.items() if not each.job.completed}
        record = next(iter(mirror.node_record.items.values()), NodeRecord())
        inventory = mirror.inventory(record.accelerators)
        seen = assessed(mirror.nodes.items.values(), record, inventory, time.time())
        pods = with_devices(mirror.pods.items.values(), inventory, mirror.claims.items.values())
        self.gpus = Occupancy(self.jobs.values(), pods, seen, self.sees_all_pods)
        # Of a node that is out of sight, only what is held there is known.
        unseen = {*self.gpus.used.by_node, *self.gpus.reserved.by_node} - {node.name for node in self.gpus.nodes}
        nodes = [*self.gpus.nodes, *(GpuNode(name, 0, "Ready") for name in unseen)]
        self.nodes = sorted(nodes, key=lambda node: naturally(node.name))
        self.is_dense, self.most_listed = len(self.nodes) > MOST_ROOMY_NODES, MOST_LISTED
        self.users = self.gpus.users()
        self.colours = self._palette.colours(self.users)
