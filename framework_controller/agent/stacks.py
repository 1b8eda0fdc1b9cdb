"""Get the stack of each Python process of a run that hangs. It kills them, and needs no ptrace.

Under PYTHONFAULTHANDLER, Python prints its stacks when it gets SIGABRT.
"""

from __future__ import annotations

import contextlib
import re
import resource
import signal
import time
from collections import Counter
from typing import Any

from framework_controller.agent import processes
from framework_controller.agent.tail import Tail

_FREEZE_SEC = 0.5  # for all agents to freeze, or the first death would wake its peers with an error
_IN_ALL_SEC = 8
_ALIVE_AND_QUIET_SEC = 3  # a busy node is slow to run it, or it has a handler of its own and lives on
_DEAD_AND_QUIET_SEC = 0.5  # what it wrote may still be on its way through a filter
_LOOK_SEC = 0.05
_MOST_STACKS, _MOST_FRAMES, _LONGEST_FRAME = 8, 25, 200

_THREAD = re.compile(r"(?:Current thread|Thread|Stack) .*\(most recent call first\):")
_FRAME = re.compile(r'  File "(?:.*/(?:site|dist)-packages/)?(.*)", line (\S+) in (.*)')


def collect(tail: Tail) -> list[dict[str, Any]]:
    """Each different stack of a main thread, innermost frame first, and how many processes have it."""
    frozen = [each for each in processes.descendants() if not each.is_filter]
    for process in frozen:
        process.signal(signal.SIGSTOP)
    time.sleep(_FREEZE_SEC)
    deadline = time.monotonic() + _IN_ALL_SEC
    found = Counter(_abort(each, tail, deadline) for each in frozen if time.monotonic() < deadline and each.is_python)
    return [{"frames": frames, "processes": count} for frames, count in found.items() if frames][:_MOST_STACKS]


def _abort(process: processes.Process, tail: Tail, deadline: float) -> tuple[str, ...]:
    """One at a time, since all write to the same pipe."""
    with contextlib.suppress(OSError):
        # No core file. A limit of 1 also holds where the kernel would pipe it to a program, and 0 does not.
        limit = 1 if resource.prlimit(process.pid, resource.RLIMIT_CORE)[1] else 0
        resource.prlimit(process.pid, resource.RLIMIT_CORE, (limit, limit))
    start = tail.size
    process.signal(signal.SIGABRT)
    process.signal(signal.SIGCONT)
    _await_dump(process, tail, start, deadline)
    process.signal(signal.SIGKILL)
    threads = _THREAD.split(tail.since(start).ended.decode(errors="replace"))
    frames = _FRAME.findall(threads[-1]) if len(threads) > 1 else []  # the main thread is listed last
    return tuple(f"{function} ({file}:{line})"[:_LONGEST_FRAME] for file, line, function in frames[:_MOST_FRAMES])


def _await_dump(process: processes.Process, tail: Tail, start: int, deadline: float) -> None:
    """Python dies once it has written its stacks. A pause in the output alone does not show that it has."""
    seen, changed_at = (start, False), time.monotonic()
    while time.monotonic() < deadline:
        time.sleep(_LOOK_SEC)
        is_dying, size = process.is_dying, tail.size
        if (size, is_dying) != seen:
            seen, changed_at = (size, is_dying), time.monotonic()
        elif is_dying and size > start:
            return
        if time.monotonic() > changed_at + (_DEAD_AND_QUIET_SEC if is_dying else _ALIVE_AND_QUIET_SEC):
            return
