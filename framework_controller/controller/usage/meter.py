"""GPU seconds from the pods' own times, so they are right whatever a job's sizes and stages were.

Goodput is the seconds that its status counts as running, times the GPUs that it held then.
"""

from collections import Counter, deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec

from framework_controller.api import goodput, names, resources
from framework_controller.api.core import Pod
from framework_controller.api.framework import Framework
from framework_controller.api.resources import GPUS
from framework_controller.api.spec import DEFAULT_QUEUE
from framework_controller.api.status import Activity
from framework_controller.controller.usage.books import Account, Books
from framework_controller.devices import demands
from framework_controller.devices.inventory import Inventory
from framework_controller.scheduler.node import Node

_PRODUCT_LABELS = (
    "nvidia.com/gpu.product",
    "amd.com/gpu.product-name",
    "cloud.google.com/gke-accelerator",
    "cloud.google.com/gke-tpu-accelerator",
    "karpenter.k8s.aws/instance-gpu-name",
)
_LONGEST_NAME = 100
_SIZES_KEPT = 20
_ENDED_KEPT_SEC = 600  # a pod that loses its label looks deleted, and then comes back

_JobId = tuple[str, str, str]  # its namespace, name and UID
_Gpus = Counter[str]  # by kind


class _Holding(NamedTuple):
    job: _JobId
    kind: str
    gpus: int


@dataclass
class _Job:
    account: Account
    counted_until: float
    running_sec: float  # as far as it is counted
    held: _Gpus = field(default_factory=Counter)
    last_held: _Gpus = field(default_factory=Counter)  # before it came to hold none
    not_goodput: float = 0  # of the GPU seconds that this leader has counted
    sizes: deque[tuple[_Gpus, float]] = field(default_factory=lambda: deque(maxlen=_SIZES_KEPT))  # and their seconds


class Meter:
    def __init__(
        self,
        books: Books,
        find: Callable[[str, str], Framework | None],
        nodes: Callable[[], Mapping[str, Node]],
        inventory: Inventory,
    ) -> None:
        self.books = books
        self._find, self._nodes, self._inventory = find, nodes, inventory
        self._jobs: dict[_JobId, _Job] = {}
        self._holdings: dict[str, _Holding] = {}  # by the pod's UID
        self._finished: dict[str, str] = {}  # pods that are counted to their end and still there, with their namespace
        self._gone_at: dict[str, float] = {}

    @property
    def is_idle(self) -> bool:
        return not (self._jobs or self._gone_at or self.books.unsaved)

    def see(self, pod: Pod, now: float) -> bool:
        """Returns whether it has just ceased to hold GPUs."""
        uid = pod.metadata.uid
        if uid not in self._holdings and not (uid not in self._finished and self._begin(pod, now)):
            return False
        if pod.finished:
            began = pod.status.start_time.timestamp() if pod.status.start_time else now
            ended = pod.finished_at.timestamp() if pod.finished_at else now if pod.containers else began
            self._end(uid, min(max(ended, began), now), now)
            self._finished[uid] = pod.metadata.namespace
        return pod.finished

    def see_gone(self, uid: str, now: float) -> bool:
        if was_held := uid in self._holdings:
            self._end(uid, int(now), now)  # in whole seconds, as its start is
        if self._finished.pop(uid, None) or was_held:
            self._gone_at[uid] = int(now)
        return was_held

    def pods_of(self, namespace: str | None) -> set[str]:
        known = self._finished | {uid: each.job[0] for uid, each in self._holdings.items()}
        return {uid for uid, own in known.items() if namespace in (None, own)}

    def settle(self, now: float) -> None:
        """Counts all up to now."""
        for name, job in list(self._jobs.items()):
            framework = self._settle(name, now)
            if not job.held and (not framework or framework.is_completed):
                del self._jobs[name]
        self._gone_at = {uid: at for uid, at in self._gone_at.items() if now < at + _ENDED_KEPT_SEC}

    def _begin(self, pod: Pod, now: float) -> bool:
        if not (pod.status.start_time and (held := self._gpus_of(pod))):
            return False
        metadata, (kind, gpus) = pod.metadata, held
        name = (
            metadata.namespace,
            metadata.labels.get(names.FRAMEWORK_NAME, ""),
            metadata.annotations.get(names.FRAMEWORK_UID, ""),
        )
        if name in self._jobs:
            self._settle(name, now)
        job = self._jobs.get(name) or self._jobs.setdefault(name, self._new_job(name, now))
        start = max(pod.status.start_time.timestamp(), self._gone_at.get(metadata.uid, 0))
        job.not_goodput += self.books.add(job.account._replace(gpu=kind), start, now, gpus)
        job.held = job.held + Counter({kind: gpus})
        self._holdings[metadata.uid] = _Holding(name, kind, gpus)
        return True

    def _end(self, uid: str, ended: float, now: float) -> None:
        name, kind, gpus = self._holdings.pop(uid)
        job = self._jobs[name]
        self._settle(name, now)
        job.not_goodput += self.books.add(job.account._replace(gpu=kind), now, ended, gpus)
        job.held, job.last_held = job.held - Counter({kind: gpus}), job.held

    def _new_job(self, name: _JobId, now: float) -> _Job:
        """What it had run before the books begin is an earlier leader's."""
        framework, since = self._framework(name), self.books.begins_at(name[0])
        queue = framework.queue if framework and framework.spec.has_builtin_gang else DEFAULT_QUEUE
        submitter = framework.metadata.annotations.get(names.SUBMITTER_ANNOTATION, "") if framework else ""
        earlier = 0.0
        if framework and (status := framework.status) and status.start_time.timestamp() < since:
            lately = goodput.stretches_of(
                status, Activity.RUNNING, *(datetime.fromtimestamp(e, UTC) for e in (since, now))
            )
            earlier = _running_sec(framework, now) - sum((end - start).total_seconds() for start, end in lately)
        return _Job(Account(name[0], queue, " ".join(submitter.split())[:_LONGEST_NAME], ""), now, earlier)

    def _settle(self, name: _JobId, now: float) -> Framework | None:
        job, framework = self._jobs[name], self._framework(name)
        if now > job.counted_until:  # after a failover, all of its pods are counted before its goodput is
            for kind, gpus in job.held.items():
                job.not_goodput += self.books.add(job.account._replace(gpu=kind), job.counted_until, now, gpus)
            job.counted_until = now
            if framework:
                self._count_goodput(job, _running_sec(framework, now), now)
        return framework

    def _count_goodput(self, job: _Job, running_sec: float, now: float) -> None:
        more, job.running_sec, held = running_sec - job.running_sec, running_sec, job.held or job.last_held
        if held and (seconds := min(more, job.not_goodput / held.total())) > 0:
            for kind, gpus in held.items():
                self.books.add(job.account._replace(gpu=kind), now - seconds, now, gpus, is_goodput=True)
            job.not_goodput -= seconds * held.total()
            is_as_before = job.sizes and job.sizes[-1][0] == held
            job.sizes.append((held, seconds + (job.sizes.pop()[1] if is_as_before else 0)))
        while more < 0:  # work that turns out to be lost is the latest, and was done at the size of its time
            size, counted = job.sizes.pop() if job.sizes else (held, -more)
            seconds = min(counted, -more)
            job.sizes += [(size, counted - seconds)] * (counted > seconds)
            for kind, gpus in size.items():
                self.books.take_off_goodput(job.account._replace(gpu=kind), seconds * gpus, now)
            job.not_goodput, more = job.not_goodput + seconds * size.total(), more + seconds

    def _framework(self, name: _JobId) -> Framework | None:
        found = self._find(*name[:2])
        return found if found and found.metadata.uid == name[2] else None

    def _gpus_of(self, pod: Pod) -> tuple[str, int] | None:
        """Their kind and their number."""
        spec, inventory = pod.spec, self._inventory
        limits = (name for each in (*spec.containers, *spec.init_containers) for name in each.resources.limits)
        resource = next((name for name in limits if "/" in name and inventory.names_accelerator(name)), "")
        if not (resource or spec.resource_claims):
            return None
        asked = resources.counted(resources.of_pod({"spec": msgspec.json.decode(msgspec.json.encode(spec))}))
        gpus = demands.of_pod(inventory, pod.metadata.namespace, pod.metadata.uid, asked, spec.resource_claims)[GPUS]
        labels = node.labels if (node := self._nodes().get(spec.node_name)) and "/mig-" not in resource else {}
        product = next((labels[key] for key in _PRODUCT_LABELS if labels.get(key)), "")
        return (product or inventory.product_of(spec.node_name) or resource or "claimed", gpus) if gpus else None


def _running_sec(framework: Framework, now: float) -> int:
    return goodput.seconds_spent(framework.status, now)[Activity.RUNNING] if framework.status else 0
