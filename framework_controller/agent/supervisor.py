"""What the agent does, given its command's state and the latest order. It decides nothing about the job."""

from __future__ import annotations

import contextlib
import queue
import signal
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Dict, Union

from framework_controller.agent import lastwords, preparation, processes, protocol, stacks
from framework_controller.agent.archive import Archive
from framework_controller.agent.code import Code
from framework_controller.agent.figures import Figures
from framework_controller.agent.guard import Guard, clock
from framework_controller.agent.leftovers import SharedMemory
from framework_controller.agent.link import Link
from framework_controller.agent.nodecheck import NodeCheck
from framework_controller.agent.output import say
from framework_controller.agent.protocol import Command, Phase, SaveState
from framework_controller.agent.run import Run, age
from framework_controller.agent.saving import Save

Json = Dict[str, Any]
News = Union[int, Json]  # a signal or an order

_LOOK_SEC = 0.2
_FIRST_CALL_SEC = 10  # a controller that has never answered is not waited for as long
_WITNESS_SEC = 60  # without its word, a lost node would be waited for
_SAVE_ORDER_SEC = 3  # in a pod that is evicted, for the order to save that all tasks get together
_LAST_REPORT_SEC = 3
_LAST_OUTPUT_SEC = 30
_LAST_ARCHIVE_SEC = 5
_STOPPED, _DUMPED = 128 + signal.SIGTERM, 128 + signal.SIGABRT  # never 0, even if the trainer left in good order


class Supervisor:
    def __init__(
        self,
        command: list[str],
        environment: dict[str, str],
        setup: Json,
        link: Link,
        guard: Guard,
        news: queue.SimpleQueue[News],
    ) -> None:
        self._command = command
        self._environment = preparation.with_prompt_output(environment) if setup["watchesOutput"] else environment
        self._setup = setup
        self._link = link
        self._guard = guard
        self._news = news
        self._count: int = setup["restartCount"]
        self._order: Json = {"command": Command.WAIT, "restartCount": self._count, "settings": setup["settings"]}
        self._phase = Phase.WAITING
        self._phase_since = time.monotonic()
        self._run: Run | None = None  # the latest, also once it is over
        self._is_live = False
        self._save: Save | None = None  # of that run
        self._evicted_at: float | None = None  # when SIGTERM came, while it is kept from the command for a save
        self._code = Code(**setup["code"]) if "code" in setup else None
        self._check: NodeCheck | None = None  # these two are for the run with this restart count
        self._is_checked = False
        self._exit_code: int = _STOPPED
        self._evidence: Json = {}
        self._state: Json = {}
        self._has_result = True  # the exit code is the command's own
        self._shared_memory = SharedMemory(setup.get("sharedMemory"))
        self._archive = Archive() if "log" in setup else None

    def run(self) -> int:
        """Returns the container's exit code."""
        if self._archive:
            say(protocol.FIRST_LINE + self._setup["log"]["place"])
        # A first run needs no order, since no restart can pass this pod by. A later one starts everywhere at once.
        if "check" in self._setup:
            self._is_fit()
        elif self._count == 0 or not self._setup["inPlace"]:
            self._start()
        self._publish()
        self._link.start(self._report)
        while self._is_live or self._is_checking or self._phase is not Phase.ENDING:
            with contextlib.suppress(queue.Empty):
                self._take(self._news.get(timeout=_LOOK_SEC))
            self._follow_check()
            self._follow_run()
            self._follow_order()
            self._follow_eviction()
            self._mind_patience()
            self._publish()
        self._guard.leave()
        self._link.flush(_LAST_REPORT_SEC, is_worth_a_first_call=bool(self._run and self._run.figures.has_news))
        if self._run:
            self._run.output.drain(_LAST_OUTPUT_SEC)
        if self._archive:
            self._archive.finish(_LAST_ARCHIVE_SEC)
        return self._exit_code if self._has_result else self._disclaim_exit()

    @property
    def _is_checking(self) -> bool:
        return bool(self._check and self._check.is_live)

    def _end(self) -> None:
        """Without an order, so the controller learns of it only from the pod."""
        if self._phase is not Phase.ENDING:
            self._has_result = self._phase in (Phase.RUNNING, Phase.FAILED)
        self._enter(Phase.ENDING)

    def _disclaim_exit(self) -> int:
        words = self._run.failure()["message"] if self._run else ""
        with contextlib.suppress(OSError):
            Path(self._setup["terminationLog"]).write_bytes(f"{words}\n{protocol.NO_RESULT}".lstrip().encode())
        say(protocol.NO_RESULT)
        return self._exit_code or _STOPPED

    def _take(self, news: News) -> None:
        if isinstance(news, dict):
            if news["restartCount"] >= self._count:  # otherwise it is from a leader that has been replaced
                self._order = news
        elif news == signal.SIGTERM:
            if self._is_live and self._phase is Phase.RUNNING and self._order["settings"].get("saveSignal"):
                self._evicted_at = self._evicted_at or time.monotonic()
            else:
                self._terminate()
        elif news != signal.SIGCHLD and self._run and not self._guard.is_frozen:
            self._run.signal(news)

    def _terminate(self) -> None:
        self._end()
        if self._check:
            self._check.abandon()
        if self._run and self._is_live:
            # A pod's grace period may include the time to save. A frozen run may have a successor, and must not save.
            self._run.stop(0 if self._guard.is_frozen else self._setup.get("graceSec", float("inf")))

    def _follow_eviction(self) -> None:
        """The peers save together with this task. Without a word from the controller, it is asked alone."""
        if self._evicted_at is None or self._phase is Phase.ENDING or not self._run:
            return
        command, settings = self._order["command"], self._order["settings"]
        waited = time.monotonic() - self._evicted_at
        if self._guard.is_frozen or self._phase is not Phase.RUNNING or command in (Command.STOP, Command.EXIT):
            self._terminate()
        elif self._save:
            is_awaited = self._save.state is SaveState.ASKED or (command == Command.SAVE and not self._link.away_since)
            if not is_awaited or time.monotonic() >= self._save.began_at + settings["saveTimeoutSec"]:
                self._terminate()
        elif waited >= _SAVE_ORDER_SEC or self._link.away_since:
            self._save = Save(self._run, settings["saveSignal"] if self._setup.get("savesUnasked") else None)

    def _follow_check(self) -> None:
        if not (self._check and self._check.is_live):
            return
        self._check.follow()
        if failure := self._check.failure:
            self._evidence, self._exit_code = {"failure": failure, "error": self._check.error()}, failure["exitCode"]
            self._enter(Phase.FAILED)

    def _follow_run(self) -> None:
        run = self._run
        if self._is_checking:
            return
        if not (run and self._is_live):
            processes.reap()  # what `kubectl exec` has left behind
            return
        if run.is_over():
            self._is_live = False
            run.output.drain(1)
        run.look(self._order["settings"], is_last=not self._is_live)
        if self._is_live or self._phase is Phase.DUMPED:
            return
        if self._phase is Phase.STOPPING:
            if not self._evidence["error"] and lastwords.is_about_peer(error := run.error()):
                self._evidence = {"error": error}  # any other error since SIGTERM says nothing of the failure
            self._evidence = {**self._evidence, "killed": run.killed}
            self._enter(Phase.STOPPED)
            return
        if self._save:  # a trainer exits 0 after it has saved, though its work is not done
            self._exit_code = run.exit_code or _STOPPED
            self._enter(Phase.ENDING if self._evicted_at or self._phase is Phase.ENDING else Phase.STOPPED)
            return
        self._exit_code = run.exit_code or 0
        if run.start_error:
            say(f"frameworkagent: {run.start_error}")
        if self._exit_code and self._phase is Phase.RUNNING and self._setup["holdsFailures"]:
            self._evidence = {"failure": run.failure(), "error": run.error()}
            self._enter(Phase.FAILED)
        else:
            self._enter(Phase.ENDING)

    def _follow_order(self) -> None:
        command, count, phase = self._order["command"], self._order["restartCount"], self._phase
        if phase is Phase.ENDING:
            return
        if self._check and self._is_checking:
            if command == Command.STOP or count > self._count:
                self._check.abandon()
        elif self._run and self._is_live:
            if phase is Phase.RUNNING and command == Command.DUMP:
                error = self._run.error()  # before the stacks bury it
                self._run.recorder.look(at_once=True)
                self._evidence, self._exit_code = (
                    {"error": error, "stacks": stacks.collect(self._run.output.tail)},
                    _DUMPED,
                )
                self._run.stop(0)
                self._enter(Phase.DUMPED)
            elif phase is Phase.RUNNING and command == Command.SAVE and not self._guard.is_frozen:
                self._save = self._save or Save(self._run, self._order["settings"].get("saveSignal"))
            elif phase is Phase.RUNNING and command == Command.STOP:
                self._evidence = {"error": self._run.error()}  # it may be the culprit, and slow to exit
                self._run.stop(self._order["settings"]["gracePeriodSec"])
                self._enter(Phase.STOPPING)
        elif command == Command.EXIT and phase is not Phase.WAITING:
            self._enter(Phase.ENDING)
        elif command == Command.STOP:
            self._move_to(count)
            self._enter(Phase.STOPPED)
        elif count > self._count or phase is Phase.WAITING:
            self._move_to(count)
            self._enter(Phase.WAITING)
            may_start = "check" not in self._setup or self._order.get("allAreChecked", True)
            if command != Command.EXIT and self._is_fit() and command == Command.RUN and may_start:
                self._start()

    def _is_fit(self) -> bool:
        """Whether the node check has passed, or none is due. This begins it."""
        if "check" in self._setup and self._check is None and self._order.get("isCheckDue", True):
            with self._guard.lock:
                if not self._guard.allows_work:
                    return False
                self._check = NodeCheck(self._setup["check"], self._environment)
        self._is_checked = self._check is None or self._check.has_passed
        return self._is_checked

    def _move_to(self, count: int) -> None:
        if count != self._count:
            self._count, self._evidence, self._exit_code = count, {}, _STOPPED
            self._check, self._is_checked = None, False

    def _mind_patience(self) -> None:
        """Training never depends on the controller. Without it, the pod ends as if it had no agent."""
        away_since, limit = self._link.away_since, self._setup["patienceSec"]
        if self._is_live or self._is_checking or self._phase is Phase.ENDING or away_since is None:
            return
        limit = max(limit, _WITNESS_SEC) if self._guard.state.get("testimonies") else limit
        is_new = self._run is None and self._phase is Phase.WAITING
        limit = limit if self._link.has_answered or is_new else min(limit, _FIRST_CALL_SEC)
        if time.monotonic() < max(away_since, self._phase_since) + limit:
            return
        say(f"frameworkagent: going on without the controller: {self._link.trouble}")
        if is_new and not self._setup.get("needsOrder") and self._guard.allows_work and self._is_fit():
            self._start()
        else:
            self._end()

    def _start(self) -> None:
        with self._guard.lock:
            if self._guard.allows_work:
                self._launch()

    def _launch(self) -> None:
        termination_log = Path(self._setup["terminationLog"])
        if self._run:
            with contextlib.suppress(OSError), termination_log.open("r+b") as file:
                file.truncate()
            say("\n" * self._run.output.is_in_mid_line + f"{protocol.RUN_MARKER}{self._count}")
            self._shared_memory.clear()
        try:
            preparation.write_files(Path(self._setup["barrierDirectory"]), self._order.get("files", {}))
        except OSError as error:
            if self._count != self._setup["restartCount"]:  # otherwise the pod's own barrier has just written them
                say(f"frameworkagent: cannot renew the barrier's files, so this pod ends: {error}")
                self._end()
                return
        try:
            if self._code and self._order.get("code"):
                self._code.renew(self._order["code"])
        except OSError as error:
            say(f"frameworkagent: cannot unpack the new code, so this pod ends: {error}")
            self._end()
            return
        fresh = {**self._order.get("variables", {}), protocol.RESTART_COUNT_VARIABLE: str(self._count)}
        command, variables = preparation.renewed(
            self._command, self._environment, fresh, self._setup.get("written", {})
        )
        variables[protocol.SUPERVISED_VARIABLE] = "1"
        figures = Figures(self._setup.get("metrics", {}), self._order["settings"].get("checkpointPattern"))
        self._run, self._save = Run(command, variables, termination_log, figures, self._taps()), None
        self._is_live = True
        self._enter(Phase.RUNNING)

    def _taps(self) -> list[Callable[[int, bytes], None]]:
        if not (archive := self._archive):
            return []
        log = self._setup["log"]
        path = Path(log["folder"], protocol.log_file(log["attempt"], self._count, log["task"], log["retry"]))
        return [lambda _, chunk: archive.add(path, chunk)]

    def _enter(self, phase: Phase) -> None:
        if phase is not self._phase:
            self._phase, self._phase_since = phase, time.monotonic()

    def _publish(self) -> None:
        """A change of state is reported at once. Progress goes with the next heartbeat, or the end of the run."""
        state: Json = {"restartCount": self._count, "phase": self._phase, "isLive": self._is_live, **self._evidence}
        run, settings, now = self._run, self._order["settings"], time.monotonic()
        if "check" in self._setup:
            state["isChecking"], state["isChecked"] = self._is_checking, self._is_checked
        if run and self._phase is not Phase.WAITING and not (self._check and self._check.failure):
            state.update(run.findings(settings), hasStepped=run.progress.has_stepped)
            if self._save:
                state["save"] = self._save.state
            if self._phase is Phase.RUNNING and (timeout := settings.get("hangTimeoutSec")):
                state["isStarting"] = is_starting = now < run.started_at + settings["firstStepTimeoutSec"]
                may_start_late = is_starting and run.progress.may_have_only_prepared
                state["isSilent"] = now >= run.progress.quiet_since + timeout and not may_start_late
        if state != self._state:
            self._state = state
            self._link.report_now()

    def _report(self) -> Json:
        """Called by the link's thread."""
        report, run = {**self._state, **self._guard.state, "sentAt": clock()}, self._run
        if run and "hasStepped" in report:
            report.update(run.course(), ageSec=age(run.ended_at if "failure" in report else run.started_at))
            # A history from each of 10,000 tasks would be too much, and beside stacks it may not fit.
            report["figures"] = run.figures.report(self._setup.get("isChief", False) and "stacks" not in report)
        return report
