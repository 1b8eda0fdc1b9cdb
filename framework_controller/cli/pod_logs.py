"""Print the log of every container of a Framework, and why its pods wait."""

import contextlib
import threading
import time

from framework_controller.api import names
from framework_controller.cli import output
from framework_controller.kube.blocking import Client, Json
from framework_controller.kube.errors import ApiError
from framework_controller.kube.wire import LineSplitter

_MAX_STREAMS = 200
_DRAIN_SEC = 10
_ORDINARY_WAITS = ("ContainerCreating", "PodInitializing")


class PodLogs:
    def __init__(self, client: Client, namespace: str, framework_name: str, framework_uid: str) -> None:
        self._client = client
        self._path = f"/api/v1/namespaces/{namespace}/pods"
        self._name = framework_name
        self._uid = framework_uid
        self._streams: dict[tuple[str, str, int], threading.Thread] = {}
        self._said: set[tuple[str, str]] = set()

    def start(self) -> None:
        threading.Thread(target=self._watch, daemon=True).start()

    def drain(self) -> None:
        deadline = time.monotonic() + _DRAIN_SEC
        for stream in list(self._streams.values()):
            stream.join(max(deadline - time.monotonic(), 0))

    def _watch(self) -> None:
        try:
            for pod in self._client.follow(self._path, {"labelSelector": f"{names.FRAMEWORK_NAME}={self._name}"}):
                if pod and pod["metadata"].get("annotations", {}).get(names.FRAMEWORK_UID) == self._uid:
                    self._notice(pod)
        except ApiError as error:
            output.say(f"Cannot show the pods' logs: {error}", "yellow")

    def _notice(self, pod: Json) -> None:
        uid, name, status = pod["metadata"]["uid"], pod["metadata"]["name"], pod["status"]
        task = name.removeprefix(f"{self._name}-")
        for condition in status.get("conditions", ()):
            if condition["type"] == "PodScheduled" and condition["status"] == "False":
                self._say_once(uid, f"{task} waits for a node: {condition.get('message')}")
        containers = status.get("containerStatuses", [])
        for container in status.get("initContainerStatuses", []) + containers:
            waiting = container["state"].get("waiting")
            if waiting is None:
                prefix = task if containers == [container] else f"{task}/{container['name']}"
                self._start_stream((uid, container["name"], container["restartCount"]), name, prefix)
            elif waiting.get("reason") not in _ORDINARY_WAITS:
                self._say_once(uid, f"{task} waits: {waiting.get('reason')}: {waiting.get('message', '')}")

    def _start_stream(self, run: tuple[str, str, int], pod: str, prefix: str) -> None:
        if run in self._streams:
            return
        if threading.active_count() > _MAX_STREAMS:
            self._say_once("", f"Following {_MAX_STREAMS} logs at a time; `kubectl logs` shows the others")
            return
        stream = threading.Thread(target=self._stream, args=(pod, run[1], prefix), daemon=True)
        stream.start()
        self._streams[run] = stream

    def _stream(self, pod: str, container: str, prefix: str) -> None:
        splitter = LineSplitter()
        try:
            for chunk in self._client.chunks(f"{self._path}/{pod}/log", {"container": container, "follow": "true"}):
                for line in splitter.feed(chunk):
                    output.pod_line(prefix, line.decode(errors="replace"))
        except ApiError as error:
            if error.status not in (400, 404):  # stopped before it ever started
                self._say_once("", f"Cannot follow the log of {prefix}: {error}")
        with contextlib.suppress(IndexError):
            output.pod_line(prefix, splitter.feed(b"\n")[0].decode(errors="replace"))

    def _say_once(self, subject: str, text: str) -> None:
        if (subject, text) not in self._said:
            self._said.add((subject, text))
            output.say(text, "yellow")
