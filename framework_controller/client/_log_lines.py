"""A line of a log, wherever it is read from."""

import contextlib
from dataclasses import dataclass, field
from datetime import datetime


@dataclass(frozen=True, kw_only=True)
class LogLine:
    """One line of one task."""

    task: str
    """Such as `worker-0`."""
    container: str = ""
    """Empty for the pod's main container, and for a stored line."""
    text: str
    """As the container wrote it, less the newline. It may hold control characters."""
    stored: bool = False
    """The whole log is not to be had, and this is from its end, which the Framework keeps."""
    time: datetime | None = field(default=None, compare=False)
    """When it was written, by its node's clock. None if that is not known."""
    is_provisional: bool = False
    """While a log is followed: a progress bar as it stands. The task's next line with a `\\r` in it replaces this."""


def moment(stamp: str) -> datetime | None:
    """A line that only looks stamped must not end the log."""
    with contextlib.suppress(ValueError):
        return datetime.fromisoformat(stamp)
    return None
