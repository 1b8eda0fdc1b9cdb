"""A job's logs, each from the best place that has it: its node, the job's claim, or the end that was kept."""

import contextlib
import queue
import threading
import time
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, replace

from framework_controller.access.errors import FrameworkError, Unreachable
from framework_controller.access.session import MOST_LOG_STREAMS, Session, any_object
from framework_controller.agent.protocol import FIRST_LINE
from framework_controller.api.runs import LogId, RunId, earlier_runs
from framework_controller.client import _kept_logs
from framework_controller.client._log_lines import LogLine
from framework_controller.client._node_logs import ALL_CONTAINERS, NodeLogs, Start
from framework_controller.jobs.job import Job, framework_of
from framework_controller.kube.blocking import Json
from framework_controller.kube.errors import ApiError
from framework_controller.submission.listener import Listener

_DRAIN_SEC = 10
_SHORT_TAIL = 1000  # lines, which the newest file of a node's log is taken to have


@dataclass(frozen=True)
class Wish:
    role: str | None
    index: int | None
    container: str | None
    tail: int | None
    retry: int | None  # by default each task's last

    def wants(self, role: str, index: int) -> bool:
        return self.role in (None, role) and self.index in (None, index)


class LogReader:
    def __init__(self, session: Session, job: Job, wish: Wish) -> None:
        self._session, self._job, self._wish, self._tail = session, job, wish, wish.tail
        with any_object(session) as self._client:
            self._nodes = NodeLogs(self._client, job, wish.wants, wish.container)
        self._heard: set[tuple[int, str]] = set()  # attempts and tasks
        self._troubles: dict[str, ApiError] = {}  # by node, so that each dead one is waited for only once
        self._missed: dict[str, None] = {}  # the tasks on those nodes

    def read(self, run: RunId | None = None) -> Iterator[LogLine]:
        """Without a run: all that the pods have, or else the last run that has a log."""
        yield from self._of_run(run or self._current_run, is_alone=run is not None)
        for earlier in () if run or self._heard else self._earlier_runs()[-1:]:
            yield from self._of_run(earlier, is_alone=True)
        if self._troubles:
            causes = "; ".join(f"the node {node} does not answer: {error}" for node, error in self._troubles.items())
            raise Unreachable(f"cannot read the log of {', '.join(self._missed)}, since {causes}")

    def follow(self, jobs: Iterator[Job]) -> Generator[LogLine]:
        """Until `jobs` ends. Threads read the streams, and hand their lines over through a bounded queue."""
        news: queue.Queue[LogLine | Job | Json | BaseException | None] = queue.Queue(10_000)
        closed = threading.Event()
        streams: dict[Start, threading.Thread] = {}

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
            for run in self._nodes.starts(pod):
                if run not in streams and sum(each.is_alive() for each in streams.values()) < MOST_LOG_STREAMS:
                    streams[run] = start(self._noting(run.attempt, self._nodes.follow(run, self._tail)))

        if self._job.status in ("Suspended", "Queued", "Retrying") and not any(
            map(self._nodes.starts, self._nodes.pods())
        ):
            yield from self.read()
        try:
            start(self._nodes.changes_of_pods())
            start(jobs, is_last=True)
            while (item := news.get()) is not None:
                if isinstance(item, BaseException):
                    raise item
                if isinstance(item, dict):
                    open_streams(item)
                elif isinstance(item, Job):
                    before, self._job = self._job, item
                    is_reading = any(each.is_alive() for run, each in streams.items() if run.attempt < item.attempt)
                    for ended in self._earlier_runs()[-1:] if item.attempt != before.attempt and not is_reading else ():
                        yield from self._kept(ended)
                else:
                    yield item
            for pod in self._nodes.pods():  # kept pods that the watch has yet to show
                open_streams(pod)
            quiet_since = time.monotonic()
            while any(each.is_alive() for each in streams.values()) or not news.empty():
                with contextlib.suppress(queue.Empty):
                    if isinstance(item := news.get(timeout=0.05), LogLine):
                        yield item
                        quiet_since = time.monotonic()
                if time.monotonic() > quiet_since + _DRAIN_SEC:
                    break
            yield from self._kept(self._current_run)
        finally:
            closed.set()

    @property
    def _current_run(self) -> RunId:
        return RunId(self._job.attempt, self._job.restarts)

    def _earlier_runs(self) -> list[RunId]:
        status = framework_of(self._job).status
        return list(earlier_runs(status)) if status else []

    def _of_run(self, run: RunId, is_alone: bool) -> Iterator[LogLine]:
        """`is_alone` leaves out the other runs that a pod has had."""
        order = {task.pod_name: position for position, task in enumerate(self._job.tasks)}
        cut = []
        for pod in sorted(self._nodes.pods(), key=lambda pod: order.get(pod["metadata"]["name"], -1)):
            for start in self._nodes.starts(pod):
                if self._wish.retry in (None, start.retry) and (not is_alone or self._has_had(start, run)):
                    lines = self._on_node(pod["spec"].get("nodeName", ""), start, run if is_alone else None)
                    if self._may_be_cut(start):
                        cut.append((start, lines))
                    else:
                        yield from lines
        if self._has_files and self._wants_more(run):
            yield from self._kept(run, if_enough=True)
        if self._has_files and (cut or self._wants_more(run)):
            yield from self._on_claim(run)
        for start, lines in cut:
            yield from lines if (start.attempt, start.task) not in self._heard else ()
        yield from self._kept(run)

    def _has_had(self, start: Start, run: RunId) -> bool:
        first = self._job.restarts if start.first_run is None else start.first_run
        return start.attempt == run.attempt and first <= run.restart_count

    def _on_node(self, node: str, start: Start, run: RunId | None) -> Iterator[LogLine]:
        try:
            if node not in self._troubles:
                lines: Iterable[LogLine] = self._nodes.read(start, None if run else self._tail)
                if run:
                    is_divided = start.is_main and start.first_run is not None
                    lines = _kept_logs.of_run(lines, run.restart_count, self._job.restarts) if is_divided else lines
                    lines = self._last(list(lines))
                yield from self._noting(start.attempt, lines, start.is_main or not self._has_files)
                return
        except ApiError as error:
            if not error.may_pass:
                raise
            self._troubles[node] = error
        self._missed[start.task] = None

    def _on_claim(self, run: RunId) -> Iterator[LogLine]:
        from framework_controller.client import _claim_logs  # its imports are slow

        try:
            lines = _claim_logs.read(self._session, self._job, run, self._unheard, self._tail)
            yield from self._noting(run.attempt, lines)
        except FrameworkError as error:
            Listener().warn(f"cannot read the whole log on the claim {self._job.log_claim}: {error}")

    def _kept(self, run: RunId, if_enough: bool = False) -> Iterator[LogLine]:
        """`if_enough` is for those that are whole, or as long as the tail that is asked for."""
        if self._wish.container not in (None, ALL_CONTAINERS) or not self._wants_more(run):
            return
        ends = _kept_logs.ends(self._client, self._job, run)
        for each in self._unheard(ends):
            own = _kept_logs.of_run(ends[each], run.restart_count, run.restart_count)
            is_whole = ends[each][0].text.startswith(FIRST_LINE)
            own = [replace(line, stored=not is_whole) for line in own if not line.text.startswith(FIRST_LINE)]
            if not if_enough or (self._tail is not None and (is_whole or len(own) >= self._tail)):
                yield from self._noting(run.attempt, self._last(own))

    @property
    def _has_files(self) -> bool:
        status = framework_of(self._job).status
        has_run = status and (status.run_time or status.previous_attempts or self._job.code is not None)
        return bool(has_run and self._job.log_claim and self._wish.container in (None, ALL_CONTAINERS))

    def _may_be_cut(self, start: Start) -> bool:
        is_long = self._tail is None or self._tail > _SHORT_TAIL
        return is_long and start.is_main and self._has_files and not self._nodes.has_beginning(start)

    def _wants_more(self, run: RunId) -> bool:
        """Whether a task that is asked for may have a log in that run, of which no line has been read."""
        wish = self._wish
        if run != self._current_run:  # in which there may have been other tasks
            return (run.attempt, f"{wish.role}-{wish.index}") not in self._heard
        placed = (task for task in self._job.tasks if task.retries or (task.node and task.status != "Pending"))
        return any(wish.wants(e.role, e.index) and (run.attempt, e.name) not in self._heard for e in placed)

    def _unheard(self, found: Iterable[LogId]) -> list[LogId]:
        """Of each task that is asked for, its last attempt or the one that is named."""
        wish, ordered = self._wish, sorted(found, key=lambda each: each.retry)
        last = {e.task: e for e in ordered if wish.wants(e.role, e.task_index) and wish.retry in (None, e.retry)}
        return sorted(each for each in last.values() if (each.run.attempt, each.task) not in self._heard)

    def _noting(self, attempt: int, lines: Iterable[LogLine], counts: bool = True) -> Iterator[LogLine]:
        for line in lines:
            if counts:
                self._heard.add((attempt, line.task))
            yield line

    def _last(self, lines: list[LogLine]) -> list[LogLine]:
        return lines if self._tail is None else lines[max(len(lines) - self._tail, 0) :]
