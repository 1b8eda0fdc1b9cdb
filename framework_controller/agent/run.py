"""One run of the command: its processes, its output, and how it ended."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from framework_controller.agent import hardware, lastwords, processes
from framework_controller.agent.figures import Figures
from framework_controller.agent.output import Output
from framework_controller.agent.progress import Progress
from framework_controller.agent.recorder import Recorder

# As a runtime reports a command that cannot be started, and as much of a log as a kubelet does.
_START_ERROR = 128
_MESSAGE_BYTES, _TAIL_BYTES, _TAIL_LINES = 4096, 2048, 80


class Run:
    def __init__(
        self,
        command: list[str],
        environment: dict[str, str],
        termination_log: Path,
        figures: Figures,
        taps: list[Callable[[int, bytes], None]],
    ) -> None:
        self.figures = figures
        self.recorder = Recorder(environment)
        self.output = Output([figures.sift, *taps])
        self.progress = Progress(self.output, lambda: sum(each.is_python for each in processes.descendants()))
        self.started_at = self.ended_at = time.monotonic()
        self.exit_code: int | None = None
        self.start_error = ""
        self._termination_log = termination_log
        self._oom_kills = processes.oom_kills()
        self._kill_at: float | None = None
        self._asked_to_end: set[int] = set()
        self.killed = ""  # a process that outlasted the grace period
        stdout, stderr = self.output.pipes
        try:
            self._child = subprocess.Popen(
                command, env=environment, stdout=stdout, stderr=stderr, start_new_session=True
            )
        except OSError as error:
            self.exit_code, self.start_error = _START_ERROR, f'exec: "{command[0]}": {error.strerror}'
        os.close(stdout)
        os.close(stderr)

    def signal(self, number: int) -> None:
        if self.exit_code is None:
            processes.signal_through_shells(self._child.pid, number)

    def stop(self, grace_sec: float) -> None:
        """SIGTERM now, and SIGKILL after that long."""
        if self._kill_at is None and grace_sec and self.exit_code is None:
            self._asked_to_end.add(self._child.pid)
            with contextlib.suppress(PermissionError):  # it has become another user
                os.kill(self._child.pid, signal.SIGTERM)
        self._kill_at = min(time.monotonic() + grace_sec, self._kill_at or float("inf"))

    def is_over(self) -> bool:
        """To be asked until it is: this also reaps, and ends what is left."""
        ended, has_children = processes.reap()
        if self.exit_code is None and (status := ended.get(self._child.pid)) is not None:
            self.exit_code = 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
            self._child.returncode, self.ended_at = self.exit_code, time.monotonic()
        is_in_grace = self._kill_at is not None and time.monotonic() < self._kill_at
        if has_children and is_in_grace and self.exit_code is not None:
            self._pass_sigterm_on()
        elif has_children and not is_in_grace and (self.exit_code is not None or self._kill_at is not None):
            for process in processes.descendants():
                if self._asked_to_end and not (process.is_filter or process.is_dying):
                    self.killed = self.killed or process.name
                process.signal(signal.SIGKILL)
        return self.exit_code is not None and not has_children

    def look(self, settings: dict[str, Any], is_last: bool) -> None:
        self.progress.look(settings.get("progressPattern"))
        self.figures.look(step := self.progress.step)
        self.recorder.look(at_once=is_last)
        if step is not None and "paceWindowSec" in settings:
            self.progress.pace.note_step(step, time.monotonic(), settings["paceWindowSec"])

    def findings(self, settings: dict[str, Any]) -> dict[str, Any]:
        """What the controller is to hear of at once."""
        slowdown = self.progress.pace.slowdown
        found = {
            "slowdown": slowdown and {"stepSec": slowdown[0], "usualSec": slowdown[1]},
            "lostLoss": self.figures.lost_loss(settings.get("notFiniteSec", float("inf"))),
            "collectives": self.recorder.collectives,
        }
        return {key: each for key, each in found.items() if each}

    def course(self) -> dict[str, Any]:
        """What goes with each report. Times are given as ages, since the two clocks may differ."""
        progress, checkpoint = self.progress, self.figures.checkpoint
        pace, onset = progress.pace, progress.pace.onset
        return {
            "step": progress.step,
            "progressAgeSec": age(progress.made_at),
            "onset": onset and {"afterStep": onset.after_step, "ageSec": age(onset.at), "barLength": onset.bar_length},
            "checkpoint": checkpoint and {"ageSec": age(checkpoint[0]), "step": checkpoint[1]},
            "pauses": {"moves": pace.moves, "longestSec": pace.longest_pause_sec},
        }

    def error(self) -> str:
        return lastwords.find_error(self.output.tail.whole().decode(errors="replace"))

    def failure(self) -> dict[str, Any]:
        """The end of the container, as its kubelet would have reported it."""
        log = self.output.tail.whole()
        message = b"".join(log[-_TAIL_BYTES:].splitlines(keepends=True)[-_TAIL_LINES:])
        with contextlib.suppress(OSError), self._termination_log.open("rb") as file:
            message = file.read(_MESSAGE_BYTES) or message
        found = hardware.find(self.error(), log.decode(errors="replace"))
        is_out_of_memory = processes.oom_kills() > self._oom_kills
        return {
            "exitCode": self.exit_code,
            "reason": "StartError" if self.start_error else "OOMKilled" if is_out_of_memory else "Error",
            "message": self.start_error or message.decode(errors="replace"),
            **({"hardwareError": found.line} if found else {}),
        }

    def _pass_sigterm_on(self) -> None:
        """A shell or a launcher may end without a word to the trainer that it started, which then becomes our child."""
        for process in processes.descendants():
            if process.parent == os.getpid() and process.pid not in self._asked_to_end and not process.is_filter:
                self._asked_to_end.add(process.pid)
                process.signal(signal.SIGTERM)


def age(moment: float | None) -> float | None:
    return None if moment is None else time.monotonic() - moment
