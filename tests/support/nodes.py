"""Nodes, their record, and a job on the bench whose tasks each have a node of their own."""

from datetime import UTC, datetime

import msgspec

from framework_controller.api import core
from framework_controller.api.grant import Allocation, Grant
from framework_controller.api.node_record import Mark
from framework_controller.api.nodes import health
from framework_controller.reconcile.orders import Orders
from tests.support.bench import START
from tests.support.recovery import Recovering, created

ECC = "RuntimeError: CUDA error: uncorrectable ECC error encountered"
SICK = {"conditions": {"GpuMemWatch": "True"}}


def node(name, gpus=8, conditions=None, labels=None, **spec):
    conditions = [{"type": key, "status": value} for key, value in ({"Ready": "True"} | (conditions or {})).items()]
    status = {"allocatable": {"nvidia.com/gpu": gpus}, "conditions": conditions, "nodeInfo": {"kubeletVersion": "v1"}}
    document = {"metadata": {"name": name, "labels": labels or {}}, "spec": spec, "status": status}
    return msgspec.convert(document, core.Node)


def mark(kind, namespace="ns", job="job", at=START):
    return Mark(time=datetime.fromtimestamp(int(at), UTC), kind=kind, namespace=namespace, job=job)


class Spread(Recovering):
    def with_node(self, name, **fields):
        self.nodes[name] = health(node(name, **fields))
        return self

    def place(self, **report):
        """Each pod without a node gets the next one that it may use."""
        for pod in [each for each in self.pods if not self.pod_spec(each).get("nodeName")]:
            taken = {self.pod_spec(each).get("nodeName") for each in self.pods} | self.kept_off(pod)
            name = next(each for number in range(999) if (each := f"n{number}") not in taken)
            self.bind(pod, node=name).show(f"job-{pod}", hostIP="10.1.0.1")
            if name not in self.nodes:
                self.with_node(name)
        return self.run(*self.pods).report(*self.pods, **report).settle()

    def kept_off(self, pod):
        affinity = self.pod_spec(pod).get("affinity", {}).get("nodeAffinity", {})
        terms = affinity.get("requiredDuringSchedulingIgnoredDuringExecution", {}).get("nodeSelectorTerms", ())
        return {each["values"][0] for term in terms for each in term["matchFields"] if each["operator"] == "NotIn"}

    def grant_room(self, *nodes):
        self.grant = Grant(allocation=Allocation(may_move=frozenset(nodes)), barred=frozenset())
        return self

    def testify(self, holder, witnesses=None, has_expired=False):
        """The holder has pledged to all others. By default each of those speaks."""
        others = [each for each in self.pods if each != holder]
        lease = self.lease(holder)
        stamp = int(lease.withheld_time.timestamp()) if has_expired else None
        testimony = {"pledge": [self.uid(each) for each in others], "expiredFor": stamp}
        return self.report(*witnesses or others, testimonies={self.uid(holder): testimony})

    def call(self, pod):
        self.cached(pod).called_at = self.now
        return self

    def lease(self, pod):
        return self.tasks()[int(pod.rpartition("-")[2])].attempt_status.lease

    def terms(self, pod):
        report = msgspec.structs.replace(self.cached(pod).agent.report, sent_at=7.0)
        return Orders(self.framework, self.status).witnesses.terms(self.cached(pod).latest, report)

    @property
    def faults(self):
        return (
            [(each.node_name, each.code) for each in self.status.node_faults.latest] if self.status.node_faults else []
        )


def spread(*roles, **options):
    return created(*roles, kind=Spread, **options)


def leased(*roles, **options):
    """It has run for 100 s, and every agent has just called."""
    bench = spread(*roles, **options).place().settle(after=100)
    for pod in bench.pods:
        bench.call(pod)
    return bench
