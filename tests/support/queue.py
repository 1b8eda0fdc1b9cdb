"""A cluster and its gangs, as the inputs of the queue's `decide`."""

import json
import math
from dataclasses import replace
from itertools import count

import msgspec

from framework_controller.api import core
from framework_controller.api.capacity import DisruptionBudget, ResourceQuota, decode_bound_pod
from framework_controller.api.nodes import health
from framework_controller.api.teams import Sharing, Team
from framework_controller.scheduler import shapes, templates
from framework_controller.scheduler.capacity import Capacity
from framework_controller.scheduler.frameworks import gang_of
from framework_controller.scheduler.gang import Gang, GangState, Role
from framework_controller.scheduler.node import Node
from framework_controller.scheduler.schedule import decide
from framework_controller.scheduler.snapshot import Snapshot
from tests.support.bench import START, timestamp
from tests.support.build import role
from tests.support.gangs import queued


def pod_spec(gpus=0, requests=None, ports=(), **spec):
    resources = {"limits": {"nvidia.com/gpu": gpus}, "requests": requests or {}}
    return {"containers": [{"resources": resources, "ports": list(ports)}], **spec}


def role_of(pods, gpus=0, name="a", runtime=None, within="", inventory=None, **spec):
    template = templates.read("ns", "job", name, {"spec": pod_spec(gpus, **spec)})
    return Role(name, shapes.shape_of(template, shapes.Surroundings(runtime, inventory=inventory), within), pods)


def node(name, gpus, labels=None, ready="True", **spec):
    allocatable = {"nvidia.com/gpu": str(gpus), "cpu": "16", "memory": "64Gi", "pods": "20"}
    status = {"allocatable": allocatable, "conditions": [{"type": "Ready", "status": ready}]}
    metadata = {"name": name, "labels": {"kubernetes.io/hostname": name} | (labels or {})}
    found = msgspec.convert({"metadata": metadata, "spec": spec, "status": status}, core.Node)
    return None if health(found).trouble else Node.of(found)


class Site:
    """Its nodes are n0, n1 and so on. Gangs are as old as the order in which they are added."""

    def __init__(self, *gpus, weights=None, can_grow=False, teams=None):
        sharing = Sharing(msgspec.convert(teams or {}, dict[str, Team]), weights or {})
        self.capacity, self.gangs, self.now, self._serial = Capacity(sharing), {}, START, count()
        self.capacity.can_grow, self.capacity.listed_at = can_grow, START
        for number, size in enumerate(gpus):
            self.capacity.index.set(f"n{number}", node(f"n{number}", size))

    def with_node(self, name, *given, **options):
        self.capacity.index.set(name, node(name, *given, **options) if given else None)
        return self

    def with_quota(self, hard, used=None, **spec):
        quota = {
            "metadata": {"name": "q", "namespace": "ns"},
            "spec": spec,
            "status": {"hard": hard, "used": used or {}},
        }
        self.capacity.quotas["ns"] = {"q": msgspec.convert(quota, ResourceQuota)}
        return self

    def with_budget(self, allowed, **labels):
        budget = {
            "metadata": {"name": str(labels), "namespace": "ns"},
            "spec": {"selector": {"matchLabels": labels}},
            "status": {"disruptionsAllowed": allowed},
        }
        self.capacity.budgets.setdefault("ns", {})[str(labels)] = msgspec.convert(budget, DisruptionBudget)
        return self

    def with_pod(self, place, gpus=0, age=0, owner=None, phase="Running", metadata=None, status=None, **spec):
        uid = f"{owner}-{next(self._serial)}"
        notes = {"FC_FRAMEWORK_UID": owner, "FC_TASKROLE_NAME": "a"} if owner else {}
        metadata = {"name": uid, "namespace": "ns", "uid": uid, "annotations": notes} | (metadata or {})
        status = {"phase": phase, "startTime": timestamp(self.now - age)} | (status or {})
        pod = {"metadata": metadata, "spec": pod_spec(gpus, nodeName=place, **spec), "status": status}
        self.capacity.set_pod(uid, decode_bound_pod(json.dumps(pod).encode()), self.now)
        return self

    def waiting(self, name, pods, gpus, *, roles=None, spec=None, **fields):
        roles = roles or (role_of(pods, gpus, **spec or {}),)
        fields = {"namespace": "ns", "created": (next(self._serial), name)} | fields
        self.gangs[name] = Gang(f"ns/{name}", tuple(roles), **fields)
        return self

    def submitted(self, name, pods, gpus, labels=None, **spec):
        """As the scheduler reads it from a Framework."""
        bench = queued(role(size=pods))
        bench.metadata |= {"name": name, "uid": name}
        bench.spec["taskRoles"][0]["task"]["pod"] = {"metadata": {"labels": labels}, "spec": pod_spec(gpus, **spec)}
        gang = gang_of(bench.framework, bench.status, self.capacity, frozenset())
        self.gangs[name] = replace(gang, created=(next(self._serial), name))
        return self

    def running(
        self, name, gpus, ends_in=float("inf"), state=GangState.RUNNING, bound=True, fields=None, **pods_by_node
    ):
        for place in (place for place, pods in pods_by_node.items() for _ in range(pods * bound)):
            self.with_pod(place, gpus, age=9999, owner=name)
        pods = 0 if state is GangState.LEAVING else sum(pods_by_node.values())
        return self.waiting(
            name, pods, gpus, state=state, nodes={"a": pods_by_node}, ends_at=self.now + ends_in, **fields or {}
        )

    def end(self, name):
        del self.gangs[name]
        for uid in [uid for uid, pod in self.capacity.pods.items() if pod.framework_uid == name]:
            self.capacity.set_pod(uid, None, self.now)
        return self

    def decide(self, rounds=20):
        """Until it comes to rest. Tokens are taken and reservations stored, as the controller would."""
        self.started = {}  # the nodes of each gang that gets its token, for its role `a`
        for _ in range(rounds):
            self.decision, before = decide(Snapshot.of(self.gangs.values(), self.capacity, self.now)), self.gangs
            self.grants = self.decision.grants | {each.gang: each.grant for each in self.decision.due()}
            self.gangs = {name: self._stored(name, gang) for name, gang in before.items()}
            if self.gangs == before or rounds == 1:
                return self
        raise AssertionError("the queue does not come to rest")

    def _stored(self, name, gang):
        if not (grant := self.grant(name)):
            return gang
        allocation = grant.allocation
        gang = replace(gang, reserved=allocation.reserved or {}, nominated=allocation.nominated or {})
        if allocation.is_loose and gang.patient_until == math.inf:
            gang = replace(gang, patient_until=self.now + self.capacity.topology_patience_sec)
        if gang.state is GangState.RETURNING and (gang.id in self.decision.explanations or allocation.is_preempted):
            return replace(gang, state=GangState.WAITING, nodes={})
        if not (grant.has_token and gang.state is not GangState.PLACING):
            return gang
        self.started[name] = allocation.nodes.get("a", {})
        return replace(gang, state=GangState.PLACING, nodes=allocation.nodes, ends_at=self.now + gang.run_sec)

    def grant(self, name):
        return self.grants.get(f"ns/{name}")

    def explanation(self, name):
        return self.decision.explanations[f"ns/{name}"]

    @property
    def reservations(self):
        return {name: gang.reserved["a"] for name, gang in self.gangs.items() if gang.reserved}

    @property
    def nominations(self):
        return {name: gang.nominated["a"] for name, gang in self.gangs.items() if gang.nominated}

    @property
    def victims(self):
        return sorted(name for name in self.gangs if self.grant(name) and self.grant(name).allocation.is_preempted)
