"""Find the error at the end of a log. The controller uses this too, for pods that have no agent."""

from __future__ import annotations

import itertools
import re

from framework_controller.agent import messages
from framework_controller.agent.protocol import RUN_MARKER

LONGEST_ERROR = 2000

_ESCAPES = re.compile(r"\x1b\[[0-9;?]{0,30}[A-Za-z]")
# What `torchrun --tee` or `mpirun --tag-output` puts before a line, and then what PyTorch does.
RANK = re.compile(r"(?P<process>\[(?!rank)[a-z_]{1,30}\d+\]:|\[\d+,\d+\]<std(?:out|err)>:)?(?P<rank>\[rank\d+\]: ?)?")
_TRACEBACK = "Traceback (most recent call last):"
_EXCEPTION = re.compile(r"[\w.]{0,200}(?:Error|Exception|Interrupt)\b")
_FATAL = "Fatal Python error: "
_UNCAUGHT = "  what():  "  # C++
_ABORTED = re.compile(f"{_FATAL}Aborted|Signal 6 ")
_LOGGED = re.compile(r"\[?[EFIW]\d{4} \d\d:")  # by a library, and so no part of an exception before it
# A JAX process that has raised waits for its peers to shut down, and then ends with the same words as they do.
_JAX_SHUTDOWN = re.compile(r"[EF]\d{4} .{0,40} (?:coordination_service\w*\.cc|client\.h):\d+\]")

# torchrun ends with a traceback of its own, and a summary that has the worker's error only if it was a signal.
_LAUNCHER_ERROR = re.compile(r"torch\.distributed\.elastic\.[\w.]*(?:ChildFailedError|SignalException)")
_LAUNCHER_LOG = re.compile(r"\S.{0,200}torch[./]distributed[./]elastic")
_ROOT_CAUSE = "Root Cause (first observed failure):"
_SIGNAL = re.compile(r"Signal \d+ \(\w+\) received by PID \d+")

_MESSAGE_LINES = 12
_LATER_LINES = 30  # an error with more lines than this after it was survived


def plain_lines(text: str) -> list[str]:
    """Without colours. Each drawing of a progress bar is a line."""
    return _ESCAPES.sub("", text).replace("\r\n", "\n").replace("\r", "\n").split("\n")


def find_error(log: str) -> str:
    """The traceback or fatal error that ended it, or nothing. Of several ranks', one that is not about a peer."""
    last_run = plain_lines(log.rpartition(RUN_MARKER)[2])
    lines, signal = _without_launcher([line[:1000] for line in last_run[-2000:] if line.strip()])
    by_rank: dict[str, list[str]] = {}
    for line in lines:
        rank, words = _split(line)
        by_rank.setdefault(rank, []).append(words)
    unranked = by_rank.pop("", [])
    is_recent = bool(by_rank) and any(_split(line)[0] for line in lines[-2 * _LATER_LINES :])
    errors = [*(map(_last_error, by_rank.values()) if is_recent else ()), _last_error(unranked)]
    if not (errors[-1] and "SIGABRT" in signal):  # an abort only follows from the error before it
        errors.append(signal)
    found = [each for each in errors if each]
    if any(_cause_of_abort(each, 2 * _LATER_LINES) for each in by_rank.values() if is_recent):
        found = [each for each in found if not _ABORTED.match(each)]
    error = next((each for each in found if not is_about_peer(each)), found[0] if found else "")
    return error if len(error) <= LONGEST_ERROR else f"{error[:500]}\n  ...\n{error[507 - LONGEST_ERROR :]}"


def headline(error: str) -> str:
    """The one line that says most."""
    lines = [line for line in error.split("\n") if line[:1].strip() and line != _TRACEBACK]
    return next((line for line in reversed(lines) if _EXCEPTION.match(line)), lines[0] if lines else "")


def is_about_peer(words: str) -> bool:
    """Whether an error, or the end of a log, says only that a peer went away or did not answer."""
    lines = [line for line in words.split("\n") if line[:1].strip()]  # a traceback's source lines are indented
    return messages.blames_peer("\n".join(lines[-_MESSAGE_LINES:]), words)


def _split(line: str) -> tuple[str, str]:
    """Which process wrote it, if it says so, and the rest."""
    prefix = RANK.match(line) if line[0] == "[" else None
    return ((prefix["process"] or prefix["rank"] or "").strip(), line[prefix.end() :]) if prefix else ("", line)


def _without_launcher(lines: list[str]) -> tuple[list[str], str]:
    """And the signal that torchrun gives as the root cause, if any."""
    signal = ""
    ends = [position for position, line in enumerate(lines) if _LAUNCHER_ERROR.match(line)]
    if ends:
        found = _SIGNAL.search("\n".join(lines[ends[-1] :]).partition(_ROOT_CAUSE)[2])
        signal = found[0] if found else ""
        starts = [position for position, line in enumerate(lines[: ends[-1]]) if line.endswith(_TRACEBACK)]
        lines = lines[: starts[-1] if starts else 0]
    return [line for line in lines if _split(line)[0] or not _LAUNCHER_LOG.match(line)], signal


def _last_error(lines: list[str]) -> str:
    for start in reversed(range(len(lines))):
        line = lines[start]
        if _FATAL in line:
            return _cause_of_abort(lines[:start], _LATER_LINES) or _fatal_error(lines[start:])
        if line.endswith(_TRACEBACK) and not line.startswith("Original "):  # that is part of a data loader's message
            error, later = _traceback(lines[start:])
            return _cause_of_abort(lines, min(later, 2 * _LATER_LINES)) or (error if later <= _LATER_LINES else "")
    return _cause_of_abort(lines, 2 * _LATER_LINES)


def _traceback(lines: list[str]) -> tuple[str, int]:
    """The one that they begin with, and how many lines follow its exception."""
    end = next((at for at in range(1, len(lines)) if not lines[at].startswith(" ")), len(lines))
    if any(each == f"Original {_TRACEBACK}" for each in lines[end : end + 2]):
        end = next((at for at in range(end + 2, len(lines)) if not lines[at].startswith(" ")), len(lines))
    message = itertools.takewhile(lambda line: not _LOGGED.match(line), lines[end : end + _MESSAGE_LINES])
    return "\n".join([_TRACEBACK, *lines[1:end], *message]), max(len(lines) - end - 1, 0)


def _cause_of_abort(lines: list[str], within: int) -> str:
    """What a library said as it aborted the process, if it did so within that many of the last lines."""
    for line in reversed(lines[max(len(lines) - within, 0) :]):
        if line.startswith(_UNCAUGHT):
            return line[len(_UNCAUGHT) :]
        if _JAX_SHUTDOWN.match(line) and messages.announces_abort(line):
            before = list(itertools.takewhile(lambda each: not _JAX_SHUTDOWN.match(each), lines))
            return _last_error(before) or line.partition("] ")[2]
        if _LOGGED.match(line) and messages.announces_abort(line):
            return line
    return ""


def _fatal_error(lines: list[str]) -> str:
    """Python lists every thread, and marks the one that got the signal."""
    start = next((at for at, line in enumerate(lines) if line.startswith("Current thread ")), len(lines)) + 1
    end = next((at for at in range(start, len(lines)) if not lines[at].startswith(" ")), len(lines))
    return "\n".join([lines[0][lines[0].index(_FATAL) :], *lines[start:end][:20]])
