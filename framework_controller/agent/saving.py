"""Ask a run's trainers for a checkpoint, once, and tell how far they have got."""

from __future__ import annotations

import signal
import time

from framework_controller.agent import trainers
from framework_controller.agent.output import say
from framework_controller.agent.protocol import SaveState
from framework_controller.agent.run import Run


class Save:
    def __init__(self, run: Run, signal_name: str | None) -> None:
        self.began_at = time.monotonic()
        self._run = run
        self._checkpoint_before = run.figures.checkpoint
        number = getattr(signal, signal_name or "", 0)  # an edit may have just taken it away
        self._trainers = trainers.that_catch(number) if number else []
        for each in self._trainers:
            each.signal(number)
        if self._trainers:
            say(f"frameworkagent: asking {len(self._trainers)} process(es) to save, with {signal_name}")

    @property
    def state(self) -> SaveState:
        if self._run.figures.checkpoint != self._checkpoint_before:
            return SaveState.SAVED
        if not self._trainers:
            return SaveState.NO_HANDLER
        return SaveState.ENDED if all(each.is_dying for each in self._trainers) else SaveState.ASKED
