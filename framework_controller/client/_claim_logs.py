"""Whole logs, from the files that agents have written to the job's claim."""

import bisect
import contextlib
import re
import tempfile
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import IO

from framework_controller.access import remote
from framework_controller.access.session import Session
from framework_controller.agent import protocol
from framework_controller.api.runs import LogId, RunId
from framework_controller.client._log_lines import LogLine
from framework_controller.jobs.job import Job
from framework_controller.submission import claims, targets
from framework_controller.submission.listener import Listener
from framework_controller.submission.visits import Visit

_LIST = 'cd "$1" 2>/dev/null || exit 0; for each in "$2"/*.log; do [ ! -s "$each" ] || echo "$each"; done'
# The size, the times, an empty line, and the log or its last lines.
_SEND = 'wc -c <"$1"; grep . "$2" 2>/dev/null; echo; if [ -n "$3" ]; then tail -n "$3" "$1"; else cat "$1"; fi'
_TIME = re.compile(rb"([0-9]{1,18}) ([0-9]{13})\n")


def read(
    session: Session, job: Job, run: RunId, choose: Callable[[list[LogId]], list[LogId]], tail: int | None
) -> Iterator[LogLine]:
    folder = f"{protocol.LOGS_DIRECTORY}/{job.log_folder}"
    with _entered(session, job, folder) as visit:
        found = filter(None, map(LogId.parse, visit.shell(_LIST, folder, f"run-{run}").splitlines()))
        for each in choose(list(found)):
            path = f"{folder}/{protocol.log_file(*each.run, each.task, each.retry)}"
            with tempfile.TemporaryFile() as file:
                visit.shell(
                    _SEND, path, protocol.times_file(path), "" if tail is None else str(tail), stdout=file.write
                )
                yield from _lines(each.task, file)


@contextlib.contextmanager
def _entered(session: Session, job: Job, folder: str) -> Iterator[Visit]:
    """A task that runs has the claim mounted already."""
    if job.status == "Running" and not job.message and any(task.status == "Running" for task in job.tasks):
        with remote.opened(session) as pods:
            yield Visit(pods, targets.choose(job, None, None, True, None)[0])
    else:
        with claims.holding(session, job, None, folder, Listener()) as (visit, _):
            yield visit


def _lines(task: str, file: IO[bytes]) -> Iterator[LogLine]:
    received = file.tell()
    file.seek(0)
    size, offsets, moments = file.readline().strip(), [], []
    while (line := file.readline()).strip():
        if found := _TIME.fullmatch(line):
            offsets.append(int(found[1]))
            moments.append(datetime.fromtimestamp(int(found[2]) / 1000, UTC))
    offset = max((int(size) if size.isdigit() else 0) - (received - file.tell()), 0)
    for line in file:
        time = moments[max(bisect.bisect_right(offsets, offset) - 1, 0)] if moments else None
        yield LogLine(task=task, text=line.decode(errors="replace").removesuffix("\n").removesuffix("\r"), time=time)
        offset += len(line)
