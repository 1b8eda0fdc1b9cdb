"""The logs that nodes have, of the pods that a Framework has now."""

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from framework_controller.agent.protocol import FIRST_LINE, PROVISIONAL, RESTART_COUNT_VARIABLE
from framework_controller.api import log_text, names
from framework_controller.client._log_lines import LogLine, moment
from framework_controller.jobs.job import Job
from framework_controller.kube import following
from framework_controller.kube.blocking import Client, Json
from framework_controller.kube.errors import ApiError
from framework_controller.kube.wire import LineSplitter

ALL_CONTAINERS = "*"
_SILENCE_SEC = 30
_DRAWINGS_BYTES = 4096


@dataclass(frozen=True)
class Start:
    """One start of one container."""

    pod: str
    pod_uid: str
    attempt: int
    task: str
    container: str
    restarts: int
    is_main: bool
    retry: int  # the task's own attempt
    first_run: int | None  # the restart count with which its pod began, if that can have had more


class NodeLogs:
    def __init__(self, client: Client, job: Job, wants: Callable[[str, int], bool], container: str | None) -> None:
        self._client, self._uid, self._wants, self._container = client, job.uid, wants, container
        self._path = f"/api/v1/namespaces/{job.namespace}/pods"
        self._selector = {"labelSelector": f"{names.FRAMEWORK_NAME}={job.name}"}

    def pods(self) -> list[Json]:
        return list(self._client.list_all(self._path, self._selector))

    def changes_of_pods(self) -> Iterator[Json | None]:
        return following.follow(self._client, self._path, self._selector)

    def starts(self, pod: Json) -> list[Start]:
        metadata, status = pod["metadata"], pod["status"]
        notes = metadata.get("annotations", {})
        if notes.get(names.FRAMEWORK_UID) != self._uid:
            return []
        role, index = notes[names.TASKROLE_NAME], int(notes[names.TASK_INDEX])
        main = notes.get(names.MAIN_CONTAINER_ANNOTATION) or notes.get("kubectl.kubernetes.io/default-container")
        main = main or pod["spec"]["containers"][0]["name"]
        # If an init container has failed, the main one has no log, and that of the init container says why.
        states = {each["name"]: each["state"] for each in status.get("initContainerStatuses", [])}
        has_begun = any("waiting" not in each["state"] for each in status.get("containerStatuses", []))
        failed = [name for name, state in states.items() if state.get("terminated", {}).get("exitCode")]
        wanted = {self._container} if self._container else {main, *(() if has_begun else failed)}
        variables = [each for container in pod["spec"]["containers"] for each in container.get("env", ())]
        first_run = next((each.get("value", "") for each in variables if each["name"] == RESTART_COUNT_VARIABLE), "")
        return [
            Start(
                metadata["name"],
                metadata["uid"],
                int(notes[names.FRAMEWORK_ATTEMPT_ID]),
                f"{role}-{index}",
                each["name"],
                each["restartCount"],
                each["name"] == main,
                int(notes.get(names.TASK_ATTEMPT_ID, 0)),
                int(first_run) if first_run.isdecimal() else None,
            )
            for each in status.get("initContainerStatuses", []) + status.get("containerStatuses", [])
            if self._wants(role, index)
            and ("waiting" not in each["state"] or each.get("lastState"))
            and not wanted.isdisjoint((each["name"], ALL_CONTAINERS))
        ]

    def read(self, run: Start, tail: int | None) -> Iterator[LogLine]:
        lines = (line for _, _, line in self._lines(run, _first_query(tail)))
        for line in log_text.settled(lines, lambda each: each.text):
            yield replace(line, text=line.text.removesuffix(PROVISIONAL)) if line.text.endswith(PROVISIONAL) else line

    def has_beginning(self, run: Start) -> bool:
        """Of a job with a claim for its logs. A node hands out only the newest file of a long one."""
        with contextlib.suppress(ApiError):
            query = {"container": run.container, "limitBytes": str(len(FIRST_LINE))}
            return b"".join(self._chunks(run, query)) == FIRST_LINE.encode()
        return False

    def follow(self, run: Start, tail: int | None) -> Iterator[LogLine]:
        """A stream that breaks while its container runs on is taken up after its last line.

        So is one that is silent, since a link that has gone dead looks just the same.
        """
        query, last = _first_query(tail) | {"follow": "true"}, ""
        while True:
            resume_after = last
            try:
                for stamp, is_whole, line in self._lines(run, query):
                    if stamp > resume_after or not resume_after:
                        last = stamp if is_whole else last
                        yield _marked(line)
            except ApiError as error:
                if not error.may_pass:
                    raise
            if not self._may_still_run(run):
                return
            query = {"follow": "true", "sinceTime": last} if last else query
            time.sleep(1)

    def _may_still_run(self, run: Start) -> bool:
        try:
            pods = self._client.get(self._path, {"fieldSelector": f"metadata.name={run.pod}"})["items"]
        except ApiError as error:
            return error.may_pass
        for pod in pods:
            containers = pod["status"].get("initContainerStatuses", []) + pod["status"].get("containerStatuses", [])
            running = [(each["name"], each["restartCount"]) for each in containers if "running" in each["state"]]
            return pod["metadata"]["uid"] == run.pod_uid and (run.container, run.restarts) in running
        return False

    def _lines(self, run: Start, query: dict[str, str]) -> Iterator[tuple[str, bool, LogLine]]:
        """Each with its time as the kubelet gives it, and whether it has ended."""

        def split() -> Iterator[tuple[bytes, bool]]:
            splitter = LineSplitter()
            for chunk in self._chunks(run, query | {"container": run.container, "timestamps": "true"}):
                yield from ((each, True) for each in splitter.feed(chunk))
                # Where no agent ends a bar's line, a runtime still hands on each 16 KiB of it.
                if "follow" in query and b"\r" in (end := chunk.rpartition(b"\n")[2][-_DRAWINGS_BYTES:]):
                    stamp = splitter.beginning.partition(b" ")[0]
                    yield b"%s \r%s%s" % (stamp, end.rpartition(b"\r")[0], PROVISIONAL.encode()), False
            yield from ((each, True) for each in splitter.feed(b"\n"))

        container = "" if run.is_main else run.container
        try:
            for raw, is_whole in split():
                stamp, _, text = raw.decode(errors="replace").partition(" ")
                # Without a time, the kubelet says that the log has gone.
                if stamp[:4].isdigit() and not text.startswith(FIRST_LINE):
                    yield stamp, is_whole, LogLine(task=run.task, container=container, text=text, time=moment(stamp))
        except ApiError as error:
            if error.status not in (400, 404):  # the container never started, or has gone
                raise

    def _chunks(self, run: Start, query: dict[str, str]) -> Iterator[bytes]:
        return self._client.chunks(f"{self._path}/{run.pod}/log", query, timeout=_SILENCE_SEC)


def _first_query(tail: int | None) -> dict[str, str]:
    return {} if tail is None else {"tailLines": str(tail)}


def _marked(line: LogLine) -> LogLine:
    if not line.text.endswith(PROVISIONAL):
        return line
    return replace(line, text=line.text.removesuffix(PROVISIONAL), is_provisional=True)
