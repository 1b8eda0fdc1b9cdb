"""The promises of `dependsOn` and `minTaskNumber`, checked after every change. It uses no code of the product."""

from collections import defaultdict

from tests.simulation.objects import containers, expanded, is_task, keys, name_of, role_statuses, uid_of
from tests.support.status import code
from tests.support.virtual_time import now

PAUSES = (-130, -131, -132, -134)
LEAST_CALM_SEC = 14  # before it grows; a status has whole seconds


class Lineup:
    def __init__(self, server, require):
        self._frameworks, self._require = server.objects["frameworks"], require
        self._ready = defaultdict(set)  # by attempt: the tasks whose pod has been Ready, as role and index
        self._released = defaultdict(set)  # by attempt: the roles that need wait no longer
        self._done = defaultdict(set)  # by Framework UID: the roles that must not run again
        self._resized_at = {}
        self._sizes = {}  # by attempt and restart count: what its commands were told
        server.listeners.append(self._notice)

    def run_begins(self, pod, count, variables):
        """All commands of one run are told the same size, unless a user has scaled the job meanwhile."""
        framework, attempt = self._framework_of(pod), keys(pod)[0]
        if not framework or framework["metadata"]["generation"] > 1 or not _is_elastic(framework):
            return
        of_pod = {each["name"]: each.get("value") for each in pod["spec"]["containers"][0]["env"]}
        if size := (of_pod | variables).get("WORLD_SIZE"):
            told = self._sizes.setdefault((attempt, count), size)
            self._require(told == size, f"{name_of(pod)} is told of {size} ranks, and a peer of {told}")

    def _framework_of(self, pod):
        framework = self._frameworks.get(pod["metadata"]["labels"].get("FC_FRAMEWORK_NAME"))
        return framework if framework and uid_of(framework) == keys(pod)[0][0] else None

    def _notice(self, change):
        if change.resource == "pods" and is_task(change.after):
            self._pod_changed(change.after, is_new=change.before is None)
        elif change.resource == "frameworks" and change.by == "controller" and not change.begins_deletion:
            after, before = expanded(change.after), expanded(change.before)
            self._check_order(after, before)
            self._check_sizes(after, before)

    def _pod_changed(self, pod, is_new):
        attempt, notes = keys(pod)[0], pod["metadata"]["annotations"]
        role = notes["FC_TASKROLE_NAME"]
        if pod["status"]["phase"] in ("Running", "Succeeded"):
            self._ready[attempt].add((role, int(notes["FC_TASK_INDEX"])))
        if is_new:
            self._require(role not in self._done[attempt[0]], f"{name_of(pod)} runs again, though its role is over")
        has_gate = any(each["name"] == "FC_INTERNAL_ORDER_GATE" for each in pod["spec"]["containers"][0]["env"])
        if any("running" in each["state"] for each in containers(pod)) or (is_new and not has_gate):
            self._require(role in self._released[attempt], f"{name_of(pod)} starts before its dependencies are met")

    def _check_order(self, framework, before):
        status, uid = framework["status"], uid_of(framework)
        attempt, roles = (uid, status["attemptStatus"]["id"]), role_statuses(framework)
        specs = {each["name"]: each for each in framework["spec"]["taskRoles"]}
        if "status" in before and before["status"]["attemptStatus"]["id"] != attempt[1]:
            endings = {each["id"]: each["completionStatus"]["code"] for each in status["previousAttempts"]}
            ending = code(before["status"])
            if (endings.get(attempt[1] - 1, -130) if ending is None else ending) not in PAUSES:
                self._done[uid].clear()
        for name, role in roles.items():  # until its tasks are Completed, a late create may still arrive
            if role.get("phase") == "Over" and all(task["state"] == "Completed" for task in role["taskStatuses"]):
                self._done[uid].add(name)
        for name, role in roles.items():
            if role.get("phase") in ("Later", "Over") or name not in specs or name in self._released[attempt]:
                continue
            for need in specs[name].get("dependsOn", ()):
                other = specs[need["role"]], roles[need["role"]]
                is_ready = all((need["role"], task["index"]) in self._ready[attempt] for task in _wanted(other[1]))
                is_met = _has_succeeded(*other) or (need["state"] == "Ready" and (is_ready or "phase" in role))
                was_met = need["state"] == "Succeeded" and framework["metadata"]["generation"] > 1
                self._require(is_met or was_met, f"{name} is let go before {need['role']} is {need['state']}")
            if role.get("phase") != "AwaitsReady":
                self._released[attempt].add(name)
        if code(status) == 0:
            skipped = [name for name, role in roles.items() if role.get("phase") == "Later" and _wanted(role)]
            self._require(not skipped, f"it succeeds, though {skipped} never ran")

    def _check_sizes(self, framework, before):
        status, earlier = framework["status"], role_statuses(before)
        if "status" not in before or before["status"]["attemptStatus"]["id"] != status["attemptStatus"]["id"]:
            return
        for spec in (each for each in framework["spec"]["taskRoles"] if "minTaskNumber" in each):
            old, new = (each.get(spec["name"], {}).get("taskNumber") for each in (earlier, role_statuses(framework)))
            if not new or new == old:
                continue
            self._require(spec["minTaskNumber"] <= new <= spec["taskNumber"], f"a size of {new} is out of bounds")
            if old and status["gang"]["phase"] == "Admitted":
                is_calm = now() - self._resized_at.get(uid_of(framework), 0) >= LEAST_CALM_SEC
                self._require(new < old or is_calm, "it grows again at once")
                self._resized_at[uid_of(framework)] = now()


def _is_elastic(framework):
    return any("minTaskNumber" in role for role in framework["spec"]["taskRoles"])


def _wanted(role):
    return [task for task in role["taskStatuses"] if not task["deletionPending"]]


def _has_succeeded(spec, role):
    policy = spec.get("frameworkAttemptCompletionPolicy", {})
    good = {task["index"] for task in _wanted(role) if code(task) == 0}
    needs = (len(_wanted(role)), policy.get("minSucceededTaskCount", -1))
    named = policy.get("succeededTaskIndexes")
    return any(0 <= each <= len(good) for each in needs) or bool(named and good.issuperset(named))
