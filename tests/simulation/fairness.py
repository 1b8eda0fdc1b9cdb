"""The promises of a queue that sees the nodes, checked after every change. It uses no code of the product.

They hold while the nodes stay as they are. That a gang never starts in part is among the invariants of every schedule.
"""

from collections import Counter
from datetime import datetime

from tests.simulation.objects import gpus_of, is_finished, is_task, name_of
from tests.support.space import code
from tests.support.virtual_time import now

LATENESS_SEC = 25  # for pods to start and to end, and for a controller to come back
_WRITE_SEC = 0.5


class Fairness:
    def __init__(self, server, require):
        self._frameworks, self._pods, self._nodes = (server.objects[each] for each in ("frameworks", "pods", "nodes"))
        self._require = require
        self._passed = {}  # by gang: the head that it started before, and the nodes that that had reserved
        self._started_at = {}  # by gang
        self._promises = {}  # by head: the earliest time by which it was told that it would start
        self._reserved_at = {}  # by head and node
        self._last_moves = {}  # by head: when its reservation last moved, and the Framework before that
        self._winners = {}  # by a gang that was preempted: for whom
        server.listeners.append(self._notice)

    def _notice(self, change):
        if change.resource != "frameworks" or change.by != "controller":
            return
        name, gang, was = name_of(change.after), _gang(change.after), _gang(change.before)
        known = self._reserved_at.get(name, {})
        self._reserved_at[name] = {node: known.get(node, now()) for node in gang.get("reservedNodes", {}).get("a", ())}
        if "reservedNodes" in was and was["reservedNodes"] != gang.get("reservedNodes"):
            self._last_moves[name] = now(), change.before
        if gang["phase"] == "Waiting":
            self._require(not self._pods_of(name), f"{name} waits, and has pods")
            self._follow_promise(name, gang)
            if "reservedNodes" in was and "reservedNodes" not in gang:
                self._steps_back(change.after)
        elif was.get("phase", "Waiting") == "Waiting":
            self._starts(change.after)
        if gang["phase"] == "Admitted" and was["phase"] != "Admitted":
            self._check_room_is_left(name)
        if code(change.after["status"]) == -132 and code(change.before["status"]) is None:
            self._check_preemption(change.after)

    def _heads(self):
        return [each for each in self._frameworks.values() if "reservedNodes" in _gang(each)]

    def _pods_of(self, name):
        pods = (pod for pod in self._pods.values() if is_task(pod) and not is_finished(pod))
        return [pod for pod in pods if pod["metadata"]["labels"]["FC_FRAMEWORK_NAME"] == name]

    def _follow_promise(self, name, gang):
        if "reservedNodes" not in gang:
            self._promises.pop(name, None)
        elif told := gang.get("estimatedStartTime"):
            self._promises.setdefault(name, datetime.fromisoformat(told).timestamp())

    def _steps_back(self, head):
        """The decision that has made a senior gang the head may have started others. Their writes may come first."""
        waiting = (each for each in self._frameworks.values() if _gang(each).get("phase", "Waiting") == "Waiting")
        if any(_may_pass(each, head) for each in waiting):
            self._passed = {
                name: (passed, nodes)
                for name, (passed, nodes) in self._passed.items()
                if passed != name_of(head) or self._started_at[name] < now() - _WRITE_SEC
            }

    def _starts(self, framework):
        name = name_of(framework)
        self._started_at[name] = now()
        late = now() - self._promises.pop(name, now())
        self._require(late < LATENESS_SEC, f"the reservation of {name} is delayed by {late:.0f} s")
        # A winner that is rightly passed may have to preempt again. It has often given up its reservation by then.
        self._winners = {
            victim: winner
            for victim, winner in self._winners.items()
            if winner != name and not _may_pass(framework, self._frameworks[winner])
        }
        self._passed.pop(name, None)
        for head in self._heads():
            if _may_pass(framework, head):
                self._promises.pop(name_of(head), None)
                self._winners = {}
            else:
                # The decision that has started it may also have moved the reservation. Either write may come first.
                older = [node for node, at in self._reserved_at[name_of(head)].items() if at < now() - _WRITE_SEC]
                self._passed[name] = name_of(head), older

    def _check_room_is_left(self, name):
        """Beside gangs that came later, and will neither end at a known time nor give way, the head still fits."""
        head_name, nodes = self._passed.get(name, (None, ()))
        for head in (each for each in self._heads() if name_of(each) == head_name):
            for node, needed in _reserved(head).items():
                taken = sum(
                    gpus_of(pod)
                    for other, (passed, then) in self._passed.items()
                    if passed == head_name and node in then and _stays(self._frameworks[other], head)
                    for pod in self._pods_of(other)
                    if pod["spec"].get("nodeName") == node
                )
                fits = node not in nodes or taken + needed <= self._size(node)
                self._require(fits, f"{name} takes GPUs of {node} that are reserved for {head_name}")

    def _check_preemption(self, victim):
        winners = [head for head in self._heads() if _may_evict(head, victim)]
        self._require(winners, f"{name_of(victim)} is preempted, and no gang that may do that has a reservation")
        # A head that is about to start may still have its reservation stored when the next one has stored its own.
        for head in sorted(winners, key=lambda each: not self._has_room_after_preempting(each))[:1]:
            is_again = self._winners.get(name_of(victim)) == name_of(head)
            self._require(not is_again, f"{name_of(victim)} is preempted again, and {name_of(head)} has not started")
            self._winners[name_of(victim)] = name_of(head)
            helps = self._has_room_after_preempting(head)
            self._require(helps, f"the preemption of {name_of(victim)} does not make room for {name_of(head)}")

    def _has_room_after_preempting(self, head):
        taken = Counter()
        for name, other in self._frameworks.items():
            if not (_may_evict(head, other) or _is_ending(other)):
                for pod in self._pods_of(name):
                    taken[pod["spec"].get("nodeName")] += gpus_of(pod)
        # The victim's write may be overtaken by a move of the reservation that was decided before it.
        moved_at, before = self._last_moves.get(name_of(head), (0, None))
        return any(
            all(taken[node] + needed <= self._size(node) for node, needed in _reserved(each).items())
            for each in ([head, before] if moved_at >= now() - _WRITE_SEC else [head])
        )

    def _size(self, node):
        return int(self._nodes[node]["status"]["allocatable"]["nvidia.com/gpu"])


def _gang(framework):
    return framework.get("status", {}).get("gang", {})


def _is_ending(framework):
    return "status" in framework and code(framework["status"]) is not None


def _reserved(head):
    (role,) = head["spec"]["taskRoles"]
    return {node: pods * gpus_of(role["task"]["pod"]) for node, pods in _gang(head)["reservedNodes"]["a"].items()}


def _rank(framework):
    spec = framework["spec"]["gang"]
    return not spec.get("preemptible"), "priorityClassName" in spec


def _seniority(framework):
    return -framework["spec"]["gang"]["priority"], framework["metadata"]["creationTimestamp"], name_of(framework)


def _may_pass(gang, head):
    ours, theirs = gang["spec"]["gang"], head["spec"]["gang"]
    is_higher = ours["queue"] == theirs["queue"] and _seniority(gang) < _seniority(head)
    return _rank(gang) > _rank(head) or (_rank(gang) == _rank(head) and is_higher)


def _may_evict(head, other):
    return _rank(head)[0] and _rank(head) > _rank(other)


def _stays(gang, head):
    return "activeDeadlineSec" not in gang["spec"] and not _may_evict(head, gang)
