"""What must hold after every change on the server. It reads the stored JSON, and uses none of the product's code."""

from tests.simulation.server import is_deleting, is_finished, main_exit
from tests.support.space import code as code_of
from tests.support.space import tasks

OVER = ("AttemptCompleted", "Completed")


def keys(pod):
    """Its Framework's attempt, and its task's."""
    notes = pod["metadata"]["annotations"]
    attempt = notes["FC_FRAMEWORK_UID"], int(notes["FC_FRAMEWORK_ATTEMPT_ID"])
    return attempt, (*attempt, notes["FC_TASK_UID"], int(notes["FC_TASK_ATTEMPT_ID"]))


class Invariants:
    def __init__(self, server):
        self.broken = []
        self._server = server
        self._outcomes = {}  # by attempt key
        self._over = set()  # attempt keys of which nothing may run
        self._recorded = {}  # pod UID by attempt key
        self._exits = {}  # by pod UID, of pods that ended before any deletion
        self._gangs = set()  # Frameworks' UIDs
        self._admitted = set()  # attempt keys
        self._meddled = set()  # UIDs that someone else deleted
        server.listeners.append(self.notice)

    def _require(self, holds, complaint):
        if not holds:
            self.broken.append(f"at version {len(self._server.log)}: {complaint}")

    def notice(self, change):
        item, before = change.after, change.before
        begins_deletion = is_deleting(item) and before and not is_deleting(before)
        if begins_deletion and change.by != "controller":
            self._meddled.add(item["metadata"]["uid"])
        if change.resource == "frameworks" and "gang" in item["spec"]:
            self._gangs.add(item["metadata"]["uid"])
        if change.resource == "pods":
            self._pod_changed(change, begins_deletion)
        elif change.resource == "frameworks" and change.by == "controller" and item.get("status"):
            self._status_stored(item, before.get("status"))
        if change.resource in ("pods", "frameworks"):
            self._check_live_pods()

    def _pod_changed(self, change, begins_deletion):
        pod, name, uid = change.after, change.after["metadata"]["name"], change.after["metadata"]["uid"]
        attempt, key = keys(pod)
        if pod["status"]["phase"] == "Running" and attempt[0] in self._gangs:
            self._require(attempt in self._admitted, f"{name} runs before its gang is admitted")
        if main_exit(pod) is not None and not is_deleting(pod):
            self._exits[uid] = main_exit(pod)
        recorded = self._recorded.get(key)
        if begins_deletion and change.by == "controller" and recorded in (None, uid):
            self._require(key in self._outcomes, f"{name} is deleted before its outcome is stored")
        if change.before is None and recorded and recorded not in self._meddled:
            self._require(
                self._outcomes.get(key, {}).get("code", -1) < 0, f"{name} is made again after it ran to its end"
            )

    def _status_stored(self, framework, before):
        status, uid = framework["status"], framework["metadata"]["uid"]
        attempt = status["attemptStatus"]
        key = uid, attempt["id"]
        if before:
            self._require(before["attemptStatus"]["id"] <= attempt["id"], "the attempt's id went back")
            self._require(before["state"] != "Completed" or status["state"] == "Completed", "Completed was left")
            if before["attemptStatus"]["id"] + 1 == attempt["id"] and code_of(before) in (-130, -131):
                counted = [each["retryPolicyStatus"]["accountableRetriedCount"] for each in (before, status)]
                self._require(counted[0] == counted[1], "a yield or a suspension cost a retry")
        if status.get("gang", {}).get("phase") == "Admitted" and key not in self._admitted:
            self._admitted.add(key)
            members = [task for task in tasks(status) if not task["deletionPending"] and task["state"] != "Completed"]
            self._require(all(task["attemptStatus"]["podNodeName"] for task in members), "admitted in part")
        self._follow(key, status, framework["spec"].get("retryPolicy"))
        if (attempt["completionStatus"] or {}).get("code") == -100:
            self._require(attempt["configMapUID"] in self._meddled, "-100, though nobody deleted the ConfigMap")
        policies = {role["name"]: role["task"].get("retryPolicy") for role in framework["spec"]["taskRoles"]}
        for task in tasks(status):
            own = task["attemptStatus"]
            task_key = (*key, task["instanceUID"], own["id"])
            self._follow(task_key, task, policies.get(own["podName"].split("-")[1], {"maxRetryCount": -1}))
            if pod := own["podUID"]:
                self._require(self._recorded.setdefault(task_key, pod) == pod, f"{own['podName']} changed its UID")
            code = (own["completionStatus"] or {}).get("code")
            if code == -101:
                self._require(pod in self._meddled, f"-101, though nobody deleted {own['podName']}")
            elif code is not None and code >= 0:
                self._require(self._exits.get(pod) == code, f"{own['podName']} did not exit with {code}")

    def _follow(self, key, holder, policy):
        outcome, counts = holder["attemptStatus"]["completionStatus"], holder["retryPolicyStatus"]
        if outcome or key in self._outcomes:
            self._require(self._outcomes.setdefault(key, outcome) == outcome, f"the outcome of {key} changed")
        self._over.update((*key[:-1], earlier) for earlier in range(key[-1] + (holder["state"] in OVER)))
        limit = (policy or {}).get("maxRetryCount", 0)
        self._require(limit < 0 or counts["accountableRetriedCount"] <= limit, f"{key} was retried too often")
        self._require(counts["totalRetriedCount"] == key[-1], f"the id of {key} is not its count of retries")

    def _check_live_pods(self):
        attempts, seen = {}, set()
        for name, pod in self._server.objects["pods"].items():
            if is_finished(pod):
                continue
            attempt, key = keys(pod)
            self._require(attempt not in self._over and key not in self._over, f"{name} lives on after its attempt")
            self._require(attempts.setdefault(attempt[0], attempt) == attempt, f"two attempts of {name} are live")
            self._require(key[:3] not in seen, f"two pods of {name} are live")
            seen.add(key[:3])
