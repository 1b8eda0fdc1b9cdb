"""Send a job's log to a page, in batches."""

import asyncio
import functools
import re
import threading
from collections import deque
from collections.abc import Iterator, Mapping

from aiohttp import web

from framework_controller.access.session import borrowed
from framework_controller.client import FrameworkClient, FrameworkError, LogLine, NotFound, Unreachable
from framework_controller.jobs.layout import last_state
from framework_controller.ui import live

ALL_TASKS = "all"
MOST_LINES = 200_000
MOST_CHARACTERS = 2000

_FEWEST_LINES_OF_A_TASK = 100
_BATCH_LINES, _BATCH_SEC = 5000, 0.1


async def send(client: FrameworkClient, request: web.Request) -> web.StreamResponse:
    """Messages are {"lines": [[task, text, time in ms or null, its part in a bar], ...]}. The last has "end"."""
    socket = web.WebSocketResponse(compress=False)
    # A slow page loses only what it would drop anyway.
    waiting: deque[tuple[str, str, float | None, str]] = deque(maxlen=MOST_LINES)
    ending: dict[str, object] = {"end": "The log cannot be read; the terminal of this page says why.", "failed": True}

    def read(session: FrameworkClient) -> None:
        note = ""
        try:
            for line in _lines(session, request.match_info["name"], request.query):
                text, note = last_state(line.text), _origin(line, bool(request.query.get("container")))
                text = text[:MOST_CHARACTERS] + "…" * (len(text) > MOST_CHARACTERS)
                waiting.append((line.task, text, 1000 * line.time.timestamp() if line.time else None, _part(line)))
            ending.update(end=note, failed=False)
        except FrameworkError as error:
            ending.update(end=f"The log cannot be read: {error}", failed=True, mayPass=isinstance(error, Unreachable))

    async def relay() -> None:
        with borrowed(client, request.match_info["namespace"]) as session:
            (reader := threading.Thread(target=read, args=[session], daemon=True)).start()
            while reader.is_alive() or waiting:
                if batch := [waiting.popleft() for _ in range(min(len(waiting), _BATCH_LINES))]:
                    await socket.send_json({"lines": batch})
                await asyncio.sleep(0 if len(batch) == _BATCH_LINES else _BATCH_SEC)
        await socket.send_json(ending)

    return await live.while_open(request, socket, relay)


def _part(line: LogLine) -> str:
    return "open" if line.is_provisional else "redraws" if "\r" in line.text else ""


def _origin(line: LogLine, is_container_chosen: bool) -> str:
    if line.container and not is_container_chosen:
        return f"The init container {line.container} failed, so the task never started. This is its log."
    return "Only this stored end of the log is left." * line.stored


def _lines(session: FrameworkClient, name: str, query: Mapping[str, str]) -> Iterator[LogLine]:
    job, task, run = session.get(name), query.get("task", ALL_TASKS), query.get("run")
    retry = int(given) if (given := query.get("retry", "")[:9]).isdecimal() else None
    follows = not run and retry is None
    read = functools.partial(session.logs, name, container=query.get("container"), follow=follows, run=run, retry=retry)
    if task == ALL_TASKS:
        return read(all_tasks=True, tail=max(MOST_LINES // max(len(job.tasks), 1), _FEWEST_LINES_OF_A_TASK))
    if not (found := re.fullmatch("(.+)-([0-9]{1,9})", task)):
        raise NotFound(f"{name} has no task {task}")
    return read(found[1], int(found[2]), tail=MOST_LINES)
