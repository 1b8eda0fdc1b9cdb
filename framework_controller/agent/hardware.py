"""Which last words blame the machine. The controller uses this too, for pods that have no agent."""

from __future__ import annotations

import re
from typing import NamedTuple

from framework_controller.agent.lastwords import plain_lines
from framework_controller.agent.protocol import RUN_MARKER

_LAST_LINES = 200
_LONGEST_LINE = 300

# By NVIDIA's catalog: memory, NVLink, the bus, and the GPU's own processors. Others, such as 13, 31 and 43, are most
# often a program's doing.
_XIDS = "48|62|63|64|74|79|92|94|95|119|120|140|143|149"

# By what each is called. The words are those of the CUDA runtime, NVML, the kernel's driver and NCCL.
_ERRORS = {
    "a GPU that fell off the bus": r"(fallen|fell) off the bus|gpu is lost|determine the device handle for gpu",
    "an ECC error": r"(uncorrectable|uncontained|double.bit) ecc error(?!s)|ecc_?uncorrectable",
    "an NVLink error": r"(uncorrectable|fatal) nvlink error(?!s)|nvlink_?uncorrectable|nvlink: fatal error",
    "an Xid error": rf"\bxid\b(?: \([^)]*\))?(?: error)?[:= ]+({_XIDS})\b",
    "an InfiniBand error": r"net/ib.{0,80}(async (fatal )?event.{0,60}(port error|catastrophic)|"
    r"got completion .{0,80}(error |status=)(12\b|ibv_wc_retry_exc_err))",
}
_PATTERNS = {name: re.compile(pattern) for name, pattern in _ERRORS.items()}
_THE_PROGRAMS = re.compile(r"out ?of ?memory|illegal (memory access|address|instruction)|device-side assert")
_OF_A_DEVICE = re.compile(r"cuda|nccl|cublas|cudnn|gpu|signal \d|aborted")


class HardwareError(NamedTuple):
    name: str
    line: str


def find(error: str, log: str) -> HardwareError | None:
    """`error` ended the log. A line before it counts only if that error is vague: the program had survived others."""
    if _THE_PROGRAMS.search(error.lower()):
        return None
    message = [line for line in error.split("\n") if line[:1].strip()]  # a traceback's source lines are indented
    is_vague = not error or _OF_A_DEVICE.search("\n".join(message).lower())
    earlier = plain_lines(log.rpartition(RUN_MARKER)[2])[-_LAST_LINES:] if is_vague else []
    for line in (*message, *reversed(earlier)):
        lower = line[:2000].lower()
        if _THE_PROGRAMS.search(lower):
            return None
        for name, pattern in _PATTERNS.items():
            if found := pattern.search(lower):
                start = max(found.end() - _LONGEST_LINE, 0)
                return HardwareError(name, line[start : start + _LONGEST_LINE].strip())
    return None
