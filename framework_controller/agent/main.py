"""Start the agent's parts, and end with the command's exit code."""

from __future__ import annotations

import contextlib
import json
import os
import queue
import signal
from pathlib import Path

from framework_controller.agent import processes, protocol
from framework_controller.agent.guard import Guard
from framework_controller.agent.link import Link
from framework_controller.agent.supervisor import Json, News, Supervisor


def main(command: list[str]) -> None:
    # Not os.environ, to which Python may have added a locale.
    pairs = (os.fsdecode(each).partition("=") for each in Path("/proc/self/environ").read_bytes().split(b"\0") if each)
    environment = {name: value for name, _, value in pairs}
    setup = json.loads(environment.pop(protocol.SETTINGS_VARIABLE))
    news: queue.SimpleQueue[News] = queue.SimpleQueue()  # the one kind of queue that a signal handler may use
    for number in (*protocol.PASSED_SIGNALS, signal.SIGTERM, signal.SIGCHLD):
        with contextlib.suppress(OSError):  # the C library keeps some for itself
            signal.signal(number, lambda received, _: news.put(received))
    processes.adopt_orphans()
    guard = Guard(call_controller=lambda: link.report_now())

    def take(order: Json) -> None:
        if "lease" in order:  # at once, since the supervisor may be busy
            guard.take_terms(order["lease"])
        news.put(order)

    link: Link = Link(Path(setup["directory"]), setup["framework"], take)
    os._exit(Supervisor(command, environment, setup, link, guard, news).run())  # a thread may be stuck in a write
