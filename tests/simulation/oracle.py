"""Whether each stored outcome and retry is the right one, by the rules of docs/frameworks.md.

It uses none of the product's code. A status write is guarded by its resourceVersion, so the spec and the status
that it replaces are exactly those from which the controller decided.
"""

from datetime import datetime

from tests.simulation.objects import expanded, gang_provider, members, role_statuses, roles_in_force, uid_of
from tests.simulation.yields import Yields
from tests.support.status import code, result
from tests.support.virtual_time import now

TRANSIENT = {200, 201, 143, -100, -101, -102, -103, -104, -105, -106, -110, -111, -1002, -1006}
PERMANENT = {210, -200, -1005}
PAUSES = {-130, -131, -132, -134, -135, -136, -137, -138}
FINAL = {-210, -220, -230, -240, -351}

NO_RETRY, UNCOUNTED, COUNTED = None, 0, 1


def _is_disruption(ending):
    return ending in TRANSIENT and ending < 0


def retry_cost(policy, ending, counted):
    """What a retry after that code adds to the count, or NO_RETRY."""
    limit, fancy = policy.get("maxRetryCount", 0), policy.get("fancyRetryPolicy")
    if ending in FINAL or (fancy and ending in PERMANENT):
        return NO_RETRY
    if ending in (-104, -105, -106) and policy.get("retryNodeFaults"):
        return UNCOUNTED
    is_excused = policy.get("retryDisruptions") and _is_disruption(ending)
    if ending in PAUSES or (fancy and ending in TRANSIENT) or is_excused:
        return UNCOUNTED
    return COUNTED if limit == -2 or (ending != 0 and (limit == -1 or counted < limit)) else NO_RETRY


def completions(roles, finished, running_on, saves):
    """The (code, role, index) with which the tasks may end the attempt: several if some ended in the same second.

    `finished` holds (time, succeeded, role, index, code) for each task that is over for good.
    `running_on` names the roles of earlier stages, whose success ends only themselves.
    """
    endings = set()
    # Of tasks that reach a threshold in the same second any may count, and not all of them need be disruptions.
    for quantifier in (any, all):
        ties = []
        for role in roles:
            own = _that_count(_thresholds(role, finished), saves, quantifier)
            if own and not (min(map(min, own))[1] and role["name"] in running_on):
                ties += own
        deciders = [task for tie in _that_count(ties, saves, quantifier) for task in tie]
        endings |= {(task[4], *task[2:4]) for task in deciders if task[:2] == min(deciders)[:2]}
    if not endings and finished and len(finished) == sum(role["taskNumber"] for role in roles):
        return {(0, *task[2:4]) for task in finished if task[0] == max(finished)[0]}
    return endings


def _thresholds(role, finished):
    """For each that the role has reached, the tasks that ended in that second."""
    policy = role.get("frameworkAttemptCompletionPolicy", {})
    own = sorted(task for task in finished if task[2] == role["name"])
    failed, succeeded = ([task for task in own if task[1] == side] for side in (False, True))
    named = [task for task in own if task[3] in policy.get("succeededTaskIndexes", ())]
    goals = [
        (failed, policy.get("minFailedTaskCount", 1)),
        (succeeded, policy.get("minSucceededTaskCount", -1)),
        ([task for task in named if not task[1]], 1),
        ([task for task in named if task[1]], len(policy.get("succeededTaskIndexes", ()))),
    ]
    reached = [(group, needed) for group, needed in goals if 0 < needed <= len(group)]
    return [[task for task in group if task[0] == group[needed - 1][0]] for group, needed in reached]


def _that_count(ties, saves, quantifier):
    """In a job that saves, no success counts beside a disruption."""
    is_disrupted = saves and any(quantifier(_is_disruption(task[4]) for task in tie) for tie in ties)
    return [tie for tie in ties if not (is_disrupted and tie[0][1])]


class Oracle:
    def __init__(self, server, truth, require):
        self._truth = truth
        self._require = require
        self._yields = Yields(server)
        server.listeners.append(self._notice)

    def _notice(self, change):
        if change.resource != "frameworks" or change.by != "controller" or change.begins_deletion or change.removed:
            return
        framework, before = expanded(change.after), expanded(change.before).get("status")
        status = framework["status"]
        same_attempt = before is not None and _id(before) == _id(status)
        earlier = _tasks(before) if same_attempt else {}
        for uid, (role, task) in _tasks(status).items():
            old = earlier.get(uid, (role, None))[1]
            is_carried_over = not same_attempt and _phase(framework, role) == "Over"
            if task != old and not is_carried_over:
                is_ending = any(_stopping(each) or _save(each) for each in (status, *[before] * same_attempt))
                self._check_task(framework, role, old, task, is_ending)
        saved = same_attempt and _save(before)
        if _save(status):
            self._check_save(framework, before, saved)
        elif saved:
            self._check_stop_after_save(framework, before)
        if result(status) and not (same_attempt and result(before)) and not saved:
            self._check_verdict(framework, before if same_attempt else None)
        if _stopping(status) and not (same_attempt and _stopping(before)):
            self._check_restart(framework)
        if _hang(status) and not (same_attempt and _hang(before)):
            members = [task for _, task in _tasks(status).values() if not task["deletionPending"]]
            working = {task["attemptStatus"]["podUID"] for task in members} & self._truth.at_work
            self._require(not working, f"a hang is declared while the pods {working} make progress")
        if same_attempt and not result(status):
            self._require(framework["spec"].get("executionType") != "Stop", "Stop was passed over")
        self._check_framework_retry(framework, before, status)

    def _check_save(self, framework, before, saved):
        """It has a cause, and keeps the pods that it began with."""
        status = framework["status"]
        outcome = _save(status)["completionStatus"]
        if saved:
            self._require(saved == _save(status), "a save is begun again")
            return
        lost = {code(task) for _, task in _tasks(status).values()} & {-101, -105}
        causes = (
            self._limits_reached(framework, before)
            | lost
            | ({-134} if "minTaskNumber" in str(framework["spec"]) else set())
        )
        self._require(outcome["code"] in causes, f"a save for {outcome['code']}, where only {causes} would be right")

    def _check_stop_after_save(self, framework, before):
        """Whatever its tasks have done since, it stops for what it saved for, or for a limit."""
        status, planned = framework["status"], _save(before)["completionStatus"]["code"]
        outcome = result(status) or (_stopping(status) or {}).get("completionStatus") or {}
        causes = {planned, *[-138] * (planned in (-134, -240)), *self._limits_reached(framework, before)}
        causes |= {-210} if framework["spec"].get("executionType") == "Stop" else set()
        causes |= {-100} if status["attemptStatus"]["configMapUID"] in self._truth.deleted_by_others else set()
        self._require(outcome.get("code") in causes, f"after a save for {planned} it stops with {outcome.get('code')}")

    def _check_task(self, framework, role, old, task, is_restarting):
        status, name = framework["status"], task["attemptStatus"]["podName"]
        key = uid_of(framework), _id(status), task["instanceUID"]
        spec = _role(framework, role)
        is_restarting = is_restarting or _phase(framework, role) == "Over"  # either way, it is stopped for good
        policy = spec["task"].get("retryPolicy", {}) if spec else {}
        is_surplus = not spec or task["index"] >= spec["taskNumber"]
        if task["deletionPending"] and not (old and old["deletionPending"]):
            self._require(is_surplus, f"{name} is scaled away, though the spec wants it")
        if result(task) and not (old and _id(old) == _id(task) and result(old)):
            possible = self._truth.codes[*key, _id(task)] | ({-230} if task["deletionPending"] else set())
            possible |= self._truth.node_faults(task)
            possible |= {-220} if result(status) or is_restarting else set()
            self._require(code(task) in possible, f"{name} has the outcome {code(task)}, and not one of {possible}")
            self._check_finish_time(name, task)
        was = (_id(old), _counted(old)) if old else (0, 0)
        if _id(task) == was[0]:
            is_renewed = is_restarting and _counted(task) == 0
            self._require(_counted(task) == was[1] or is_renewed, f"{name} has counted a retry that it did not make")
        else:
            endings = {code(old)} if old and result(old) else self._truth.codes[*key, was[0]]
            self._check_retry(name, policy, endings, was, task)
            self._require(
                not (result(status) or is_restarting or is_surplus), f"{name} is retried, though it is not wanted"
            )
        newly_over = task["state"] == "Completed" and not (old and old["state"] == "Completed")
        if newly_over and not (result(status) or is_restarting or task["deletionPending"]):
            self._require(retry_cost(policy, code(task), _counted(task)) is NO_RETRY, f"{name} was owed a retry")

    def _check_finish_time(self, name, task):
        """A container in a crash loop runs on, so its task ends with any crash since the one that passed the limit."""
        pod, stored = task["attemptStatus"]["podUID"], task["attemptStatus"]["finishTime"]
        if passed_at := self._truth.crash_loops.get((pod, code(task))):
            self._require(passed_at <= stored and _age(stored) >= 0, f"{name} did not crash at that time")
        elif code(task) >= 0 and (true_time := self._truth.finish_times.get(pod)):
            self._require(stored == true_time, f"{name} did not end at that time")

    def _check_framework_retry(self, framework, before, status):
        policy = _policy(framework["spec"])
        was = (_id(before), _counted(before)) if before else (0, 0)
        if (stopped := before and _stopping(before)) and _restarts_of(was[0], status) > _restarts_of(was[0], before):
            was = was[0], was[1] + stopped["counted"]
        elif before and _id(status) == was[0]:
            self._require(_restarts_of(was[0], status) == _restarts_of(was[0], before), "a restart without a failure")
        if _id(status) == was[0]:
            self._require(_counted(status) == was[1], "the Framework has counted a retry that it did not make")
        else:
            ended = [each for each in status["previousAttempts"] if not each["inPlace"]]
            kept = {each["id"]: each["completionStatus"]["code"] for each in ended}
            ending = code(before) if before and result(before) else kept.get(was[0], -130)
            self._check_retry("the Framework", policy, {ending}, was, status)
        if status["state"] == "Completed":
            cost = retry_cost(policy, code(status), _counted(status))
            self._require(cost is NO_RETRY, "the Framework was owed a retry")

    def _check_retry(self, name, policy, endings, was, holder):
        costs = {retry_cost(policy, ending, was[1]) for ending in endings} - {NO_RETRY}
        self._require(costs and _id(holder) == was[0] + 1, f"{name} was not owed a retry after {endings}")
        self._require(not costs or _counted(holder) - was[1] in costs, f"{name} miscounts its retry after {endings}")

    def _check_restart(self, framework):
        """It must be for a failure that truly happened, and cost what the retry would have."""
        spec, status = framework["spec"], framework["status"]
        restart = _stopping(status)
        outcome = restart["completionStatus"]
        cost = retry_cost(_policy(spec), outcome["code"], _counted(status))
        if restart.get("leftoversSuspected"):
            last = status["previousAttempts"][-1]
            has_kept_pods = last["id"] == _id(status) and last["inPlace"] and not last.get("leftoversSuspected")
            staying = [task for task in members(framework) if not result(task)]
            self._require(has_kept_pods and not staying, "a free restart that is not from old pods to new ones")
            cost = UNCOUNTED
        if "heldUntil" in restart:
            self._require(cost is NO_RETRY and "holdOnFailureSec" in spec["recovery"], "it is held for no reason")
            cost = UNCOUNTED
        self._require(spec["recovery"]["inPlace"] and cost is not NO_RETRY, "the Framework was not owed a restart")
        self._require(cost in (NO_RETRY, restart["counted"]), "the Framework miscounts its restart")
        if outcome["code"] == -134:
            self._require("resizing" in status, "a restart for a resize that was not made")
            return
        if outcome["code"] == -135:
            self._require(-135 in {code(task) for _, task in _tasks(status).values()}, "-135, though no agent ended")
            return
        if outcome["code"] == -138:
            self._require(_was_updated(framework) or "lastSave" in status, "-138, though nobody asked for a restart")
            return
        if outcome["code"] == -350:  # the task's outcome may be older than this write
            return
        if outcome["code"] == -340:
            self._require(_hang(status), "a restart for a hang that was never declared")
            return
        named = outcome["trigger"]["taskRoleName"], outcome["trigger"]["taskIndex"]
        (task,) = (task for role, task in _tasks(status).values() if (role, task["index"]) == named)
        possible = self._truth.codes[uid_of(framework), _id(status), task["instanceUID"], _id(task)] - {0}
        possible |= self._truth.node_faults(task)
        self._require(outcome["code"] in possible, f"a restart for {outcome['code']} in {named}, which had {possible}")

    def _check_verdict(self, framework, before):
        earlier = _tasks(before) if before else {}
        spec, status = framework["spec"], framework["status"]
        attempt, outcome = status["attemptStatus"], result(status)
        trigger = outcome.get("trigger", {})
        given = outcome["code"], trigger.get("taskRoleName"), trigger.get("taskIndex")
        if outcome["code"] == -100:
            deleted = attempt["configMapUID"] in self._truth.deleted_by_others
            self._require(deleted, "-100, though nobody deleted the ConfigMap")
            return
        # A resize is decided at the sizes from before it.
        judged = framework | {"status": before} if before and outcome["code"] == -134 else framework
        finished = self._finished(framework, earlier, judged)
        unadmitted = gang_provider(framework) and status["gang"]["phase"] != "Admitted"
        endings = {code(task) for task in members(framework)}
        # Another scheduler has admitted a gang once it has bound every pod, even if no status said so before its end.
        has_run = gang_provider(framework) != "builtin" and all(
            task["attemptStatus"]["podNodeName"] for task in members(framework)
        )
        saves = "saveSignal" in spec.get("recovery", {})
        by_tasks = completions(roles_in_force(judged), finished, _running_on(framework), saves)
        if any(role["taskNumber"] for role in roles_in_force(framework, ["Later"])):  # a success ends only the stage
            by_tasks = {each for each in by_tasks if each[0]}
        if before and "heldUntil" in (_stopping(before) or {}):
            right = outcome == _stopping(before)["completionStatus"]
        elif spec.get("executionType") == "Stop":
            right = outcome["code"] == -210
        elif stopped := before and _stopping(before):  # the tasks have been judged already
            right = outcome == stopped["completionStatus"] or outcome["code"] in self._limits_reached(framework, before)
        elif unadmitted and gang_provider(framework) == "builtin" and _has_lost_a_member(framework):
            right = outcome["code"] == -130
        elif outcome["code"] == -135:
            right = -135 in {code(task) for _, task in _tasks(status).values()}
        elif by_tasks:
            right = given in by_tasks and not (unadmitted and not has_run and given[0] == 0 and 0 not in endings)
            right |= bool(unadmitted) and given in _failures(finished)
            if "recovery" in spec and any(each[0] for each in by_tasks):  # any that failed with it may be the culprit
                known = {(role, task["index"]) for role, task in earlier.values() if result(task)}
                right |= given in _failures(finished) and given[1:] not in known
        elif outcome["code"] == -350:
            awaited = {need["role"] for role in spec["taskRoles"] for need in role.get("dependsOn", ())}
            failed = {(role, task["index"]) for role, task in _tasks(status).values() if code(task)}
            right = given[1] in awaited and given[1:] in failed
        else:
            right = outcome["code"] in self._limits_reached(framework, before) or (
                unadmitted and given in _failures(finished)
            )
            if restart := before and before["attemptStatus"].get("restart"):  # its new pod may have found no node
                right |= outcome["code"] == -130 and _age(restart["since"]) >= 5
        self._require(right, f"the verdict {given} is wrong, with the tasks {finished}")

    def _finished(self, framework, earlier, judged):
        finished, surplus = [], {uid for uid, (_, task) in _tasks(judged["status"]).items() if task["deletionPending"]}
        for uid, (role, task) in _tasks(framework["status"]).items():
            if uid in surplus or code(task) in (None, -220, -230) or not (spec := _role(framework, role)):
                continue
            if _phase(framework, role) == "Over":
                continue
            was_over = uid in earlier and earlier[uid][1]["state"] == "Completed"
            if was_over or retry_cost(spec["task"].get("retryPolicy", {}), code(task), _counted(task)) is NO_RETRY:
                finished.append((task["attemptStatus"]["finishTime"], code(task) == 0, role, task["index"], code(task)))
        return finished

    def _limits_reached(self, framework, before):
        """The codes that need no task's outcome, and that could be right now."""
        spec, status = framework["spec"], framework["status"]
        admitted = status["attemptStatus"]["admitTime"]
        reached = {
            -240: _age(status["startTime"]) >= spec.get("activeDeadlineSec", float("inf")),
            -131: spec.get("suspend"),
            -320: admitted and _age(admitted) >= spec.get("startTimeoutSec", float("inf")),
            -351: spec.get("after") and not status["prerequisites"]["areMet"],
            -340: _hang(status),
            -132: gang_provider(framework) == "builtin"
            and (spec["gang"].get("preemptible") or "priorityClassName" not in spec["gang"]),
            -134: "resizing" in status,
            -137: before
            and "turnTime" in before.get("gang", {})
            and _age(before["gang"]["turnTime"]) >= spec["gang"].get("requeueAfterSec", float("inf")),
            -138: _was_updated(framework),
            -130: gang_provider(framework) == "builtin" and self._yields.has_cause(framework, before),
        }
        return {ending for ending, holds in reached.items() if holds}


def _policy(spec):
    return {"retryDisruptions": "saveSignal" in spec.get("recovery", {})} | spec.get("retryPolicy", {})


def _has_lost_a_member(framework):
    return any(code(task) in TRANSIENT and not task["deletionPending"] for task in members(framework))


def _failures(finished):
    """With which a gang may fail that has lost a member for good before it was admitted."""
    return {(task[4], *task[2:4]) for task in finished if not task[1]}


def _running_on(framework):
    """None of them counts as of an earlier stage once the current stage has been scaled to nothing."""
    has_members = any(not task["deletionPending"] for task in members(framework))
    return {role["name"] for role in roles_in_force(framework, ["RunsOn"]) if has_members}


def _tasks(status):
    roles = status["attemptStatus"]["taskRoleStatuses"]
    return {task["instanceUID"]: (role["name"], task) for role in roles for task in role["taskStatuses"]}


def _stopping(status):
    """The restart in place, until its count rises."""
    restart = status["attemptStatus"].get("restart")
    return restart if restart and restart["phase"] == "Stopping" else None


def _save(status):
    return status["attemptStatus"].get("save")


def _was_updated(framework):
    return any(key.endswith("/restart") for key in framework["metadata"].get("annotations", {}))


def _hang(status):
    return status["attemptStatus"].get("hang")


def _restarts_of(attempt_id, status):
    runs = [*status["previousAttempts"], status["attemptStatus"]]
    return max((each["restartCount"] + each.get("inPlace", 0) for each in runs if each["id"] == attempt_id), default=0)


def _role(framework, name):
    roles = roles_in_force(framework, [_phase(framework, name)])
    return next((role for role in roles if role["name"] == name), None)


def _phase(framework, role):
    return role_statuses(framework).get(role, {}).get("phase")


def _id(holder):
    return holder["attemptStatus"]["id"]


def _counted(holder):
    return holder["retryPolicyStatus"]["accountableRetriedCount"]


def _age(moment):
    return now() - datetime.fromisoformat(moment).timestamp()
