"""Find the error at the end of a log. The controller uses this too, for pods that have no agent."""

from __future__ import annotations

import re

from framework_controller.agent.protocol import RUN_MARKER

LONGEST_ERROR = 2000

_ESCAPES = re.compile(r"\x1b\[[0-9;?]{0,30}[A-Za-z]")
_RANK = re.compile(r"\[(?:rank|default)\d+\]: ?")
_TRACEBACK = "Traceback (most recent call last):"
_EXCEPTION = re.compile(r"[\w.]{0,200}(?:Error|Exception|Interrupt)\b")
_FATAL = "Fatal Python error: "
_UNCAUGHT = "  what():  "  # C++

# torchrun ends with a traceback of its own, and a summary that has the worker's error only if it was a signal.
_LAUNCHER_ERROR = re.compile(r"torch\.distributed\.elastic\.[\w.]*(?:ChildFailedError|SignalException)")
_LAUNCHER_LOG = re.compile(r"\S.{0,200}torch[./]distributed[./]elastic")
_ROOT_CAUSE = "Root Cause (first observed failure):"
_SIGNAL = re.compile(r"Signal \d+ \(\w+\) received by PID \d+")

_MESSAGE_LINES = 12
_LATER_LINES = 30  # an error with more lines than this after it was survived

# In lower case. One pattern for all of them, which ignores case, searches a log 20 times as slowly.
_ABOUT_A_PEER = (
    "connection closed by peer",
    "connection closed by remote peer",
    "connection reset by peer",
    "connection reset by remote peer",
    "socket closed",
    "broken pipe",
    "collective operation timeout",
    "remote process exit",
    "ncclremoteerror",
    "nccl communicator was aborted",
    "distnetworkerror",
    "diststoreerror",
    "rendezvousconnectionerror",
    "rendezvousclosederror",
    "rendezvoustimeouterror",
    # TensorFlow and JAX
    "unavailableerror",
    "collective ops is aborted",
    "coordination service",
)
_GLOO_TIMEOUT = re.compile(r"timed out waiting \d+ms for (?:send|recv)")


def plain_lines(text: str) -> list[str]:
    """Without colours. Each drawing of a progress bar is a line."""
    return _ESCAPES.sub("", text).replace("\r\n", "\n").replace("\r", "\n").split("\n")


def find_error(log: str) -> str:
    """The traceback or fatal error that ended it, or nothing. Of several ranks', one that is not about a peer."""
    last_run = plain_lines(log.rpartition(RUN_MARKER)[2])
    lines, signal = _without_launcher([line[:1000] for line in last_run[-2000:] if line.strip()])
    by_rank: dict[str, list[str]] = {}
    for line in lines:
        rank = _RANK.match(line)
        by_rank.setdefault(rank[0].strip() if rank else "", []).append(line[rank.end() :] if rank else line)
    unranked = by_rank.pop("", [])
    is_recent = any(_RANK.match(line) for line in lines[-2 * _LATER_LINES :])
    errors = [*(map(_last_error, by_rank.values()) if is_recent else ()), _last_error(unranked)]
    if not (errors[-1] and "SIGABRT" in signal):  # an abort only follows from the error before it
        errors.append(signal)
    found = [each for each in errors if each]
    error = next((each for each in found if not is_about_peer(each)), found[0] if found else "")
    return error if len(error) <= LONGEST_ERROR else f"{error[:500]}\n  ...\n{error[507 - LONGEST_ERROR :]}"


def headline(error: str) -> str:
    """The one line that says most."""
    lines = [line for line in error.split("\n") if line[:1].strip() and line != _TRACEBACK]
    return next((line for line in reversed(lines) if _EXCEPTION.match(line)), lines[0] if lines else "")


def is_about_peer(words: str) -> bool:
    """Whether an error, or the end of a log, says only that a peer went away or did not answer."""
    lines = [line for line in words.split("\n") if line[:1].strip()]  # a traceback's source lines are indented
    message = "\n".join(lines[-_MESSAGE_LINES:]).lower()
    return any(phrase in message for phrase in _ABOUT_A_PEER) or bool(_GLOO_TIMEOUT.search(message))


def _without_launcher(lines: list[str]) -> tuple[list[str], str]:
    """And the signal that torchrun gives as the root cause, if any."""
    signal = ""
    ends = [position for position, line in enumerate(lines) if _LAUNCHER_ERROR.match(line)]
    if ends:
        found = _SIGNAL.search("\n".join(lines[ends[-1] :]).partition(_ROOT_CAUSE)[2])
        signal = found[0] if found else ""
        starts = [position for position, line in enumerate(lines[: ends[-1]]) if line.endswith(_TRACEBACK)]
        lines = lines[: starts[-1] if starts else 0]
    return [line for line in lines if _RANK.match(line) or not _LAUNCHER_LOG.match(line)], signal


def _last_error(lines: list[str]) -> str:
    for start in reversed(range(len(lines))):
        line = lines[start]
        if _FATAL in line:
            uncaught = [each for each in lines[max(start - _LATER_LINES, 0) : start] if each.startswith(_UNCAUGHT)]
            return uncaught[-1][len(_UNCAUGHT) :] if uncaught else _fatal_error(lines[start:])
        if line.startswith(_UNCAUGHT) and len(lines) - start <= 2 * _LATER_LINES:
            return line[len(_UNCAUGHT) :]
        if line.endswith(_TRACEBACK) and not line.startswith("Original "):  # that is part of a data loader's message
            end = next((at for at in range(start + 1, len(lines)) if not lines[at].startswith(" ")), len(lines))
            has_original = any(each == f"Original {_TRACEBACK}" for each in lines[end : end + 2])
            if has_original:
                end = next((at for at in range(end + 2, len(lines)) if not lines[at].startswith(" ")), len(lines))
            is_last = len(lines) - end <= _LATER_LINES
            return "\n".join([_TRACEBACK, *lines[start + 1 : end + _MESSAGE_LINES]]) if is_last else ""
    return ""


def _fatal_error(lines: list[str]) -> str:
    """Python lists every thread, and marks the one that got the signal."""
    start = next((at for at, line in enumerate(lines) if line.startswith("Current thread ")), len(lines)) + 1
    end = next((at for at in range(start, len(lines)) if not lines[at].startswith(" ")), len(lines))
    return "\n".join([lines[0][lines[0].index(_FATAL) :], *lines[start:end][:20]])
