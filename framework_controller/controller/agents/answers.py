"""A restart goes on only when the last agent has obeyed its order, so the answers before that share one reconcile."""

import asyncio
from collections.abc import Callable

from framework_controller import times
from framework_controller.agent.protocol import Command, Phase
from framework_controller.reconcile.model.agents import Report

_GOALS = {Command.STOP: Phase.STOPPED, Command.RUN: Phase.RUNNING}
_OBEYING = (Phase.STOPPING, *_GOALS.values())


class Answers:
    """Those of one Framework's agents."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._awaited: set[str] = set()  # pod UIDs
        self._timer: asyncio.TimerHandle | None = None

    def note_order(self, uid: str, command: Command, latest: Report | None) -> None:
        if latest and _GOALS.get(command, latest.phase) is not latest.phase:
            self._awaited.add(uid)
        else:
            self.forget(uid)

    def forget(self, uid: str) -> None:
        self._awaited.discard(uid)

    def take_news(self, report: Report) -> None:
        """A task that has failed is not kept waiting, since its log can be read while the others stop."""
        if not self._awaited or report.failure or report.phase not in _OBEYING:
            self._pass_on()
        elif self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(times.LAST_ANSWER_SEC, self._pass_on)

    def _pass_on(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        self._wake()
