"""The guarantees, checked after every change on the server. It reads stored JSON, and uses no code of the product."""

from collections import defaultdict

from tests.simulation.objects import (
    containers,
    expanded,
    gang_provider,
    is_finished,
    is_task,
    keys,
    members,
    name_of,
    roles_in_force,
    uid_of,
)
from tests.support.status import code, tasks

OVER = ("AttemptCompleted", "Completed")


class Invariants:
    def __init__(self, server, truth, require):
        self._truth = truth
        self._require = require
        self._outcomes = {}  # by the key of a Framework's attempt, or of a task's
        self._live_from = {}  # by a Framework's UID or a task's key: the first attempt id that may still run
        self._recorded = {}  # pod UID by task attempt
        self._live = defaultdict(dict)  # by Framework UID and pod UID: the pod's name and its task attempt
        self._gated = set()  # UIDs of Frameworks with a built-in gang
        self._admitted = set()  # Frameworks' attempts, each with a stage
        server.listeners.append(self._notice)

    def _notice(self, change):
        item = change.after
        if change.resource == "pods" and is_task(item):
            self._pod_changed(change)
        elif change.resource == "frameworks":
            if gang_provider(item) == "builtin":
                self._gated.add(uid_of(item))
            if change.by == "controller" and item.get("status"):
                self._status_stored(expanded(item), change.before.get("status"))
                for name, key in self._live[uid_of(item)].values():
                    self._check_may_live(name, key)
        elif change.begins_deletion and change.by == "controller":
            self._require(item["metadata"].get("ownerReferences"), f"{name_of(item)} is deleted, and is not ours")

    def _pod_changed(self, change):
        pod, name, uid = change.after, name_of(change.after), uid_of(change.after)
        attempt, key = keys(pod)
        if attempt[0] in self._gated and any("running" in each["state"] for each in containers(pod)):
            self._require((*attempt, _stage(pod)) in self._admitted, f"{name} runs before its gang is admitted")
        recorded = self._recorded.get(key)
        if change.begins_deletion and change.by == "controller" and recorded in (None, uid):
            self._require(key in self._outcomes, f"{name} is deleted before its outcome is stored")
        if change.removed and change.by == "controller" and not is_finished(pod):
            runs = any("running" in each["state"] for each in containers(pod))
            runs = self._truth.may_work(uid) if runs and self._truth.may_work else runs
            self._require(not runs, f"{name} is deleted by force while it may still run")
        live = self._live[attempt[0]]
        if change.before is None:
            if recorded and recorded not in self._truth.deleted_by_others:
                ran = self._outcomes.get(key, {}).get("code", -1) >= 0
                self._require(not ran, f"{name} is made again after it ran to its end")
            self._check_may_live(name, key)
            self._require(all(other[:2] == attempt for _, other in live.values()), f"two attempts of {name} are live")
            self._require(all(other[:3] != key[:3] for _, other in live.values()), f"two pods of {name} are live")
            live[uid] = name, key
        if change.removed or is_finished(pod):
            live.pop(uid, None)

    def _check_may_live(self, name, key):
        over = key[1] < self._live_from.get(key[:1], 0) or key[3] < self._live_from.get(key[:3], 0)
        self._require(not over, f"{name} lives on after its attempt")

    def _status_stored(self, framework, before):
        status = framework["status"]
        key = uid_of(framework), status["attemptStatus"]["id"]
        if before:
            self._require(before["state"] != "Completed" or status["state"] == "Completed", "Completed was left")
        stage = *key, status["attemptStatus"].get("stage", 0)
        if status.get("gang", {}).get("phase") == "Admitted" and stage not in self._admitted:
            self._admitted.add(stage)
            self._check_whole(framework)
        self._follow(key, status)
        for task in tasks(status):
            own = task["attemptStatus"]
            task_key = (*key, task["instanceUID"], own["id"])
            self._follow(task_key, task)
            if pod := own["podUID"]:
                self._require(self._recorded.setdefault(task_key, pod) == pod, f"{own['podName']} changed its UID")

    def _check_whole(self, framework):
        """Behind the gate nothing has run, so a member with an outcome has lost its place."""
        placed = [t for t in members(framework) if t["attemptStatus"]["podNodeName"] and not t["deletionPending"]]
        if gang_provider(framework) == "builtin":
            placed = [task for task in placed if code(task) is None]
        wanted = sum(role["taskNumber"] for role in roles_in_force(framework, (None, "AwaitsReady")))
        self._require(len(placed) == wanted, f"admitted in part, with {len(placed)} of {wanted}")

    def _follow(self, key, holder):
        outcome = holder["attemptStatus"]["completionStatus"]
        if outcome or key in self._outcomes:
            self._require(self._outcomes.setdefault(key, outcome) == outcome, f"the outcome of {key} changed")
        self._live_from[key[:-1]] = key[-1] + (holder["state"] in OVER)
        retries = holder["retryPolicyStatus"]["totalRetriedCount"]
        self._require(retries == key[-1], f"the id of {key} is not its count of retries")


def _stage(pod):
    """By the gate that it has."""
    (gate,) = (each for each in pod["spec"]["containers"][0]["env"] if each["name"] == "FC_INTERNAL_GANG_GATE")
    return int(gate["valueFrom"]["configMapKeyRef"]["key"][1:].partition(".")[2] or 0)
