"""`recovery.nodeCheck`: a command that must succeed on this node before the task's own may start."""

from __future__ import annotations

import os
import time
from pathlib import Path
from typing import Any

from framework_controller.agent.figures import Figures
from framework_controller.agent.output import say
from framework_controller.agent.protocol import CHECK_FAILED
from framework_controller.agent.run import Run

_NOT_FOUND = 127  # from a shell


class NodeCheck:
    def __init__(self, settings: dict[str, Any], environment: dict[str, str]) -> None:
        self.is_live = True
        self.has_passed = False
        self.failure: dict[str, Any] | None = None
        self._settings = settings
        self._is_wanted = True
        self._run = Run(settings["command"], environment, Path(os.devnull), Figures({}), [])

    def abandon(self) -> None:
        self._is_wanted = False
        self._run.stop(0)

    def error(self) -> str:
        return self._run.error()

    def follow(self) -> None:
        """To be called while it is live."""
        run, timeout = self._run, self._settings["timeoutSec"]
        if is_late := time.monotonic() >= run.started_at + timeout:
            run.stop(0)
        # A process that waits for a broken GPU may outlive SIGKILL. Its pod is then replaced.
        if not (run.is_over() or (is_late and self._is_wanted)):
            return
        self.is_live = False
        run.output.drain(1)
        if not self._is_wanted:
            return
        if self._settings["isDefault"] and (run.start_error or run.exit_code == _NOT_FOUND):
            say("frameworkagent: passing over the cluster's node check, which this image cannot run")
        elif run.exit_code != 0:
            how = run.start_error or (f"it took over {timeout} s" if is_late else f"it exited with {run.exit_code}")
            words = "" if run.start_error else run.failure()["message"].rstrip()
            say(f"{CHECK_FAILED}{how}")
            self.failure = {"exitCode": run.exit_code or 1, "message": f"{words}\n{CHECK_FAILED}{how}".lstrip()}
            return
        self.has_passed = True
