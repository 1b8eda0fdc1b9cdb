"""How a run, and one task's log in it, are named."""

import re
from typing import NamedTuple

from framework_controller.api.status import FrameworkAttempt, FrameworkStatus, PausedRun, PreviousAttempt

_NUMBER = "([0-9]{1,9})"
_KEY = re.compile(rf"{_NUMBER}\.{_NUMBER}\.([a-z0-9-]+)-{_NUMBER}(?:\.{_NUMBER})?")
_FILE = re.compile(rf"run-{_NUMBER}\.{_NUMBER}/([a-z0-9-]+)-{_NUMBER}(?:\.retry-{_NUMBER})?\.log")


class RunId(NamedTuple):
    attempt: int
    restart_count: int

    def __str__(self) -> str:
        return f"{self.attempt}.{self.restart_count}"

    @classmethod
    def of(cls, run: FrameworkAttempt | PreviousAttempt | PausedRun) -> "RunId":
        return cls(run.id, run.restart_count)

    @classmethod
    def parse(cls, text: str) -> "RunId | None":
        """As in 2.1. A lone 2 stands for 2.0."""
        found = re.fullmatch(rf"{_NUMBER}(?:\.{_NUMBER})?", text)
        return cls(int(found[1]), int(found[2] or 0)) if found else None


class LogId(NamedTuple):
    run: RunId
    role: str
    task_index: int
    retry: int  # the id of the task's own attempt

    @property
    def task(self) -> str:
        return f"{self.role}-{self.task_index}"

    @property
    def key(self) -> str:
        """In the ConfigMap of kept logs."""
        return f"{self.run}.{self.task}" + (f".{self.retry}" if self.retry else "")

    @classmethod
    def parse(cls, text: str) -> "LogId | None":
        """A key, or a file's path within the job's folder on its claim."""
        if not (found := _KEY.fullmatch(text) or _FILE.fullmatch(text)):
            return None
        return cls(RunId(int(found[1]), int(found[2])), found[3], int(found[4]), int(found[5] or 0))


def earlier_runs(status: FrameworkStatus) -> dict[RunId, str]:
    """All that the status remembers, oldest first, each with the name of the code that it ended with."""
    filed = {RunId.of(each): each.completion_status.phrase for each in status.previous_attempts}
    return dict(sorted((filed | {RunId.of(each): each.phrase for each in status.paused_runs or ()}).items()))
