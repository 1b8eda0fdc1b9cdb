"""What docs/guarantees.md promises of a queue that sees the nodes, checked after every write in the server's order.

It uses no code of the product. That a gang never starts in part is among the invariants of every schedule.
"""

from collections import Counter
from datetime import datetime

from tests.simulation.objects import gpus_of, is_finished, is_task, name_of
from tests.support.status import code
from tests.support.virtual_time import now

LATENESS_SEC = 25  # for pods to start and to end, and for a controller to come back
_OLD_ESTIMATE_SEC = 10  # after a change of the nodes, until the head has been told anew


class Fairness:
    def __init__(self, server, require):
        self._frameworks, self._pods, self._nodes = (server.objects[each] for each in ("frameworks", "pods", "nodes"))
        self._require = require
        self._passed = {}  # by gang: the head that it took its room before, and the GPUs that that had reserved
        self._promises = {}  # by head: the earliest time by which it was told that it would start
        self._owed = {}  # by nominee: since when, unless a node has changed or a higher class has taken room since
        self._nodes_changed_at = 0
        server.listeners.append(self._notice)

    def _notice(self, change):
        if change.resource == "nodes":
            self._promises, self._owed, self._nodes_changed_at = {}, {}, now()
        if change.resource != "frameworks" or change.by != "controller":
            return
        framework, name = change.after, name_of(change.after)
        gang, was = _gang(framework), _gang(change.before)
        heads = [name_of(each) for each in self._with("reservedNodes")]
        self._require(len(heads) < 2, f"{heads} both have a reservation")
        if gang["phase"] == "Waiting":
            self._require(not self._pods_of(name), f"{name} waits, and has pods")
            self._follow_nomination(framework, was)
            self._follow_promise(name, gang)
        elif was.get("phase", "Waiting") == "Waiting":
            self._starts(framework, was)
        if gang["phase"] == "Admitted" and was["phase"] != "Admitted":
            self._check_room_is_left(name)
        if code(framework["status"]) == -132 and code(change.before["status"]) is None:
            self._check_preemption(framework, was)

    def _with(self, field):
        return [each for each in self._frameworks.values() if field in _gang(each)]

    def _pods_of(self, name):
        pods = (pod for pod in self._pods.values() if is_task(pod) and not is_finished(pod))
        return [pod for pod in pods if pod["metadata"]["labels"]["FC_FRAMEWORK_NAME"] == name]

    def _follow_promise(self, name, gang):
        if "reservedNodes" not in gang:
            self._promises.pop(name, None)
        elif (told := gang.get("estimatedStartTime")) and now() > self._nodes_changed_at + _OLD_ESTIMATE_SEC:
            self._promises.setdefault(name, datetime.fromisoformat(told).timestamp())

    def _follow_nomination(self, framework, was):
        name, nodes = name_of(framework), _gang(framework).get("nominatedNodes")
        if "nominatedNodes" in was and nodes != was["nominatedNodes"]:
            self._require(name not in self._owed, f"{name} loses its nomination")
        if nodes and nodes != was.get("nominatedNodes"):
            self._takes_room(framework)
            if now() > self._nodes_changed_at + _OLD_ESTIMATE_SEC:
                self._owed[name] = now()

    def _starts(self, framework, was):
        name = name_of(framework)
        waited = now() - self._owed.pop(name, now())
        self._require(waited < LATENESS_SEC, f"{name} has not started for {waited:.0f} s since it was nominated")
        if _gang(framework).get("nodes") != was.get("nominatedNodes"):
            self._takes_room(framework)

    def _takes_room(self, framework):
        name = name_of(framework)
        late = now() - self._promises.pop(name, now())
        self._require(late < LATENESS_SEC, f"the reservation of {name} is delayed by {late:.0f} s")
        self._owed = {
            other: at for other, at in self._owed.items() if not _may_evict(framework, self._frameworks[other])
        }
        self._passed.pop(name, None)
        for head in self._with("reservedNodes"):
            if _may_pass(framework, head):
                self._promises.pop(name_of(head), None)
            else:
                self._passed[name] = name_of(head), _gpus(head, "reservedNodes")

    def _check_room_is_left(self, name):
        """Beside gangs that came later, and will neither end at a known time nor give way, the head still fits."""
        head_name, then = self._passed.get(name, (None, {}))
        for head in (each for each in self._with("reservedNodes") if name_of(each) == head_name):
            for node, needed in (_gpus(head, "reservedNodes") & then).items():
                taken = sum(
                    gpus_of(pod)
                    for other, (passed, reserved) in self._passed.items()
                    if passed == head_name and reserved[node] >= needed and _stays(self._frameworks[other], head)
                    for pod in self._pods_of(other)
                    if pod["spec"].get("nodeName") == node
                )
                fits = taken + needed <= self._size(node)
                self._require(fits, f"{name} takes GPUs of {node} that are reserved for {head_name}")

    def _check_preemption(self, victim, was):
        name = name_of(victim)
        nominees = [each for each in self._with("nominatedNodes") if _may_evict(each, victim)]
        self._require(nominees, f"{name} is preempted, and no gang that may do that is nominated")
        nodes = {pod["spec"].get("nodeName") for pod in self._pods_of(name)}.union(*was.get("nodes", {}).values())
        winners = [each for each in nominees if nodes & _gpus(each, "nominatedNodes").keys()]
        self._require(winners, f"{name} is preempted, and is not in the way of any nominee")
        helps = any(map(self._has_room_after_preempting, winners))
        self._require(helps, f"the preemption of {name} does not make room for {[*map(name_of, winners)]}")

    def _has_room_after_preempting(self, nominee):
        taken = _gpus(nominee, "nominatedNodes")
        for name, other in self._frameworks.items():
            if not (_may_evict(nominee, other) or _is_ending(other)):
                for pod in self._pods_of(name):
                    taken[pod["spec"].get("nodeName")] += gpus_of(pod)
        return all(taken[node] <= self._size(node) for node in _gpus(nominee, "nominatedNodes"))

    def _size(self, node):
        return int(self._nodes[node]["status"]["allocatable"]["nvidia.com/gpu"])


def _gang(framework):
    return framework.get("status", {}).get("gang", {})


def _is_ending(framework):
    return "status" in framework and code(framework["status"]) is not None


def _gpus(framework, field):
    """By node."""
    gpus = Counter()
    for role in framework["spec"]["taskRoles"]:
        for node, pods in _gang(framework)[field].get(role["name"], {}).items():
            gpus[node] += pods * gpus_of(role["task"]["pod"])
    return gpus


def _rank(framework):
    spec = framework["spec"]["gang"]
    return not spec.get("preemptible"), "priorityClassName" in spec


def _seniority(framework):
    return -framework["spec"]["gang"]["priority"], framework["metadata"]["creationTimestamp"], name_of(framework)


def _may_pass(gang, head):
    ours, theirs = gang["spec"]["gang"], head["spec"]["gang"]
    is_higher = ours["queue"] == theirs["queue"] and _seniority(gang) < _seniority(head)
    return _rank(gang) > _rank(head) or (_rank(gang) == _rank(head) and is_higher)


def _may_evict(gang, other):
    return _rank(gang)[0] and _rank(gang) > _rank(other)


def _stays(gang, head):
    return "activeDeadlineSec" not in gang["spec"] and not _may_evict(head, gang)
