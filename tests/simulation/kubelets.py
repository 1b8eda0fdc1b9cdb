"""A model of the kubelets: they admit or reject a pod, run its init containers in turn, and then its others.

What becomes of a pod is drawn from its name and its attempts' ids, so it does not depend on when the pod was made.
"""

from tests.simulation.objects import is_deleting, is_finished, keys, main_exit, name_of, uid_of, unpacked
from tests.simulation.timing import later
from tests.support.bench import disruption, ended, timestamp
from tests.support.status import pod_uids
from tests.support.virtual_time import now

RESYNC_SEC = 60  # a kubelet looks at a pod again this often, and at once when the pod is edited
BARRIER_TIMEOUT_SEC = 600


class Kubelets:
    def __init__(self, server, chance):
        self.exit_codes = (0,)
        self.init_exit_codes = (0,)
        self.run_seconds = (0.01, 3, 20)
        self.rejections = {}  # by node: the reasons that it draws from, where None lets the pod in
        self.dead = set()  # nodes whose kubelet does nothing for now
        self.start_agent = lambda pod: False
        self._server = server
        self._chance = chance
        self._pods = server.objects["pods"]
        self._fates = {}  # by UID
        self._waiting = {}  # by UID: the step to try again, for a pod that waits for its ConfigMap to change
        server.listeners.append(self._notice)

    def stop_for_shutdown(self, pod, code):
        """A trainer that saves its work may exit 0, and its pod is then Succeeded."""
        if is_deleting(pod) or main_exit(pod) is not None:
            return
        ran = pod["status"]["phase"] == "Running"
        self._report(
            pod,
            phase="Succeeded" if ran and not code else "Failed",
            reason="Terminated",
            conditions=[disruption("TerminationByKubelet", now())],
            containerStatuses=[ended(code, now())] * ran,
        )

    def end_soon(self, pod, code, **details):
        self._later((0.1, 1), lambda pod: self._finish(pod, code, **details), pod)

    def _notice(self, change):
        pod, before = change.after, change.before
        if change.resource != "pods" or change.removed or not pod["spec"].get("nodeName"):
            return
        if not (before and before["spec"].get("nodeName")):
            attempt, task = keys(pod)
            self._fates[uid_of(pod)] = self._chance.about("pod", name_of(pod), attempt[1], task[3])
            self._later((0.1, 1), self._admit, pod)
        elif is_deleting(pod) and not is_deleting(before):
            self._later((0.1, 1, 6), self._kill, pod)
        elif pod["metadata"]["annotations"] != before["metadata"]["annotations"]:
            self._later((0.1, 1), self._resync, pod)

    def _later(self, delays, step, pod):
        def run():
            current = self._pods.get(name_of(pod))
            if not current or uid_of(current) != uid_of(pod):
                return
            if current["spec"]["nodeName"] in self.dead:
                later(3, run)
            elif step == self._kill or not (is_deleting(current) or is_finished(current)):
                step(current)

        later(self._draw(pod, delays) if step != self._resync else self._chance["resync"].choice(delays), run)

    def _draw(self, pod, choices):
        return self._fates[uid_of(pod)].choice(choices)

    def _report(self, pod, **status):
        return self._server.patch("pods", name_of(pod), {"status": status}, "kubelet")

    def _wait(self, pod, step):
        self._waiting[uid_of(pod)] = step
        self._later((RESYNC_SEC,), self._resync, pod)

    def _resync(self, pod):
        if step := self._waiting.pop(uid_of(pod), None):
            step(pod)

    def _admit(self, pod):
        if reason := self._draw(pod, self.rejections.get(pod["spec"]["nodeName"], (None,))):
            self._report(pod, phase="Failed", reason=reason, message="Pod was rejected")
        else:
            self._start_next(
                self._report(
                    pod, startTime=timestamp(now()), hostIP="10.1.0.1", podIP=f"10.0.0.{int(uid_of(pod)) % 250}"
                )
            )

    def _start_next(self, pod):
        done = [each for each in pod["status"].get("initContainerStatuses", ()) if "terminated" in each["state"]]
        inits = pod["spec"].get("initContainers", [])[len(done) :]
        container = (inits or pod["spec"]["containers"])[0]
        missing = self._missing_key(container)
        state = {"running": {"startedAt": timestamp(now())}}
        if missing:
            state = {"waiting": {"reason": "CreateContainerConfigError", "message": f"couldn't find key {missing}"}}
        status = {"name": container["name"], "state": state}
        if inits:
            pod = self._report(pod, initContainerStatuses=[*done, status])
        else:
            ready = {} if missing else {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
            pod = self._report(pod, containerStatuses=[status], **ready)
        if missing:
            self._wait(pod, self._start_next)
        elif container["name"] == "frameworkbarrier":
            self._run_barrier(pod, now() + BARRIER_TIMEOUT_SEC)
        elif inits:
            self._later((0.1, 2), lambda pod: self._finish_init(pod, self._draw(pod, self.init_exit_codes)), pod)
        elif not self.start_agent(pod):
            self._later(self.run_seconds, self._finish, pod)

    def _missing_key(self, container):
        for variable in container["env"]:
            needed = variable.get("valueFrom", {}).get("configMapKeyRef")
            if needed and needed["key"] not in self._config_map(needed["name"]).get("data", ()):
                return needed["key"]
        return None

    def _config_map(self, name):
        return self._server.objects["configmaps"].get(name, {})

    def _run_barrier(self, pod, deadline):
        source = self._config_map(pod["metadata"]["annotations"]["FC_CONFIGMAP_NAME"])
        feed = source.get("binaryData", {}).get(".framework.json.gz")
        if feed and uid_of(pod) in pod_uids(unpacked(feed)["status"]):
            self._finish_init(pod, 0)
        elif now() >= deadline:
            self._finish_init(pod, 201)
        else:
            self._wait(pod, lambda pod: self._run_barrier(pod, deadline))

    def _finish_init(self, pod, code):
        *done, last = pod["status"]["initContainerStatuses"]
        if code and pod["spec"]["restartPolicy"] != "Never":
            code = 0  # as it does after some restarts
        statuses = [*done, ended(code, now(), last["name"])]
        pod = self._report(pod, phase="Failed" if code else "Pending", initContainerStatuses=statuses)
        if not code:
            self._start_next(pod)

    def _finish(self, pod, code=None, **details):
        code, (main, *_) = (
            self._draw(pod, self.exit_codes) if code is None else code,
            pod["status"]["containerStatuses"],
        )
        end = ended(code, now(), **details)
        if code and pod["spec"]["restartPolicy"] == "OnFailure":
            restarted = {"restartCount": main.get("restartCount", 0) + 1, "lastState": ended(code, now())["state"]}
            self._later(self.run_seconds[1:] or self.run_seconds, self._finish, pod)
            self._report(pod, containerStatuses=[main | restarted])
        elif len(pod["spec"]["containers"]) > 1:
            self._report(pod, containerStatuses=[end, {"name": "sidecar", "state": {"running": {}}}])
        else:
            self._report(pod, phase="Failed" if code else "Succeeded", containerStatuses=[end])

    def _kill(self, pod):
        if not is_finished(pod):
            code = self._draw(pod, (0, 143))
            main = ended(code, now()) if main_exit(pod) is None else pod["status"]["containerStatuses"][0]
            ran = pod["status"]["phase"] == "Running"
            self._report(pod, phase="Succeeded" if ran and not code else "Failed", containerStatuses=[main] * ran)
        self._server.delete("pods", name_of(pod), "kubelet", grace=0)
