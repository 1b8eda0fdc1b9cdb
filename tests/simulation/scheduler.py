"""Models of the stock scheduler, which knows nothing of gangs, and of one that binds a PodGroup all at once."""

from collections import defaultdict

from tests.simulation.objects import barred, gpus_of, is_deleting, is_finished, is_open, name_of, steering
from tests.simulation.timing import Coalesced

_UNSCHEDULABLE = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "Insufficient gpu"}
_GROUP = "scheduling.k8s.io/group-name"


class Scheduler:
    def __init__(self, server, chance, nodes):
        """`nodes` is the number of GPUs of each."""
        self._server = server
        self._rng = chance["scheduler"]
        self._soon = Coalesced(self._schedule, chance["scheduler's delay"])
        self._nodes = {}
        server.listeners.append(self._notice)
        self.resize(nodes)

    def resize(self, nodes):
        self._nodes = {f"node{number}": gpus for number, gpus in enumerate(nodes)}
        self._soon()

    def _notice(self, change):
        is_pod = change.resource == "pods"
        makes_news = is_pod and (change.before is None or change.removed or is_finished(change.after))
        if makes_news or change.resource in ("podgroups", "nodes"):
            self._soon()

    def _schedule(self):
        known = self._server.objects["nodes"]
        ready = {name for name, node in known.items() if is_open(node)}
        free = {name: gpus for name, gpus in self._nodes.items() if name in ready}
        pending, groups = [], defaultdict(list)
        for pod in self._server.objects["pods"].values():
            if is_finished(pod) or pod["spec"].get("schedulerName") == "nobody":
                continue
            if (node := pod["spec"].get("nodeName")) in free:
                free[node] -= gpus_of(pod)
            if group := pod["metadata"].get("annotations", {}).get(_GROUP):
                groups[group].append(pod)
            elif not node and not is_deleting(pod):
                pending.append([pod])
        for name, members in groups.items():
            group = self._server.objects["podgroups"].get(name)
            if group and len(members) >= group["spec"]["minMember"]:
                pending.append([pod for pod in members if not pod["spec"].get("nodeName") and not is_deleting(pod)])
        self._rng.shuffle(pending)
        for pods in pending:
            free = self._bind_all_or_none(pods, free)

    def _bind_all_or_none(self, pods, free):
        """Returns the GPUs that are then free on each node."""
        left, patches = dict(free), []
        for pod in sorted(pods, key=gpus_of, reverse=True):
            only, preferred = steering(pod)
            wanted, others = gpus_of(pod), barred(pod)
            if fitting := [n for n, gpus in left.items() if gpus >= wanted and only in (None, n) and n not in others]:
                node = preferred if preferred in fitting and self._rng.random() < 0.8 else self._rng.choice(fitting)
                left[node] -= gpus_of(pod)
                patches.append((pod, {"spec": {"nodeName": node}, "status": {"conditions": None}}))
        if len(patches) < len(pods):
            left, patches = free, [(pod, {"status": {"conditions": [_UNSCHEDULABLE]}}) for pod in pods]
        for pod, patch in patches:
            self._server.patch("pods", name_of(pod), patch, "scheduler")
        return left
