"""Whether a built-in gang has one of the causes for -130 that docs/guarantees.md lists."""

from collections import defaultdict
from datetime import datetime

from tests.simulation.objects import (
    gpus_of,
    is_deleting,
    is_open,
    is_signalled,
    members,
    role_statuses,
    roles_in_force,
    uid_of,
)
from tests.support.virtual_time import now

_SHORTEST_TRY_SEC = 3
_MEMBERS = None, "AwaitsReady"  # the phases of the roles that are placed together


class Yields:
    def __init__(self, server):
        self._claimants = defaultdict(set)  # by node: who has ever reserved it. The controller's view may be old
        self._troubled = set()  # nodes that have ever been closed, silent or deleted
        server.listeners.append(self._notice)

    def _notice(self, change):
        if change.resource == "nodes" and (change.removed or not is_open(change.after) or is_signalled(change.after)):
            self._troubled.add(change.after["metadata"]["name"])
        gang = change.after.get("status", {}).get("gang", {}) if change.resource == "frameworks" else {}
        for counts in (gang.get("reservedNodes") or gang.get("nominatedNodes") or {}).values():
            for node in counts:
                self._claimants[node].add(uid_of(change.after))

    def has_cause(self, framework, before):
        """`before` is the status that the verdict replaces, if that is of the same attempt."""
        gang = (before or framework["status"])["gang"]
        timeout = framework["spec"]["gang"].get("placementTimeoutSec", 300)
        if gang["phase"] == "Admitted":
            retries = [each for task in members(framework) if (each := task["attemptStatus"])["id"]]
            return any(not each["podNodeName"] and _age(each["startTime"]) >= timeout for each in retries)
        if gang["phase"] == "Waiting":
            holds_gpus = any(gpus_of(role["task"]["pod"]) for role in roles_in_force(framework, ["RunsOn"]))
            return holds_gpus and _age(gang["since"]) >= timeout
        return _is_withdrawn(framework) or self._try_has_failed(framework, gang)

    def _try_has_failed(self, framework, gang):
        attempts = [task["attemptStatus"] for task in members(framework) if not task["deletionPending"]]
        nodes = {each["podNodeName"] for each in attempts}
        if nodes & self._troubled or any(self._claimants[node] - {uid_of(framework)} for node in nodes):
            return True
        is_whole = all(each["podNodeName"] and each["podHostIP"] and not _has_failed(each) for each in attempts)
        is_whole = is_whole and len(attempts) >= sum(each["taskNumber"] for each in roles_in_force(framework, _MEMBERS))
        return not is_whole and _age(gang["since"]) >= _SHORTEST_TRY_SEC


def _is_withdrawn(framework):
    spec, stored = framework["spec"], role_statuses(framework)
    is_held = spec.get("suspend") or spec.get("executionType") == "Create"
    is_out_of_bounds = any(
        not role["minTaskNumber"]
        <= stored.get(role["name"], {}).get("taskNumber", role["taskNumber"])
        <= role["taskNumber"]
        for role in spec["taskRoles"]
        if "minTaskNumber" in role
    )
    is_empty = not any(role["taskNumber"] for role in roles_in_force(framework, _MEMBERS))
    has_nothing = not framework["status"]["attemptStatus"]["configMapUID"]
    return is_deleting(framework) or is_empty or is_out_of_bounds or (is_held and has_nothing)


def _has_failed(attempt):
    return (attempt["completionStatus"] or {}).get("code", 0) not in (0, -220)


def _age(moment):
    return now() - datetime.fromisoformat(moment).timestamp()
