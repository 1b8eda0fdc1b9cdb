"""Models of the scheduler, the kubelets and the garbage collector. Each pod needs one of the cluster's GPUs."""

import asyncio

from tests.simulation.server import is_deleting, is_finished, main_exit
from tests.support.bench import ended, timestamp
from tests.support.virtual_time import now

_UNSCHEDULABLE = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "Insufficient gpu"}


class Cluster:
    def __init__(self, server, rng, gpus, scheduler=True):
        self._has_scheduler = scheduler
        self.exit_codes = (0,)
        self.run_seconds = (0.01, 3, 20)
        self._server = server
        self._rng = rng
        self.gpus = gpus
        self._pods = server.objects["pods"]
        self._gated = {}
        self._due = set()
        server.listeners.append(self._notice)

    def grow(self, gpus):
        self.gpus = max(self.gpus, gpus)
        self._soon(self._schedule)

    def _notice(self, change):
        if change.resource == "pods" and (change.before is None or change.removed or is_finished(change.after)):
            self._soon(self._schedule)
        if change.resource == "pods" and is_deleting(change.after) and not change.removed:
            self._later((0.1, 1, 6), self._kill, change.after)
        if change.resource == "configmaps":
            for pod in list(self._gated.values()):
                self._later((0.1, 1), self._start, pod)
        if change.resource != "leases" and (change.before is None or change.removed or is_deleting(change.after)):
            self._soon(self._collect)

    def _soon(self, step):
        def run():
            self._due.discard(step)
            step()

        if step not in self._due:
            self._due.add(step)
            asyncio.get_running_loop().call_later(self._rng.uniform(0.01, 0.3), run)

    def _later(self, delays, step, pod):
        def run():
            current = self._pods.get(pod["metadata"]["name"])
            if current and current["metadata"]["uid"] == pod["metadata"]["uid"]:
                step(current)

        asyncio.get_running_loop().call_later(self._rng.choice(delays), run)

    def _report(self, pod, **status):
        return self._server.patch("pods", pod["metadata"]["name"], {"status": status}, "kubelet")

    def _schedule(self):
        if not self._has_scheduler:
            return
        pods = [pod for pod in self._pods.values() if not is_finished(pod)]
        pending = [pod for pod in pods if not pod["spec"].get("nodeName") and not is_deleting(pod)]
        free = self.gpus - sum(bool(pod["spec"].get("nodeName")) for pod in pods)
        self._rng.shuffle(pending)  # the scheduler knows nothing of gangs
        for pod in pending[:free]:
            bound = {"spec": {"nodeName": f"node{self._rng.randrange(3)}"}, "status": {"conditions": None}}
            self._later((0.1, 1), self._start, self._server.patch("pods", pod["metadata"]["name"], bound, "scheduler"))
        for pod in pending[free:]:
            self._report(pod, conditions=[_UNSCHEDULABLE])

    def _start(self, pod):
        uid = pod["metadata"]["uid"]
        self._gated.pop(uid, None)
        if is_deleting(pod) or pod["status"]["phase"] != "Pending":
            return
        pod = self._report(pod, podIP=f"10.0.0.{int(uid) % 250}")
        for variable in pod["spec"]["containers"][0]["env"]:
            needed = variable.get("valueFrom", {}).get("configMapKeyRef")
            source = needed and self._server.objects["configmaps"].get(needed["name"], {})
            if needed and needed["key"] not in source.get("data", ()):
                waiting = {"reason": "CreateContainerConfigError", "message": f"couldn't find key {needed['key']}"}
                self._gated[uid] = self._report(
                    pod, containerStatuses=[{"name": "main", "state": {"waiting": waiting}}]
                )
                return
        running = {"name": "main", "state": {"running": {"startedAt": timestamp(now())}}}
        self._report(pod, phase="Running", containerStatuses=[running])
        self._later(self.run_seconds, self._finish, pod)

    def _finish(self, pod):
        if is_deleting(pod):
            return
        code, (main, *_) = self._rng.choice(self.exit_codes), pod["status"]["containerStatuses"]
        if code and pod["spec"]["restartPolicy"] == "OnFailure":
            restarted = {"restartCount": main.get("restartCount", 0) + 1, "lastState": ended(code, now())["state"]}
            self._later(self.run_seconds[1:] or self.run_seconds, self._finish, pod)
            self._report(pod, containerStatuses=[main | restarted])
        elif len(pod["spec"]["containers"]) > 1:
            self._report(pod, containerStatuses=[ended(code, now()), {"name": "sidecar", "state": {"running": {}}}])
        else:
            self._report(pod, phase="Failed" if code else "Succeeded", containerStatuses=[ended(code, now())])

    def _kill(self, pod):
        if not is_finished(pod):
            code = self._rng.choice((0, 143))
            main = ended(code, now()) if main_exit(pod) is None else pod["status"]["containerStatuses"][0]
            self._report(pod, phase="Failed" if code else "Succeeded", containerStatuses=[main])
        self._server.delete("pods", pod["metadata"]["name"], "kubelet", grace=0)

    def _collect(self):
        server = self._server
        items = [(resource, item) for resource, named in server.objects.items() for item in named.values()]
        by_uid = {item["metadata"]["uid"]: item for _, item in items}
        owners = set()
        for resource, item in items:
            for reference in item["metadata"].get("ownerReferences", ()):
                owners.add(reference["uid"])
                owner = by_uid.get(reference["uid"])
                if (owner is None or is_deleting(owner)) and not is_deleting(item):
                    server.delete(resource, item["metadata"]["name"], "collector")
        for resource, item in items:
            metadata = item["metadata"]
            if is_deleting(item) and metadata.get("finalizers") and metadata["uid"] not in owners:
                server.patch(resource, metadata["name"], {"metadata": {"finalizers": None}}, "collector")
                server.remove(resource, metadata["name"], "collector")
