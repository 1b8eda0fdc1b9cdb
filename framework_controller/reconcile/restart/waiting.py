"""What a Framework says while it recovers."""

from collections.abc import Iterator

from framework_controller import times
from framework_controller.api.names import some
from framework_controller.api.status import FrameworkStatus, Restart
from framework_controller.reconcile.blockers.endings import ending
from framework_controller.reconcile.model.blocker import Blocker, clock_time
from framework_controller.reconcile.model.inputs import Inputs
from framework_controller.reconcile.restart import steps


def blockers(inputs: Inputs, status: FrameworkStatus) -> Iterator[Blocker]:
    attempt = status.attempt_status
    if attempt.held_until:
        mend = "`frameworkctl exec` opens its pods, and `frameworkctl update` runs it again"
        text = f"held until {clock_time(attempt.held_until.timestamp())} after {ending(attempt)}; {mend}"
        yield Blocker("HeldOnFailure", text)
    elif attempt.restart:
        yield from _of_restart(inputs, status, attempt.restart)
    elif save := attempt.save:
        text = f"saving, until {clock_time(save.until.timestamp())} at most, before {save.completion_status.summary}"
        yield Blocker("Saving", text, stalls=False)
    elif attempt.hang:
        text = f"no task has shown progress since {clock_time(attempt.hang.since.timestamp())}; collecting stacks"
        yield Blocker("HangDetected", text, stalls=False, warns=True)


def _of_restart(inputs: Inputs, status: FrameworkStatus, restart: Restart) -> Iterator[Blocker]:
    attempt, since = status.attempt_status, restart.since.timestamp()
    if attempt.is_stopping:
        delay = f" at {clock_time(since + restart.delay_sec)}" if restart.delay_sec else ""
        yield Blocker("Restarting", f"restarting in place{delay} after {ending(attempt)}", stalls=False)
        awaited, what = steps.not_stopped(inputs, status), "to stop"
    else:
        yield Blocker("Restarting", f"restarting in place after {restart.completion_status.summary}", stalls=False)
        awaited, what = steps.not_started(inputs, status), "to get an address"
    if awaited:
        text = f"waiting for {some((each.name for each in awaited), 3)} {what}"
        yield Blocker("RestartWaiting", text, stalls=False, shown_from=since + times.SLOW_RESTART_SEC)
