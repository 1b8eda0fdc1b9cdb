"""From `submit`'s flags to `spec.recovery`."""

import math

from framework_controller.api import patterns
from framework_controller.api.spec import SaveSignal, Trouble
from framework_controller.documents.manifest import Json
from framework_controller.errors import UserError
from framework_controller.jobs import durations
from framework_controller.submission.request import Request

_TROUBLES = {"nan": Trouble.LOSS_NOT_FINITE, "slowdown": Trouble.SLOWDOWN}


def recovery(request: Request) -> Json:
    timeout = request.hang_timeout
    if isinstance(timeout, str):
        timeout = durations.parse(timeout.partition(":")[2], "--hang-timeout auto:") if ":" in timeout else None
    if timeout == 0:
        raise UserError("--hang-timeout must be above 0; leave it out to detect no hangs")
    if request.save_timeout is not None and not request.save_signal:
        raise UserError("--save-timeout needs --save-signal")
    fields = {
        "inPlace": request.restart_in_place,
        "autoHangTimeout": isinstance(request.hang_timeout, str),
        "hangTimeoutSec": seconds("--hang-timeout", timeout),
        "progressPattern": _pattern("--progress-pattern", request.progress_pattern),
        "saveSignal": request.save_signal and _signal(request.save_signal),
        "checkpointPattern": _pattern("--checkpoint-pattern", request.checkpoint_pattern),
        "saveTimeoutSec": seconds("--save-timeout", request.save_timeout),
        "holdOnFailureSec": seconds("--hold-on-failure", request.hold_on_failure or None),
        "failOn": _troubles(request.fail_on),
        "nodeCheck": request.node_check and {"command": ["/bin/sh", "-c", request.node_check]},
    }
    return {key: value for key, value in fields.items() if value}


def seconds(flag: str, duration: float | None) -> int | None:
    if duration is not None and not 0 < duration < 2**31 - 1:
        raise UserError(
            f"{flag} must be above 0 and below 68 years" + "; leave it out for no limit" * (flag == "--time")
        )
    return None if duration is None else math.ceil(duration)


def _pattern(flag: str, pattern: str | None) -> str | None:
    if pattern and (problem := patterns.problem(pattern)):
        raise UserError(f"{flag} {problem}")
    return pattern


def _signal(text: str) -> str:
    name, known = "SIG" + text.strip().upper().removeprefix("SIG"), [each.value for each in SaveSignal]
    if name not in known:
        raise UserError(f"--save-signal is {text[:40]!r}, and must be one of {', '.join(known)}")
    return name


def _troubles(texts: tuple[str, ...]) -> list[str]:
    words = dict.fromkeys(word.strip().lower() for text in texts for word in text.split(","))
    if unknown := [word for word in words if word not in _TROUBLES]:
        raise UserError(f"--fail-on is {unknown[0][:40]!r}, and must be {' or '.join(_TROUBLES)}")
    return [_TROUBLES[word].value for word in words]
