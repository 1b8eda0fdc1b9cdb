"""The barrier's log. Importing structlog would take a third of its memory, and half of its CPU time."""

import sys
from functools import partial

from framework_controller import klog

PROGRAM = "frameworkbarrier"


def _write(level: str, event: str, **fields: object) -> None:
    print(klog.line(PROGRAM, {"level": level, "event": event, **fields}), file=sys.stderr)


info, warning, error = partial(_write, "info"), partial(_write, "warning"), partial(_write, "error")
