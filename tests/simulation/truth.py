"""What really happened to each pod, taken from the models and never from what the controller stored."""

from collections import defaultdict

from tests.simulation.objects import containers, has_agent, is_deleting, is_task, keys, name_of, uid_of

_REASONS = {
    "Terminated": -102,
    "NodeAffinity": -103,
    "OutOfnvidia.com/gpu": -1002,
    "Forbidden": -1005,
    "UnexpectedAdmissionError": -1006,
}
_REFUSALS = {403: -310, 422: -200}


class Truth:
    def __init__(self, server, admission):
        # By task attempt. There are several if a deletion raced with an exit, or a reply was lost.
        self.codes = defaultdict(set)
        self.finish_times = {}  # by pod UID, for those whose container ended before any deletion
        self.crash_loops = {}  # when a pod passed its limit of restarts, by its UID and the code with which it did
        self.deleted_by_others = set()  # UIDs
        self.at_work = set()  # UIDs of pods whose agent has a command that makes progress
        self.restart_counts = defaultdict(int)  # by attempt, as stored
        self.cut_off, self.signalled = set(), set()  # nodes that have ever been
        self._cordoned, self._savers = set(), set()  # such nodes too, and the pods for which that is a signal
        self.may_work = None  # with leases: given a pod's UID, whether its command could do anything now
        self._frameworks = server.objects["frameworks"]
        server.listeners.append(self._notice)
        admission.listeners.append(lambda pod, status: self.codes[keys(pod)[1]].add(_REFUSALS[status]))

    def _notice(self, change):
        item = change.after
        is_meddling = change.begins_deletion and change.by != "controller"
        if is_meddling:
            self.deleted_by_others.add(uid_of(item))
        if change.resource == "frameworks" and (attempt := item.get("status", {}).get("attemptStatus")):
            self.restart_counts[uid_of(item), attempt["id"]] = attempt["restartCount"]
        if change.resource == "nodes" and item.get("spec", {}).get("unschedulable"):
            self._cordoned.add(name_of(item))
        if change.resource != "pods" or not is_task(item):
            return
        if any(key.endswith("/saves") for key in item["metadata"]["annotations"]):
            self._savers.add(uid_of(item))
        if is_meddling or (change.by == "cluster" and not is_deleting(item)):
            self.deleted_by_others.add(uid_of(item))
            self.codes[keys(item)[1]].add(-101)
        elif not is_deleting(item) and (code := self._own_end(item)) is not None:
            self.codes[keys(item)[1]].add(code)

    def node_faults(self, task):
        """The codes that its node, or the lack of one, may give it."""
        node, has_bars = task["attemptStatus"]["podNodeName"], self.may_work is not None
        is_warned = node in self.signalled or (
            node in self._cordoned and task["attemptStatus"]["podUID"] in self._savers
        )
        return {*[-104] * (node in self.cut_off), *[-105] * is_warned, *[-136] * (has_bars and not node)}

    def _own_end(self, pod):
        if reason := pod["status"].get("reason"):
            return _REASONS[reason]
        for container in containers(pod):
            end = container["state"].get("terminated")
            if end and (end["exitCode"] or container["name"] == "main"):
                if not has_agent(pod):  # or its command has ended sooner
                    self.finish_times[uid_of(pod)] = end["finishedAt"]
                return end["exitCode"]
            if container.get("restartCount", 0) > self._restart_limit(pod):
                code = container["lastState"]["terminated"]["exitCode"]
                self.crash_loops.setdefault((uid_of(pod), code), container["lastState"]["terminated"]["finishedAt"])
                return code if code in (200, 201, 210) else -330
        return None

    def _restart_limit(self, pod):
        notes = pod["metadata"]["annotations"]
        roles = self._frameworks.get(notes["FC_FRAMEWORK_NAME"], {}).get("spec", {}).get("taskRoles", ())
        task = next((role["task"] for role in roles if role["name"] == notes["FC_TASKROLE_NAME"]), {})
        return task.get("maxContainerRestarts", float("inf"))
