"""One test's own namespace in a real cluster."""

import contextlib
import itertools
import json
import subprocess
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

from framework_controller.api import names
from framework_controller.client import FrameworkClient
from framework_controller.kube.apply import apply
from framework_controller.kube.errors import ApiError
from framework_controller.sandbox import furnishing, images
from framework_controller.sandbox.layout import GATEWAY
from tests.support import programs
from tests.support.programs import Background, HurriedController, environment
from tests.support.status import pod_uids, tasks
from tests.support.waiting import until

MERGE = {"Content-Type": "application/merge-patch+json"}
JSON_PATCH = {"Content-Type": "application/json-patch+json"}

_ports = itertools.count(20000)


class Space:
    def __init__(self, sandbox, directory):
        self.name = f"test-{uuid.uuid4().hex[:8]}"
        self.sandbox = sandbox
        self.client = sandbox.client()
        self.directory = directory
        self.programs = []
        self._agent_port = next(_ports)
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.name}})
        self.apply(*furnishing.barrier_account(self.name))
        until(lambda: self.get("serviceaccounts/default"))

    def close(self):
        """The namespace stays, since deleting one costs the API server more than most tests do."""
        for program in self.programs:
            program.kill()
        with contextlib.suppress(ApiError):  # there may be no CRD
            self.client.request("DELETE", self.path("frameworks"))
        for name, pod in self.pods().items():
            if pod["metadata"].get("finalizers"):
                self.release(name)
        self.client.request("DELETE", self.path("pods"), {"gracePeriodSeconds": 1})
        for program in self.programs:
            # Not what it quotes of its pods.
            own_lines = [line for line in program.log.splitlines() if line[:1] != "[" and "ObjectSnapshot" not in line]
            assert not any("Traceback" in line for line in own_lines), program.log[-5000:]

    def start(self, program, *arguments, kind=Background, **variables):
        directory = self.directory / f"{self.name}-{len(self.programs)}"
        variables = {"KUBECONFIG": self.sandbox.layout.kubeconfig} | variables
        self.programs.append(kind(directory, program, *arguments, **variables))
        return self.programs[-1]

    def start_controller(self, *flags, elected=False, agents=False, real_times=False, everywhere=False, **config):
        """With `agents` it runs in the sandbox's network, and serves them on a port of this namespace's own.

        With `real_times` it is the installed program. Otherwise it is the one in hurried.py.
        """
        assert not (agents and real_times)
        scope = () if everywhere else ("--namespace", self.name)
        election = () if elected else ("--no-leader-elect",)
        (self.directory / "config.yaml").write_text(
            yaml.safe_dump({"barrierImage": images.BARRIER, "minRunSec": 0} | config)
        )
        flags = (*flags, "--config", self.directory / "config.yaml")
        options = {} if real_times else {"kind": HurriedController}
        if agents:
            network = Path(self.sandbox.entering()[-1].removeprefix("--net="))
            options |= {"network": network, "KUBECONFIG": self.sandbox.layout.inner_kubeconfig}
            flags += (f"--agent-address={GATEWAY}:{self._agent_port}",)
        self.controller = self.start("frameworkcontroller", *scope, *election, *flags, **options)
        return self.controller if elected else self.controller.says("watching Frameworks")

    def ctl(self, *arguments, stdin=None):
        flags = ("-n", self.name, "--kubeconfig", self.sandbox.layout.kubeconfig)
        return programs.run("frameworkctl", *flags, *arguments, stdin=stdin)

    def sdk(self):
        return FrameworkClient(self.name, kubeconfig=str(self.sandbox.layout.kubeconfig))

    def claim_shared_volume(self):
        """Returns its directory."""
        self.apply(*furnishing.shared_claim(self.name))
        until(lambda: self.get("persistentvolumeclaims/shared")["status"]["phase"] == "Bound")
        return self.sandbox.layout.shared

    def kubectl(self, *arguments, stdin=None, check=True):
        done = subprocess.run(
            [self.sandbox.kubectl, "--cache-dir", self.directory / "kubectl", "-n", self.name, *arguments],
            env=environment(KUBECONFIG=self.sandbox.layout.kubeconfig),
            input=stdin if stdin is None or isinstance(stdin, str) else json.dumps(stdin),
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0 or not check, done.stderr
        return done.stdout if check else done

    def path(self, resource):
        base = f"/apis/{names.API_VERSION}" if resource.startswith("framework") else "/api/v1"
        return f"{base}/namespaces/{self.name}/{resource}"

    def apply(self, *manifests):
        for manifest in manifests:
            apply(self.client, manifest, self.name)

    def create(self, manifest):
        """As clients do that do not ask for strict validation."""
        return json.loads(self.client.request("POST", self.path("frameworks"), manifest))

    def get(self, resource):
        try:
            return self.client.get(self.path(resource))
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def pods(self):
        return {pod["metadata"]["name"]: pod for pod in self.get("pods")["items"]}

    def record(self, resource, start):
        """A list that fills with every state of the objects, and a function that stops that."""
        history, stopping = [], threading.Event()

        def follow():
            position = start
            while not stopping.is_set():
                for event in map(json.loads, self.client.watch(self.path(resource), position, 1)):
                    history.append(event["object"])
                    position = {"resourceVersion": event["object"]["metadata"]["resourceVersion"]}

        pool = ThreadPoolExecutor(1)
        following = pool.submit(follow)
        return history, lambda: (stopping.set(), following.result(), pool.shutdown())

    def events(self):
        """Those of Frameworks, in order."""
        return self.client.get(self.path("events"), {"fieldSelector": "involvedObject.kind=Framework"})["items"]

    def patch(self, resource, patch):
        self.client.request(
            "PATCH", self.path(resource), patch, headers=JSON_PATCH if isinstance(patch, list) else MERGE
        )

    def edit(self, path, value, name="job"):
        self.patch(f"frameworks/{name}", [{"op": "add", "path": f"/spec/{path}", "value": value}])

    def stop(self, name="job"):
        self.edit("executionType", "Stop", name)

    def delete(self, resource, **options):
        self.client.request("DELETE", self.path(resource), options)

    def release(self, pod):
        try:
            self.patch(f"pods/{pod}", {"metadata": {"finalizers": None}})
        except ApiError as error:
            if error.status != 404:
                raise

    def log_of(self, pod, container="main"):
        """It waits for the container to start, and for the kubelet to hear of its pod."""

        def started():
            try:
                return [self.client.request("GET", self.path(f"pods/{pod}/log"), query={"container": container})]
            except ApiError as error:
                if "is waiting to start" not in str(error) and not (error.status == 404 and self.get(f"pods/{pod}")):
                    raise
                return None

        return until(started)[0].decode()

    def status(self, name="job"):
        return self.get(f"frameworks/{name}").get("status")

    def when(self, condition, name="job"):
        """The first status that meets the condition."""
        return until(
            lambda: (status := self.status(name)) and condition(status) and status,
            lambda: json.dumps(self.status(name))[:4000],
        )

    def launched(self, name="job"):
        return self.when(lambda status: all(pod_uids(status)), name)

    def says(self, text, name="job"):
        return self.when(lambda status: text in status["message"], name)

    def has_started(self, pod, container="main"):
        status = (self.get(f"pods/{pod}") or {}).get("status", {})
        containers = status.get("initContainerStatuses", []) + status.get("containerStatuses", [])
        return any(each["name"] == container and "waiting" not in each["state"] for each in containers)

    def let_go(self, *pods):
        """Ends the wait of pods that run UNTIL_GO."""
        for pod in pods:
            until(lambda pod=pod: self.has_started(pod))
        for pod in pods:
            self.kubectl("exec", pod, "-c", "main", "--", "touch", "/tmp/go", check=False)  # its end may cut this short

    def running(self, name="job"):
        return self.when(lambda status: {task["state"] for task in tasks(status)} == {"AttemptRunning"}, name)

    def completed(self, name="job"):
        return self.when(lambda status: status["state"] == "Completed", name)

    def run(self, manifest):
        return self.completed(self.create(manifest)["metadata"]["name"])
