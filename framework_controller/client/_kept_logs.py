"""The ends of logs that the controller has kept: in the Framework's ConfigMap of logs, or else in the status."""

import base64
import contextlib
import zlib
from collections.abc import Iterable

from framework_controller.agent.protocol import RUN_MARKER
from framework_controller.api import log_text, names
from framework_controller.api.runs import LogId, RunId
from framework_controller.api.status import FrameworkAttempt, PreviousAttempt
from framework_controller.client._log_lines import LogLine, moment
from framework_controller.jobs.job import Job, framework_of
from framework_controller.kube.blocking import Client
from framework_controller.kube.errors import ApiError


def recorded(job: Job, run: RunId) -> FrameworkAttempt | PreviousAttempt | None:
    status = framework_of(job).status
    known: tuple[FrameworkAttempt | PreviousAttempt, ...]
    known = (*status.previous_attempts, status.attempt_status) if status else ()
    return next((each for each in known if RunId.of(each) == run), None)


def ends(client: Client, job: Job, run: RunId) -> dict[LogId, list[LogLine]]:
    """They may begin with lines of earlier runs in the same pod."""
    record, texts = recorded(job, run), {}
    for task in record.failed_tasks if record else ():
        texts[LogId(run, task.task_role_name, task.task_index, task.task_attempt_id or 0)] = task.log_tail
    for own in job.tasks if isinstance(record, FrameworkAttempt) else ():
        key = LogId(run, own.role, own.index, own.retries)
        texts[key] = max(own.log_tail, texts.get(key, ""), key=len)
    path = f"/api/v1/namespaces/{job.namespace}/configmaps/{names.kept_logs_name(job.name, job.uid)}"
    # None may have been kept, and the user may not read ConfigMaps.
    with contextlib.suppress(ApiError, KeyError, zlib.error):
        kept = {LogId.parse(key): packed for key, packed in client.get(path)["binaryData"].items()}
        for each in (each for each in kept if each and each.run == run):
            texts[each] = log_text.unpacked(base64.b64decode(kept[each])).decode(errors="replace")
    return {each: _lines(each.task, text) for each, text in texts.items() if text}


def of_run(lines: Iterable[LogLine], restart_count: int, unmarked: int) -> list[LogLine]:
    """An agent marks the start of each later run. A log that has no mark belongs to the run `unmarked`."""
    runs: dict[int, list[LogLine]] = {}
    head: list[LogLine] = []
    current = head
    for line in lines:
        if line.text.startswith(RUN_MARKER) and (count := line.text.removeprefix(RUN_MARKER)).isdecimal():
            current = runs.setdefault(int(count), [])
        else:
            current.append(line)
    return ({min(runs) - 1 if runs else unmarked: head} | runs).get(restart_count, [])


def _lines(task: str, text: str) -> list[LogLine]:
    split = map(log_text.unstamped, text.removesuffix("\n").split("\n"))
    return [LogLine(task=task, text=own, stored=True, time=moment(stamp)) for stamp, own in split]
