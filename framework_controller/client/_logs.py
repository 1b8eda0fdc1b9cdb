"""Logs of a Framework's pods, across retries, with the stored tails standing in for pods that have gone."""

import contextlib
import queue
import threading
import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field
from datetime import datetime

from framework_controller.access.errors import Unreachable
from framework_controller.access.session import MOST_LOG_STREAMS
from framework_controller.api import names
from framework_controller.client._earlier_logs import has_had_run, of_run, stored_tails
from framework_controller.jobs.job import Job
from framework_controller.kube import following
from framework_controller.kube.blocking import Client, Json
from framework_controller.kube.errors import ApiError
from framework_controller.kube.wire import LineSplitter

ALL_CONTAINERS = "*"
_DRAIN_SEC = 10
_SILENCE_SEC = 30


@dataclass(frozen=True, kw_only=True)
class LogLine:
    task: str
    """Such as `worker-0`."""
    container: str
    """Empty for the pod's main container, and for a stored line."""
    text: str
    """As the container wrote it, less the newline. It may hold control characters."""
    stored: bool = False
    """The node no longer has the log, and this is from its end, which the Framework keeps."""
    time: datetime | None = field(default=None, compare=False)
    """When it was written, by its node's clock. None for a stored line, and for one of an earlier run."""


@dataclass(frozen=True)
class _Run:
    """One start of one container."""

    pod: str
    pod_uid: str
    attempt: int
    task: str
    container: str
    restarts: int
    is_main: bool


class LogReader:
    def __init__(
        self, client: Client, job: Job, wants: Callable[[str, int], bool], container: str | None, tail: int | None
    ) -> None:
        self._client = client
        self._job = job
        self._wants = wants
        self._container = container
        self._tail = tail
        self._path = f"/api/v1/namespaces/{job.namespace}/pods"
        self._selector = {"labelSelector": f"{names.FRAMEWORK_NAME}={job.name}"}
        self._heard: set[tuple[int, str]] = set()  # attempts and tasks

    def read(self) -> Iterator[LogLine]:
        order = {task.pod_name: position for position, task in enumerate(self._job.tasks)}
        pods = sorted(
            self._client.list_all(self._path, self._selector), key=lambda pod: order.get(pod["metadata"]["name"], -1)
        )
        troubles: dict[str, ApiError] = {}  # by node, so that each dead one is waited for only once
        missed: dict[str, None] = {}
        for pod in pods:
            node = pod["spec"].get("nodeName", "")
            for run in self._runs(pod):
                try:
                    if node not in troubles:
                        yield from (line for _, line in self._lines(run, self._first_query(), _SILENCE_SEC))
                        continue
                except ApiError as error:
                    if not error.may_pass:
                        raise
                    troubles[node] = error
                missed[run.task] = None
        stored = self._stored(self._job)
        yield from stored if stored or self._heard else self._stored(self._job, earlier=True)
        if troubles:
            causes = "; ".join(f"the node {node} does not answer: {error}" for node, error in troubles.items())
            raise Unreachable(f"cannot read the log of {', '.join(missed)}, since {causes}")

    def read_earlier(self, earlier: Json) -> Iterator[LogLine]:
        """Of one of `previousAttempts`. A pod that has stayed through a restart in place still has all of its part."""
        count = earlier.get("restartCount", 0)
        for pod in self._client.list_all(self._path, self._selector) if earlier["id"] == self._job.attempt else ():
            for run in self._runs(pod) if has_had_run(pod, count) else ():
                texts = [line.text for _, line in self._lines(run, {}, _SILENCE_SEC)]
                if not (texts := of_run(texts, count, unmarked=self._job.restarts)):
                    self._heard.discard((run.attempt, run.task))
                yield from (LogLine(task=run.task, container="", text=text) for text in self._last(texts))
        yield from self._unheard(earlier, {})

    def follow(self, jobs: Iterator[Job]) -> Generator[LogLine]:
        """Until `jobs` ends. Threads read the streams, and hand their lines over through a bounded queue."""
        news: queue.Queue[LogLine | Job | Json | BaseException | None] = queue.Queue(10_000)
        closed = threading.Event()
        streams: dict[_Run, threading.Thread] = {}

        def put(item: LogLine | Job | Json | BaseException | None) -> bool:
            while not closed.is_set():
                with contextlib.suppress(queue.Full):
                    news.put(item, timeout=1)
                    return True
            return False

        def start(source: Iterator[LogLine | Job | Json | None], is_last: bool = False) -> threading.Thread:
            def relay() -> None:
                try:
                    if all(put(item) for item in source if item is not None) and is_last:
                        put(None)
                except Exception as error:
                    put(error)

            thread = threading.Thread(target=relay, daemon=True)
            thread.start()
            return thread

        def open_streams(pod: Json) -> None:
            for run in self._runs(pod):
                if run not in streams and sum(each.is_alive() for each in streams.values()) < MOST_LOG_STREAMS:
                    streams[run] = start(self._stream(run))

        try:
            start(following.follow(self._client, self._path, self._selector))
            start(jobs, is_last=True)
            while (item := news.get()) is not None:
                if isinstance(item, BaseException):
                    raise item
                if isinstance(item, dict):
                    open_streams(item)
                elif isinstance(item, Job):
                    if item.attempt != self._job.attempt:
                        yield from self._stored(item, earlier=True)
                    self._job = item
                else:
                    yield item
            for pod in self._client.list_all(self._path, self._selector):  # kept pods that the watch has yet to show
                open_streams(pod)
            quiet_since = time.monotonic()
            while any(each.is_alive() for each in streams.values()) or not news.empty():
                with contextlib.suppress(queue.Empty):
                    if isinstance(item := news.get(timeout=0.05), LogLine):
                        yield item
                        quiet_since = time.monotonic()
                if time.monotonic() > quiet_since + _DRAIN_SEC:
                    break
            yield from self._stored(self._job)
        finally:
            closed.set()

    def _runs(self, pod: Json) -> list[_Run]:
        metadata, status = pod["metadata"], pod["status"]
        notes = metadata.get("annotations", {})
        if notes.get(names.FRAMEWORK_UID) != self._job.uid:
            return []
        role, index = notes[names.TASKROLE_NAME], int(notes[names.TASK_INDEX])
        main = notes.get(names.MAIN_CONTAINER_ANNOTATION) or notes.get("kubectl.kubernetes.io/default-container")
        main = main or pod["spec"]["containers"][0]["name"]
        # If an init container has failed, the main one has no log, and that of the init container says why.
        states = {each["name"]: each["state"] for each in status.get("initContainerStatuses", [])}
        has_begun = any("waiting" not in each["state"] for each in status.get("containerStatuses", []))
        failed = [name for name, state in states.items() if state.get("terminated", {}).get("exitCode")]
        wanted = {self._container} if self._container else {main, *(() if has_begun else failed)}
        return [
            _Run(
                metadata["name"],
                metadata["uid"],
                int(notes[names.FRAMEWORK_ATTEMPT_ID]),
                f"{role}-{index}",
                each["name"],
                each["restartCount"],
                each["name"] == main,
            )
            for each in status.get("initContainerStatuses", []) + status.get("containerStatuses", [])
            if self._wants(role, index)
            and ("waiting" not in each["state"] or each.get("lastState"))
            and not wanted.isdisjoint((each["name"], ALL_CONTAINERS))
        ]

    def _first_query(self) -> dict[str, str]:
        return {} if self._tail is None else {"tailLines": str(self._tail)}

    def _stream(self, run: _Run) -> Iterator[LogLine]:
        """A stream that breaks while its container runs on is taken up after its last line.

        So is one that is silent, since a link that has gone dead looks just the same.
        """
        query, last = self._first_query() | {"follow": "true"}, ""
        while True:
            resume_after = last
            try:
                for stamp, line in self._lines(run, query, _SILENCE_SEC):
                    if stamp > resume_after or not resume_after:
                        last = stamp
                        yield line
            except ApiError as error:
                if not error.may_pass:
                    raise
            if not self._may_still_run(run):
                return
            query = {"follow": "true", "sinceTime": last} if last else query
            time.sleep(1)

    def _may_still_run(self, run: _Run) -> bool:
        try:
            pods = self._client.get(self._path, {"fieldSelector": f"metadata.name={run.pod}"})["items"]
        except ApiError as error:
            return error.may_pass
        for pod in pods:
            containers = pod["status"].get("initContainerStatuses", []) + pod["status"].get("containerStatuses", [])
            running = [(each["name"], each["restartCount"]) for each in containers if "running" in each["state"]]
            return pod["metadata"]["uid"] == run.pod_uid and (run.container, run.restarts) in running
        return False

    def _lines(self, run: _Run, query: dict[str, str], timeout: float) -> Iterator[tuple[str, LogLine]]:
        def split() -> Iterator[bytes]:
            splitter = LineSplitter()
            for chunk in self._client.chunks(
                f"{self._path}/{run.pod}/log",
                query | {"container": run.container, "timestamps": "true"},
                timeout=timeout,
            ):
                yield from splitter.feed(chunk)
            yield from splitter.feed(b"\n")

        container = "" if run.is_main else run.container
        try:
            for raw in split():
                stamp, _, text = raw.decode(errors="replace").partition(" ")
                if stamp[:4].isdigit():  # otherwise the kubelet says that the log has gone
                    self._heard.add((run.attempt, run.task))
                    yield stamp, LogLine(task=run.task, container=container, text=text, time=_moment(stamp))
        except ApiError as error:
            if error.status not in (400, 404):  # the container never started, or has gone
                raise

    def _stored(self, job: Job, earlier: bool = False) -> list[LogLine]:
        """Of this attempt, or of the one before."""
        status = job.document.get("status") or {}
        if earlier:
            return self._unheard((status.get("previousAttempts") or [{}])[-1], {})
        own = {(task.role, task.index): task.log_tail for task in job.tasks if task.log_tail}
        return self._unheard(status.get("attemptStatus", {}), own)

    def _unheard(self, run: Json, own_tails: dict[tuple[str, int], str]) -> list[LogLine]:
        """The stored tails of wanted tasks from which no line was read."""
        tails, lines = stored_tails(self._client, self._job, run), []
        tails |= {task: tail for task, tail in own_tails.items() if len(tail) > len(tails.get(task, ""))}
        for (role, index), tail in tails.items():
            if self._wants(role, index) and (run["id"], f"{role}-{index}") not in self._heard:
                self._heard.add((run["id"], f"{role}-{index}"))
                kept = self._last(tail.removesuffix("\n").split("\n") if tail else [])
                lines += [LogLine(task=f"{role}-{index}", container="", text=text, stored=True) for text in kept]
        return lines

    def _last(self, lines: list[str]) -> list[str]:
        return lines if self._tail is None else lines[max(len(lines) - self._tail, 0) :]


def _moment(stamp: str) -> datetime | None:
    """A line that only looks stamped must not end the log."""
    with contextlib.suppress(ValueError):
        return datetime.fromisoformat(stamp)
    return None
